import re

import pytest

from monitor.core.times import DAY, HOUR, MINUTE
from monitor.web.pages.words import link
from tests.support.pages import POORLY, STUCK, WELL, links, live, paged, run, shop, text, with_a_drop
from tests.support.rig import Rig, T, outcome, pairs, prediction
from tests.support.web import client


def test_every_link_leads_to_a_page(database):
    web = client(with_a_drop(database))
    seen, waiting = set(), ["/"]
    while waiting:
        found = links(web.get(waiting.pop()).raise_for_status())
        # One of each kind: the same path with the same parameters.
        for path in found:
            if (kind := re.sub(r"=[^&]*|\d+$", "", path)) not in seen:
                seen.add(kind)
                waiting.append(path)
    assert {"/alerts/", "/feed", "/model?range&name&clock", "/static/style.css"} <= seen


def test_all_models_come_worst_first_and_can_be_searched(dropped):
    web = client(dropped)
    page = text(web.get("/"))
    assert re.search(
        r"fraud team=risk Page drop .* churn Healthy 0\.67 last 1h, usually 0\.67 7,000 100%", page
    )
    assert "churn" not in text(web.get("/?q=TEAM%3Drisk"))
    assert "churn" not in text(web.get("/?state=page"))
    assert "No model matches" in text(web.get("/?q=nothing"))


def test_many_models_are_shown_a_page_at_a_time(url):
    names = [f"model-{i}" for i in range(90)]
    web = client(
        run(Rig(url, now=T), 1, lambda ts: [e for name in names for e in pairs([2, 1, 1, 2], ts, name)])
    )
    pages = [re.findall(r"model-\d+", text(web.get(f"/?page={number}"))) for number in (1, 2, 3)]
    assert [len(page) for page in pages] == [40, 40, 10]
    assert {name for page in pages for name in page} == set(names)


def test_a_model_shows_its_matrix_segments_and_release(dropped):
    page = text(client(dropped).get("/model?name=fraud&range=1h"))
    # The last hour holds 100 healthy minutes of a country, and 20 poor ones.
    assert "0 3,120 86.7% 480 13.3% 1 720 30.0% 1,680 70.0%" in page
    assert re.search(r"version=8 2,000 0\.40 country=BR 3,000 0\.49", page)
    assert "v8" in page and f"Baseline {dropped.model('fraud')['baseline']['mcc']:.2f}" in page


def test_scores_give_curves_and_the_best_threshold(url):
    def events(ts):
        cases = [(0.9, 1)] * 6 + [(0.375, 1)] * 4 + [(0.125, 0)] * 10
        return [{"id": f"{ts}-{i}", "ts": ts, "score": s, "actual": a} for i, (s, a) in enumerate(cases)]

    page = text(client(run(Rig(url, now=T), 5, events)).get("/model?name=default"))
    assert "A threshold of 0.375 would have given the best MCC, 1.00" in page
    assert "ROC-AUC 1.000" in page


def test_the_chart_has_an_estimate_until_the_labels_come(url):
    rig = Rig(url, now=T + 3 * HOUR, step="1h")
    rig.send(pairs([80, 0, 20, 0], score=0.8) + pairs([0, 20, 0, 80], score=0.2))
    rig.send([prediction(i, i % 2, T + 2 * HOUR, score=0.8 if i % 2 else 0.2) for i in range(200)])
    web, path = client(rig.advance()), "/model?name=m&clock=prediction"
    assert "also has an estimate" in text(web.get("/model?name=m"))
    assert "Estimated from scores" in text(web.get(path)) and 'class="estimate" d="M' in web.get(path).text
    rig.send([outcome(i, i % 2, T + 2 * HOUR) for i in range(200)]).advance()
    assert "Estimated" not in web.get(path).text


def test_a_thousand_classes_stay_legible(url):
    cells = {(f"c{i}", f"c{i}"): 3 for i in range(1000)} | {("c17", "c4"): 40}
    response = client(run(Rig(url, now=T), 1, lambda ts: pairs(cells, ts))).get("/model?name=m")
    assert len(response.content) < 50_000
    assert "992 others" in text(response)
    assert "Weakest classes Class Pairs Precision Recall MCC c17 43" in text(response)
    assert "c17 c4 40 93.0%" in text(response)


def test_an_incident_is_listed_once_and_stays_when_resolved(dropped):
    assert re.search(r"Open Page fraud misses .* with \d related alert", text(client(dropped).get("/alerts")))
    page = text(client(run(dropped, 120, shop())).get("/alerts"))
    assert "Nothing is firing" in page
    assert page.count("Resolved fraud misses") == 1


def test_a_collapse_is_undefined_everywhere_and_has_no_level_to_accept(url):
    rig = run(Rig(url, now=T), 60, lambda ts: pairs(WELL, ts))
    web = client(run(rig, 70, lambda ts: pairs(STUCK, ts)))
    assert "undefined since 2026-01-15 13:00 UTC: only one class was predicted" in text(web.get("/"))
    assert "undefined only one class was predicted" in text(web.get("/model?name=m&range=1h"))
    alert = next(alert for alert in rig.status()["alerts"] if alert["rule"] == "undefined")
    assert "Accept" not in text(web.get(f"/alerts/{alert['id']}"))


def test_an_alert_is_marked_when_its_predictions_were_made(url):
    def late(counts):
        def events(ts):
            made = pairs(counts, ts - 2 * DAY)
            return [outcome(event["id"], event.pop("actual"), ts) for event in made] + made

        return events

    web = client(run(run(Rig(url, now=T), 120, late(WELL)), 20, late(POORLY)))
    before = link("/model", name="m", clock="prediction", **{"from": T - 3 * DAY, "to": T - DAY})
    assert 'class="lane page"' in web.get(before).text


@pytest.mark.parametrize("clock", ["label", "prediction"])
def test_a_model_that_settles_takes_its_default_outcome(url, clock):
    events = [*pairs([16, 4, 0, 0]), *(prediction(i, int(i < 4)) for i in range(30))]
    rig = Rig(url, now=T + 5 * HOUR, models={"m": {"settle": "2h", "default_outcome": 0}})
    page = text(client(rig.send(events).advance()).get(f"/model?name=m&clock={clock}"))
    assert "MCC, 7d 0.67" in page and "judged once it is 2h old" in page


def test_the_feed_shows_delays_unmatched_outcomes_and_rejects(url):
    def events(ts):
        return [prediction(ts, 1, ts - HOUR), outcome(ts, 1, ts), outcome(f"lost-{ts}", 1, ts), b"{<b>oops"]

    page = text(client(run(Rig(url, now=T), 3, events)).get("/feed"))
    assert "Unmatched outcomes 3" in page and "Rejected 3 25.0%" in page
    assert re.search(r"m 3 6[0-5]m", page)
    assert "3 bad_json" in page and "oops" not in page


@pytest.mark.parametrize(
    ("events", "path", "reason"),
    [
        ([], "/", "No event has been read"),
        ([], "/feed", "No event has been read"),
        ([], "/alerts", "Nothing is firing"),
        ([b"{"], "/", "1 of the 1 event read were rejected"),
        ([outcome("a", 1)], "/", "1 outcome, and no prediction"),
        ([prediction("a", 1)], "/", "Learning no pairs"),
        ([prediction("a", 1)], "/model?name=m", "No prediction has met its outcome yet"),
        ([prediction("a", 1, version="2", shadow=True)], "/model?name=m", "version=2"),
        (pairs(WELL), "/model?name=m&from=2020-01-01&to=2020-02-01", "no pairs in this range"),
    ],
)
def test_an_empty_page_says_why(url, events, path, reason):
    rig = Rig(url)
    assert reason in text(client(live((rig.send(events) if events else rig).advance())).get(path))


def test_pages_work_before_the_first_step_has_ended(url):
    rig = Rig(url, now=T + 10).send(pairs(WELL))
    rig.pipeline.apply_deltas(rig.now)
    for path in ("/", "/model?name=m", "/model?name=m&range=1h", "/alerts", "/feed"):
        assert "No daemon is running" in text(client(rig).get(path))
    assert "50 pairs" in text(client(rig).get("/model?name=m"))


def test_a_blind_monitor_says_so_and_calls_no_model_healthy(dropped):
    web = client(dropped)
    assert "Live" in text(web.get("/"))
    dropped.now += 10 * MINUTE
    assert "No daemon is running" in text(web.get("/"))
    live(dropped, ["The broker does not answer"])
    page = text(web.get("/"))
    assert "is behind, and cannot see the present. The broker does not answer" in page
    assert "10m ago" in page and "churn Unknown" in page and "Healthy" not in page


def test_the_buttons_silence_and_accept(dropped):
    web, path = client(dropped), f"/alerts/{paged(dropped)['id']}"
    silenced = web.post(f"{path}/silence", data={"for": "4h", "by": "Ada"})
    assert "Silenced by Ada until 2026-01-15 18:20 UTC" in text(silenced)
    assert "Silenced" not in text(web.post(re.search(r'action="(/silences[^"]*)', silenced.text)[1]))
    assert "The new level is accepted" in text(web.post(f"{path}/accept"))
    run(dropped, 1, shop(POORLY, "8"))
    assert "New baseline" in text(web.get(path))


def test_a_read_token_sees_no_buttons(dropped):
    dropped.restart(http={"token": "full-token-0123456789", "read_token": "read-token-0123456789"})
    web, path = client(dropped, headers={"accept": "text/html"}), f"/alerts/{paged(dropped)['id']}"
    assert "Sign in" in text(web.get(path))
    page = text(web.post("/login", data={"token": "read-token-0123456789", "next": path}))
    assert "The read token only looks" in page and "Acknowledge" not in page


@pytest.mark.parametrize(
    ("path", "status", "message"),
    [
        ("/model?name=fraud2", 404, "the nearest is 'fraud'"),
        ("/model?name=fraud&from=soon", 400, "'soon' is not a time"),
        ("/model?name=fraud&from=1h&to=2h", 400, "is empty"),
        ("/alerts/99999999999999999999", 404, "There is no alert"),
        ("/static/routes.py", 404, "no such file"),
    ],
)
def test_a_mistake_gets_a_page_that_explains_it(url, path, status, message):
    response = client(run(Rig(url, now=T), 1, shop())).get(path)
    assert response.status_code == status
    assert message in text(response.text)


def test_the_chart_of_a_floor_covers_the_window_that_was_judged(url):
    rig = Rig(url, now=T + DAY)
    rig.send([event for hour in range(24) for event in pairs([4, 1, 1, 4], T + hour * HOUR)]).advance()
    rig.restart(models={"m": {"floor": {"mcc": 0.99, "window": "24h"}}})
    rig.advance(rig.now + 2 * MINUTE)
    assert "2026-01-15 12:00 to 2026-01-16 12:" in text(client(rig).get("/alerts/1"))


@pytest.mark.parametrize("path", ["/", "/feed"])
def test_many_conflicts_are_named_beside_the_figures(url, path):
    rig = Rig(url).send([prediction(n % 4, n // 4 % 2, actual=1) for n in range(12)]).advance()
    assert "4 of 12 events share an id" in text(client(live(rig)).get(path))

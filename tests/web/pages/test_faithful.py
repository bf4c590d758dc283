"""A page shows what was asked for, and calls it what it is."""

import re

import pytest

from monitor.core.times import DAY, HOUR
from tests.support.pages import POORLY, STUCK, WELL, paged, run, text
from tests.support.rig import Rig, T, pairs
from tests.support.web import client


def test_a_shadow_version_is_not_among_the_worst_segments(url):
    def events(ts):
        return pairs(WELL, ts, version="1") + pairs(POORLY, ts, version="2", shadow=True)

    web = client(run(Rig(url, now=T), 2, events))
    worst = text(web.get("/model?name=m")).partition("Worst segments")[2]
    assert "version=1" in worst and "version=2" not in worst
    assert "In the shadow" in text(web.get("/model?name=m&segment=version%3D2"))


def test_a_model_in_the_shadow_points_to_its_version(url):
    rig = run(Rig(url, now=T), 2, lambda ts: pairs(WELL, ts, version="2", shadow=True))
    page = text(client(rig).get("/model?name=m"))
    assert "only shadow predictions, which count under their version: version=2" in page
    assert "No prediction has met" not in page


def test_a_segment_shows_only_its_own_alerts(dropped):
    web = client(dropped)
    assert "fraud (country=BR)" in text(web.get("/model?name=fraud&segment=country%3DBR"))
    assert "country=BR" not in text(web.get("/model?name=fraud&segment=country%3DNL"))


def test_a_tag_lists_only_the_models_that_have_it(url):
    tags = {"m1": {"tier": "1", "team": "risk"}, "m2": {"tier": "10", "team": "risk-ops"}}
    tags["m3"] = {"subtier": "1", "team": "Data science"}
    rig = Rig(url, now=T, models={name: {"tags": own} for name, own in tags.items()})
    web = client(run(rig, 1, lambda ts: [event for name in tags for event in pairs(WELL, ts, name)]))
    wanted = {"tier=1": "1", "team=risk": "1", "risk": "12", "team=": "123", "team=Data science": "3"}
    assert {q: "".join(re.findall(r"\bm(\d)", text(web.get("/", params={"q": q})))) for q in wanted} == wanted


def test_the_predictions_of_a_day_are_all_of_them(url):
    rig = Rig(url, now=T + 26 * HOUR + 1800, step="10m")
    rig.send([event for ts in range(T, rig.now, 600) for event in pairs([1, 0, 0, 1], ts)]).advance()
    for clock, n in (("label", 288), ("prediction", 294)):
        page = text(client(rig).get(f"/model?name=m&range=24h&clock={clock}"))
        assert f"Predictions, 24h {n} 100% labelled" in page and f"Confusion matrix {n} pairs" in page


@pytest.mark.parametrize(
    ("query", "said"),
    [
        ("range=5m", "MCC, 5m .* Confusion matrix 250 pairs"),
        ("range=6h&clock=prediction", "MCC, 6h"),
        ("range=5m&clock=prediction", "1h wide, so the range is widened to 2026-01-15 14:00 to 14:20 UTC"),
    ],
)
def test_a_short_range_is_kept(dropped, query, said):
    assert re.search(said, text(client(dropped).get(f"/model?name=churn&{query}")))


def test_an_unknown_range_is_refused(dropped):
    response = client(dropped).get("/model?name=churn&range=2h")
    assert response.status_code == 400 and "'2h' is not a range; give 5m, 1h" in text(response.text)


def test_an_old_alert_says_on_which_day_it_began(dropped):
    dropped.now += 20 * DAY
    assert re.search(r"since 2026-01-15 \d\d:\d\d UTC", text(client(dropped).get("/alerts")))


def test_the_current_mcc_says_why_it_is_undefined(url):
    page = text(client(run(Rig(url, now=T), 3, lambda ts: pairs(STUCK, ts))).get("/model?name=m"))
    assert re.search(r"MCC now undefined [^A-Z]*(UTC)?: only one class was predicted", page)


def test_a_silence_names_its_model_as_it_is_spelt(url):
    rig = run(Rig(url, now=T), 60, lambda ts: pairs(WELL, ts, "churn[eu]"))
    web = client(run(rig, 10, lambda ts: pairs(STUCK, ts, "churn[eu]")))
    web.post(f"/alerts/{paged(rig)['id']}/silence", data={"for": "1h"})
    assert "Silences churn[eu] until" in text(web.get("/alerts"))

"""An alert says what changed, and blames nothing that is innocent."""

import numpy as np
import pytest
from sklearn.metrics import matthews_corrcoef

from monitor.core.notification import Notification
from monitor.core.times import DAY, HOUR, MINUTE, rfc3339
from monitor.notify.channels.text import headline
from monitor.query import actions
from monitor.store import alerts
from tests.support.alerting import BAD, GOOD, START, Monitor

MISSING = [55, 45, 15, 85]
ONSET = START + 3 * DAY


@pytest.fixture
def monitor(tmp_path):
    return Monitor(f"sqlite:///{tmp_path}/db")


def times(factor, counts):
    return factor * np.array(counts)


def test_an_alert_in_full(monitor):
    entry = {"tags": {"team": "risk"}, "runbook": "https://wiki.example/m"}
    monitor.configure(models={"m": entry}, http={"public_url": "https://monitor.example/"})
    monitor.now += 2 * HOUR
    monitor.run(3 * DAY - 2 * HOUR, GOOD, delay=2 * HOUR)
    monitor.run(10 * MINUTE, MISSING, every=MINUTE, delay=2 * HOUR)
    (notification,) = monitor.notifications()
    alert = notification.alert
    steps = (monitor.alerts()[0].fired_at - ONSET) // MINUTE

    assert (
        alert["summary"]
        == "m misses 45 of 100 positives, usually 15: MCC 0.70 to 0.42 since 2026-01-08 00:00 UTC"
    )
    assert (alert["kind"], alert["state"], alert["began_at"]) == ("model", "firing", rfc3339(ONSET))
    assert alert["before"]["matrix"] == times(4200, [[85, 15], [15, 85]]).tolist()
    assert alert["since"]["matrix"] == times(steps, [[85, 15], [45, 55]]).tolist()
    expected = matthews_corrcoef([1, 1, 0, 0], [1, 0, 1, 0], sample_weight=MISSING)
    assert alert["since"]["mcc"] == pytest.approx(expected)
    assert alert["details"][1] == "The loss is the model's own; the mix of classes plays no part."
    assert rfc3339(ONSET - 2 * HOUR) <= alert["facts"]["predicted_from"] <= rfc3339(ONSET - 1.6 * HOUR)
    assert (alert["tags"], alert["runbook"]) == (entry["tags"], entry["runbook"])
    assert alert["url"] == "https://monitor.example/alerts/1"


@pytest.mark.parametrize(
    ("before", "since", "words"),
    [
        ([18, 2, 2, 178], [2, 18, 2, 178], "misses 18 of the last 20 positives, usually 10 of 100"),
        (GOOD, [85, 15, 45, 55], "wrongly flags 45 of 100 negatives, usually 15"),
        ([90, 10, 20, 9980], [90, 10, 120, 9880], "wrongly flags 12 of 1,000 negatives, usually 2"),
        (GOOD, [17, 3, 57, 323], "sees positives in 5 of 100 outcomes, usually 50"),
        (
            [[80, 10, 10], [10, 80, 10], [10, 10, 80]],
            [[80, 10, 10], [10, 30, 60], [10, 10, 80]],
            "mislabels 70 of 100 cases of class 1, usually 20",
        ),
    ],
)
def test_what_changed_in_plain_counts(monitor, before, since, words):
    monitor.run(3 * DAY, before)
    monitor.run(HOUR, since)
    assert monitor.read(alerts.history, 1)[0].summary.startswith(f"m {words}: MCC")


def test_the_model_and_the_mix_are_told_apart(monitor):
    monitor.run(3 * DAY, GOOD)
    monitor.run(HOUR, [12, 8, 27, 153])
    on_the_new_mix = matthews_corrcoef([1, 1, 0, 0], [1, 0, 1, 0], sample_weight=[17, 3, 27, 153])
    drop = next(alert for alert in monitor.alerts() if alert.rule == "drop")
    assert drop.facts["lost_to_mix"] == pytest.approx(0.7 - on_the_new_mix)
    assert drop.details[1] == "Of the 0.36 lost, 0.17 is the model and 0.19 the mix of classes."


def test_the_segment_to_blame_is_named_rather_than_one_that_was_always_poor(monitor):
    others = {"c=NL": times(2, GOOD), "c=XX": BAD}
    monitor.run(3 * DAY, times(3, GOOD) + BAD, segments={"c=BR": GOOD, **others})
    awful = [35, 65, 65, 35]
    monitor.run(HOUR, times(2, GOOD) + BAD + awful, segments={"c=BR": awful, **others})
    assert monitor.alerts()[0].summary.endswith("UTC, mostly c=BR")


def test_no_segment_is_blamed_for_a_drop_in_all(monitor):
    for seconds, counts in ((3 * DAY, GOOD), (HOUR, BAD)):
        monitor.run(seconds, times(5, counts), segments={"c=NL": times(4, counts), "c=BR": counts})
    assert "mostly" not in monitor.alerts()[0].facts


def test_a_release_just_before_is_named_and_a_shadow_is_not(monitor):
    monitor.run(3 * DAY, GOOD, segments={"version=7": GOOD})
    monitor.pairs(monitor.steps(HOUR), None, segments={"version=9": times(3, BAD)}, shadow=True)
    monitor.run(HOUR, BAD, segments={"version=8": BAD})
    (alert,) = monitor.alerts()
    assert alert.summary.endswith("UTC, after version 8 came in")
    assert "Labels for version 8 began to come at 2026-01-08 00:00 UTC, in place of 7." in alert.details


def test_a_shadow_version_raises_nothing(monitor):
    monitor.configure(models={"m": {"floor": 0.5}})
    for seconds, counts in ((3 * DAY, GOOD), (3 * HOUR, BAD)):
        monitor.pairs(monitor.steps(seconds), None, segments={"version=9": counts}, shadow=True)
        monitor.run(seconds, GOOD)
    assert monitor.alerts() == []


@pytest.mark.parametrize("moved", [True, False])
def test_a_change_of_threshold_is_named(monitor, moved):
    for seconds, counts, middling in ((3 * DAY, GOOD, 1), (HOUR, MISSING, int(not moved))):
        for score, label, n in ((0.2, 0, 100), (0.55, middling, 15), (0.65, middling, 15), (0.9, 1, 70)):
            monitor.predictions(monitor.steps(seconds), n, label=label, score=score)
        monitor.run(seconds, counts, predicted=False)
    (alert,) = monitor.alerts()
    assert ("Scores of 0.5 to 0.7 began to give class 0 at 2026-01-08 00:00 UTC." in alert.details) == moved
    assert alert.summary.endswith("after a change of threshold") == moved


def test_a_large_matrix_is_left_out(monitor):
    monitor.configure(step="1h")
    right = 20 * np.eye(120, dtype=int)
    monitor.run(3 * DAY, right + np.roll(right // 10, 1, axis=1))
    monitor.run(3 * HOUR, right + np.roll(right, 1, axis=1))
    (alert,) = monitor.alerts()
    assert (alert.since["matrix"], round(alert.since["mcc"], 1)) == ([], 0.5)


def test_a_first_page_gives_plain_counts_and_the_scale(monitor):
    monitor.configure(step="1s", models={"m": {"floor": 0.5}})
    monitor.run(1, BAD)
    assert monitor.alerts()[0].details == [
        "It got 80 of 200 labelled cases wrong.",
        "Most of these predictions were made at about 2026-01-05 00:00 UTC.",
        "MCC rates the predictions: 1 is all of them right, and 0 is no better than guessing.",
    ]


def test_a_resolve_without_a_recovery_says_so(monitor):
    monitor.configure(models={"m": {"floor": 0.5}})
    monitor.run(MINUTE, BAD)
    monitor.act(actions.retire, "m")
    monitor.run(MINUTE, BAD)
    row = monitor.notifications()[-1]
    assert headline(Notification("log", row.incident, row.alert)).startswith(
        "[RESOLVED] The model was retired: m is below"
    )


def test_a_storm_of_segments_is_diagnosed_in_part(monitor):
    monitor.configure(step="1h")
    for seconds, counts in ((3 * DAY, GOOD), (HOUR, BAD)):
        segments = {f"shop={number}": times(10, counts) for number in range(120)}
        monitor.run(seconds, times(1200, counts), segments=segments)
    found = monitor.alerts()
    assert [alert.since is not None for alert in found] == [True] * 101 + [False] * 20
    assert found[-1].summary == "m (shop=119) has got worse: MCC 0.70 to 0.20 since 2026-01-08 00:00 UTC"
    assert found[-1].url.endswith("/alerts/121")
    assert [change.reason for change in monitor.read(alerts.history, 121)] == ["fired"]


def test_old_events_are_not_said_to_be_fresh(monitor):
    monitor.advance(MINUTE)
    monitor.pairs(monitor.now - 30 * DAY, [0, 100, 0, 100])
    monitor.advance(MINUTE)
    (alert,) = monitor.alerts()
    assert "predicted_from" not in alert.facts


def test_a_recovered_drop_tells_of_its_whole_episode(monitor):
    monitor.run(3 * DAY, GOOD)
    monitor.run(10 * MINUTE, BAD, every=MINUTE)
    (first,) = monitor.alerts()
    monitor.run(110 * MINUTE, MISSING, every=10 * MINUTE)
    monitor.run(3 * HOUR, GOOD, every=10 * MINUTE)

    assert monitor.sent() == ["page drop m", "resolved drop m"]
    alert = monitor.notifications()[-1].alert
    tp, fn, fp, tn = (times(10, BAD) + times(110, MISSING)).tolist()
    assert alert["since"]["matrix"] == [[tn, fp], [fn, tp]]
    assert alert["summary"] == (
        "m misses 45 of 100 positives, usually 15: "
        "MCC 0.70 to 0.40 from 2026-01-08 00:00 UTC until 2026-01-08 02:00 UTC"
    )
    assert monitor.read(alerts.history, first.id)[0].summary == first.summary

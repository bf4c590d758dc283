"""Labels that come first for flagged cases are no sign that the model flags everything."""

import pytest

from monitor.core.times import HOUR
from tests.support.rig import Rig, T, outcome, prediction


def hour_of(hour, unflagged):
    """Returns 60 flagged cases, which are labelled at once, and so many others, which are not."""
    ts = T + hour * HOUR
    made = [prediction(f"{hour}-{i}", int(i < 60), ts) for i in range(60 + unflagged)]
    return made + [outcome(f"{hour}-{i}", int(i < 35), ts + 60) for i in range(60)]


def run(path, unflagged, live):
    rig = Rig(f"sqlite:///{path}/db", now=T + (1 if live else 60) * HOUR, step="1h")
    for hour in range(6):
        rig.send(hour_of(hour, unflagged))
        if live:
            rig.advance().now += HOUR
    return rig.advance()


def undefined(rig):
    return [alert for alert in rig.status()["alerts"] if alert["rule"] == "undefined"]


@pytest.mark.parametrize("live", [True, False])
def test_it_is_a_ticket_that_ends_with_the_other_labels(tmp_path, live):
    rig = run(tmp_path, 300, live)
    [alert] = undefined(rig)
    assert alert["severity"] == "ticket"
    assert "has labels only for its predictions of class 1" in alert["summary"]

    labels = [outcome(f"0-{i}", int(i < 65), rig.now) for i in range(60, 360)]
    [alert] = undefined(rig.send(labels).advance(rig.now + HOUR))
    assert alert["resolved_at"]


@pytest.mark.parametrize("strays", [0, 1])
def test_a_model_that_does_flag_everything_pages(tmp_path, strays):
    [alert] = undefined(run(tmp_path, strays, live=True))
    assert alert["severity"] == "page" and "has predicted only class 1" in alert["summary"]


def test_a_collapse_pages_while_that_ticket_is_open(tmp_path):
    rig = run(tmp_path, 300, live=True)
    # By then `prediction_shift` has learnt what is usual.
    rig.now = T + 215 * HOUR
    rig.send([event for hour in range(7, 215) for event in hour_of(hour, 0 if hour > 200 else 100)]).advance()
    pages = [alert for alert in rig.status()["alerts"] if alert["severity"] == "page"]
    assert [alert["facts"]["collapse"] for alert in pages] == [True]

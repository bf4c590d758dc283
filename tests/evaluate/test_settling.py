"""A settled hour is judged with the labels that it had when it settled, however its events are read."""

import random
from collections import Counter

import pytest

from monitor.core.counts import Clock
from monitor.core.times import DAY, HOUR
from monitor.rewind import rewind
from tests.support.rig import Rig, T, outcome, prediction
from tests.support.web import viewing

STEP, SETTLE = HOUR, 3 * HOUR
SETTLES = {"settle": "3h"}
DEFAULTS = SETTLES | {"default_outcome": 0}
END = T + 20 * HOUR


def traffic(seed):
    """A model that goes bad for a while. Labels are late, repeated, corrected and withdrawn."""
    draw, events = random.Random(seed), []
    for id in range(1800):
        ts, actual = T + draw.randrange(15 * HOUR), int(draw.random() < 0.4)
        is_right = draw.random() < (0.3 if T + 7 * HOUR <= ts < T + 11 * HOUR else 0.95)
        events.append(prediction(id, actual if is_right else 1 - actual, ts, version=str(id % 2)))
        labels = draw.choice([[], *[[actual]] * 6, [actual, None], [actual, 1 - actual, actual, actual]])
        delays = sorted(draw.sample(range(5 * HOUR), len(labels)))
        events += [outcome(id, label, ts + delay) for label, delay in zip(labels, delays, strict=True)]
    return sorted(events, key=lambda event: event["ts"])


def rig_for(path, model, now):
    rules = {"floor": {"mcc": 0.3, "window": "2h"}}
    return Rig(f"sqlite:///{path}", now, step="1h", windows=["2h"], models={"m": model | rules})


def run_live(rig, events):
    for end in range(T + STEP, END + 1, STEP):
        rig.now = end
        rig.send([event for event in events if end - STEP <= event["ts"] < end]).advance()
    return rig


def judged(rig):
    """Returns what the rules saw of the whole model, as {(hour, actual, predicted): n}."""
    with viewing(rig) as view:
        cells, name = (
            view.counts.pairs([view.series("m")], clock=Clock.JUDGED).summed(HOUR),
            view.catalog.labels,
        )
    rows = zip(*(column.tolist() for column in cells.columns()), strict=True)
    return {(at, int(name[actual]), int(name[predicted])): n for at, _, actual, predicted, n in rows}


def as_they_settled(events, default):
    made = {event["id"]: event for event in events if "prediction" in event}
    hours = {id: event["ts"] // HOUR * HOUR + SETTLE for id, event in made.items()}
    labels = {e["id"]: e["actual"] for e in events if "actual" in e and e["ts"] < hours[e["id"]] + HOUR}
    pairs = ((id, default if labels.get(id) is None else labels[id]) for id in made)
    return Counter((hours[id], actual, made[id]["prediction"]) for id, actual in pairs if actual is not None)


def alerts(rig):
    keys = "rule", "segment", "severity", "fired_at", "resolved_at"
    return Counter(tuple(alert[key] for key in keys) for alert in rig.status()["alerts"])


@pytest.mark.parametrize(("seed", "model"), [(1, {}), (2, SETTLES), (3, DEFAULTS)])
def test_the_same_events_give_the_same_alerts_live_or_as_a_backlog(tmp_path, seed, model):
    events = traffic(seed)
    if not model:
        # A correction amends the windows of the past, which a live run has judged already.
        events = list({(e["id"], "actual" in e): e for e in reversed(events)}.values())[::-1]
    live = run_live(rig_for(tmp_path / "live", model, T), events)
    backlog = rig_for(tmp_path / "backlog", model, END)
    for first in range(0, len(events), 1000):
        backlog.send(events[first : first + 1000])
    backlog.advance()

    assert judged(backlog) == judged(live)
    assert alerts(backlog) == alerts(live) != {}
    if model:
        assert judged(live) == as_they_settled(events, model.get("default_outcome"))


@pytest.mark.parametrize("late", [False, True])
def test_the_order_of_a_backlog_does_not_matter(tmp_path, late):
    events, rig = traffic(4), rig_for(tmp_path / "db", DEFAULTS, END)
    expected = as_they_settled(events, 0)
    if late:
        # These hours have been judged empty, so their predictions are judged as soon as they come.
        rig.send([prediction("young", 1, END)]).advance()
    random.Random(4).shuffle(events)
    found = judged(rig.send(events).advance(END + STEP))
    if late:
        totals = Counter((END, *cell[1:]) for cell in expected.elements())
        assert found == totals
    else:
        assert found == expected


def test_a_rewind_takes_overdue_labels_back(tmp_path):
    rig = rig_for(tmp_path / "db", DEFAULTS, T + HOUR)
    rig.send([prediction(id, id % 2, T) for id in range(4)]).advance()
    labels = [outcome(1, 1, T + HOUR), outcome(3, 1, T + 4 * HOUR)]
    expected = {(T + SETTLE, 0, 0): 2, (T + SETTLE, 1, 1): 1, (T + SETTLE, 0, 1): 1}
    rig.now = T + DAY
    assert judged(rig.send(labels).advance()) == expected
    assert rewind(rig.database, rig.config, T + 2 * HOUR, rig.now, lambda *_: True).events == 2
    rig.restart()
    assert judged(rig.send(labels).advance()) == expected
    assert rig.counts() == [2, 0, 0, 2]

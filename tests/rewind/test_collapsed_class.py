"""A collapsed class is found again after a rewind, as it was."""

import pytest

from monitor.core.times import DAY, HOUR
from tests.rewind.test_rewind import live, rewound
from tests.support.rig import Rig, T, outcome, prediction


def batch(at, wrong):
    cases = [(f"{at}-{label}-{i}", label) for label in "abcd" for i in range(25)]
    made = [prediction(id, "d" if label in wrong else label, at) for id, label in cases]
    return at + HOUR, made + [outcome(id, label, at) for id, label in cases]


@pytest.mark.parametrize("day", [2.5, 4.5])
def test_a_rewind_to_before_it_or_between_two_classes(tmp_path, day):
    def found():
        alerts = [a for a in rig.status()["alerts"] if a["rule"] == "class_drop" and a["reason"] != "rewound"]
        return [(a["fired_at"], a["state"], a["escalations"], a["facts"]["classes"]) for a in alerts]

    rig = Rig(f"sqlite:///{tmp_path}/db", now=T, models={"*": {"drop": "off"}})
    batches = [batch(T + half * DAY // 2, "ab"[: (half >= 6) + (half >= 10)]) for half in range(12)]
    live(rig, batches)
    before = found()
    assert [row[1:] for row in before] == [("firing", 1, ["b", "a"])]
    done = rewound(rig, int(T + day * DAY))
    rig.send([event for now, events in batches if now > done.to for event in events]).advance()
    assert found() == before

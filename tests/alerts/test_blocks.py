"""However the steps are cut into blocks, and wherever the daemon restarts, the alerts are the same."""

import numpy as np
import pytest

from monitor.core.times import DAY, HOUR
from tests.support.alerting import BAD, COLLAPSED, GOOD, Monitor

SETTINGS = {
    "step": "10m",
    "models": {"*": {"floor": {"mcc": 0.5, "for": "30m"}}, "gone": {"retire_after": "3d"}},
}
DAYS = 24


def fill(monitor, seed):
    """Each model has eight good days, and then spells of random lengths in which anything happens."""
    random, at = np.random.default_rng(seed), monitor.steps(DAYS * DAY)

    def spells(kinds):
        chosen = np.repeat(random.integers(0, kinds, 200), random.geometric(1 / 60, 200))[: len(at)]
        return chosen * (at >= at[0] + 8 * DAY)

    for model in ("a", "gone"):
        kind = spells(7)
        chances = np.array([GOOD, GOOD, GOOD, BAD, COLLAPSED, [30, 5, 25, 140], GOOD])[kind] / 200
        north, south = random.multinomial(40, chances), random.multinomial(40, chances)
        predicting = (kind != 6) & ((model != "gone") | (abs(at - at[0] - 15 * DAY) > 2 * DAY))
        both, labelling = north + south, predicting & (kind != 2)
        monitor.predictions(at, (both[:, 0] + both[:, 2]) * predicting, model, label=1)
        monitor.predictions(at, (both[:, 1] + both[:, 3]) * predicting, model, label=0)
        segments = {"side=n": north[labelling], "side=s": south[labelling]}
        monitor.pairs(at[labelling], both[labelling], model, segments, predicted=False)
    wasted = np.array([0, 0, 3, 4])[spells(4)]
    monitor.traffic(at, accepted=4 - wasted, rejected=wasted, labelled=4, unmatched=wasted[::-1])


def outline(monitor):
    found = monitor.alerts()
    first = {alert.incident: alert.id for alert in reversed(found)}
    fields = (
        "id",
        "subject",
        "rule",
        "severity",
        "began_at",
        "fired_at",
        "resolved_at",
        "reason",
        "escalations",
    )
    return [(*(getattr(alert, field) for field in fields), first[alert.incident]) for alert in found]


@pytest.mark.parametrize("seed", [1, 2])
def test_cuts_and_restarts_change_nothing(tmp_path, seed):
    whole, cut = (Monitor(f"sqlite:///{tmp_path}/{name}", **SETTINGS) for name in ("whole", "cut"))
    fill(whole, seed)
    fill(cut, seed)
    whole.advance(DAYS * DAY)

    random = np.random.default_rng(seed)
    while cut.now < whole.now:
        cut.advance(min(int(random.choice([600, 1200, 5 * HOUR, DAY])), whole.now - cut.now))
        if random.random() < 0.3:
            cut.restart()

    assert len({alert.rule for alert in whole.alerts()}) >= 8
    assert outline(cut) == outline(whole)

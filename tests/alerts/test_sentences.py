"""A sentence rests on the pairs that show the loss, and blames a class only if that is to blame."""

from dataclasses import replace

import numpy as np

from monitor.alerts.diagnosis import diagnose
from monitor.alerts.environment import Environment
from monitor.core.counts import Clock
from monitor.core.profile import Subject
from monitor.core.times import DAY, HOUR, MINUTE
from monitor.rules.signal import Raised
from tests.support.alerting import START, Monitor


def explain(monitor, began_at):
    """Diagnoses a drop with this onset, against the first day."""

    def found(view):
        environment = Environment(
            monitor.config.rule_context(view.profiles),
            view.counts,
            lambda series, _: view.counts.pairs([series], START, START + DAY, Clock.JUDGED),
            monitor.config.route,
            int,
            "",
        )
        signal = Raised(monitor.now, Subject("m"), "drop", began_at, "page")
        return diagnose(replace(signal, facts={"baseline_mcc": 0.7, "mcc": 0.4}), None, environment)

    return monitor.act(found)


def test_an_onset_at_the_last_pair_gives_way_to_the_pairs_that_show_the_loss(tmp_path):
    monitor = Monitor(f"sqlite:///{tmp_path}/db")
    for days, counts in ((2, [17, 3, 3, 17]), (1, [14, 6, 6, 14])):
        monitor.pairs(monitor.steps(days * DAY, HOUR), counts)
        monitor.advance(days * DAY)
    monitor.run(MINUTE, [0, 1, 0, 0])
    found = explain(monitor, monitor.now - MINUTE)
    assert found.since["n"] == 961
    assert found.summary.endswith("MCC 0.70 to 0.40 since 2026-01-07 00:00 UTC")


def test_an_outage_of_every_class_blames_none(tmp_path):
    monitor = Monitor(f"sqlite:///{tmp_path}/db")
    monitor.pairs(monitor.steps(DAY, HOUR), 9 * np.eye(40, dtype=int) + np.roll(np.eye(40, dtype=int), 1, 1))
    monitor.advance(DAY)
    outage = np.eye(40, dtype=int) + 3 * np.roll(np.eye(40, dtype=int), 2, 1)
    outage[6, 6], outage[6, 8] = 0, 4
    monitor.run(MINUTE, outage)
    found = explain(monitor, monitor.now - MINUTE)
    assert found.summary.startswith("m mislabels 76 of 100 cases, usually 10: MCC 0.90 to 0.22")
    assert "change" not in found.facts

"""The healthy model, and what it would do on any mix of classes.

Only each class's margins are known, so a class's misses are taken to spread over the other classes as
all false alarms do. For two classes that is exact. Arrays have the classes as their first axis.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from monitor.core.columns import Floats
from monitor.stats.drift.state import ACTUAL, HITS, PREDICTED
from monitor.stats.mcc import TINY, Shares, dot, is_defined


def ratio(above: Floats, below: Floats) -> Floats:
    return above / np.maximum(below, TINY)


@dataclass(frozen=True)
class Baseline:
    """Arrays end in (series, 1), to meet those of steps."""

    counts: Floats  # margins, with the prior
    pairs: Floats
    errors: Floats  # seen, without the prior
    minority: Floats  # pairs outside the largest actual class, without the prior
    shares: Shares
    recall: Floats
    false_alarms: Floats  # by predicted class, as shares of all pairs

    @classmethod
    def of(cls, margins: Floats) -> Self:
        seen = margins[..., None]
        pairs, hits = seen[ACTUAL].sum(axis=0), seen[HITS].sum(axis=0)
        # One more pair a class, so that no error is thought impossible: half a hit where there are two
        # classes, and as good as the average where there are many.
        known = seen[ACTUAL] + seen[PREDICTED] > 0
        doubt = 1 / np.maximum(known.sum(axis=0), 2)
        prior_hit = doubt + (1 - 2 * doubt) * ratio(hits, pairs)
        counts = seen + np.stack([known * prior_hit, known, known])
        total = np.maximum(counts[ACTUAL].sum(axis=0), 1)
        shares = Shares(*(counts / total))
        recall = np.where(known, ratio(counts[HITS], counts[ACTUAL]), shares.hits.sum(axis=0))
        minority = pairs - seen[ACTUAL].max(axis=0)
        return cls(counts, total, pairs - hits, minority, shares, recall, shares.predicted - shares.hits)

    @property
    def padding(self) -> Floats:
        """Baseline pairs added to a window: enough for ten outside the largest class."""
        largest = np.maximum(self.shares.actual, self.shares.predicted).max(axis=0)
        return np.asarray(10 / np.maximum(1 - largest, 1 / (self.pairs + 1)))

    def on(self, actual: Floats) -> Shares:
        """The baseline model on other mixes, given as (class, window, series, step)."""
        hits = actual * self.recall[:, None]
        misses = actual - hits
        missed = misses.sum(axis=0)
        usual = self.shares.actual - self.shares.hits
        false_alarms = (missed - misses) * ratio(self.false_alarms, usual.sum(axis=0) - usual)[:, None]
        false_alarms *= ratio(missed, false_alarms.sum(axis=0))
        return Shares(hits, actual, hits + false_alarms)

    def cost_of_a_miss(self, expected: Shares) -> Floats:
        """For each actual class, how much less a miss adds to MCC than a hit, on the mixes of `on`."""
        false_alarms = self.false_alarms[:, None]
        total = false_alarms.sum(axis=0)
        influence = expected.influence_of_predicted()
        average = dot(influence, ratio(false_alarms, total))
        # The same average without the class itself, which a miss cannot be mistaken for.
        return np.asarray(expected.scale + (influence - average) * ratio(total, total - false_alarms))

    @cached_property
    def variances(self) -> Floats:
        """What one pair adds to the variance of MCC: by being a hit or not, and by its class."""
        shares = self.shares
        cost = self.cost_of_a_miss(self.on(shares.actual[:, None]))[:, 0]
        mean = shares.influence_of_actual() + shares.influence_of_predicted() - (1 - self.recall) * cost
        mean -= dot(shares.actual, mean)
        by_hit = self.recall * (1 - self.recall) * cost**2
        return np.stack([dot(shares.actual, by_hit), dot(shares.actual, mean**2)])


def mcc_of(margins: Floats) -> float | None:
    """Of one matrix's (margin, class) counts."""
    if not is_defined(margins[ACTUAL], margins[PREDICTED]):
        return None
    return float(np.clip(Shares(*(margins / margins[ACTUAL].sum())).mcc, -1, 1))

"""What the rules are shown: a block of steps, for all series at once."""

from dataclasses import dataclass, field, replace
from typing import Self

from monitor.core.columns import Floats, Ints, Mask, Table
from monitor.core.counts import Cells, Delays, Excess, Predictions, Traffic


@dataclass(frozen=True)
class Readings(Table):
    """The metrics that have limits, in windows at the ends of steps, sorted by series, limit and time."""

    series: Ints
    limit: Ints  # its place among those of the model's floor
    at: Ints
    n: Ints
    value: Floats  # NaN where undefined
    cases: Ints  # those that the value rests on
    has_class: Mask  # The model has had the class that the limit is about, if there is one.
    missed: Ints  # where only one class was predicted, the pairs of other classes; otherwise 0


@dataclass(frozen=True)
class Block:
    """The steps from `start` to `end`: one when live, thousands in a backlog or a replay.

    Counts are summed and in time order. Each is in the step of its own time or, if it came after that
    was evaluated, in the first step here. So the rules see everything once. A run that ends inside a
    step evaluates that step, and the next block may then hold it again, with what has come since.
    """

    start: int
    end: int
    step: int
    pairs: Cells  # of every series, with their first labels, or settled ones under `settle`
    predictions: Predictions  # of whole models
    delays: Delays  # of whole models' first labels, as they came, settled or not
    traffic: Traffic
    floors: Readings  # of each series that has a floor: whenever its window changes, and at `end`
    excess: Excess = field(default_factory=Excess.empty)

    def between(self, start: int, end: int) -> Self:
        if (start, end) == (self.start, self.end):
            return self
        return replace(
            self,
            start=start,
            end=end,
            pairs=self.pairs.between(start, end),
            predictions=self.predictions.between(start, end),
            delays=self.delays.between(start, end),
            traffic=self.traffic.between(start, end),
            excess=self.excess.between(start, end),
            floors=self.floors[(self.floors.at > start) & (self.floors.at <= end)],
        )

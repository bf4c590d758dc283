"""What the rules are shown: the next steps of some series, over which their baselines stand still."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from monitor.core.columns import Floats, Ints, Table
from monitor.core.times import YEAR
from monitor.stats.drift.baseline import Baseline, mcc_of
from monitor.stats.drift.evidence import Noise, noise_of, weigh
from monitor.stats.drift.runs import Runs, runs_of
from monitor.stats.drift.state import OUTCOMES, State
from monitor.stats.drift.steps import Steps
from monitor.stats.drift.windows import Windows, slide

_MARGIN = 8  # measured: with it, a wobbly model and its segments keep to one budget between them


@dataclass(frozen=True)
class Settings(Table):
    series: Ints
    min_drop: Floats
    false_pages: Floats  # a year

    def threshold(self, step: int) -> Floats:
        """The evidence needed where a rule has a chance to be wrong every `step` seconds."""
        return np.log(_MARGIN * YEAR / step / self.false_pages)


@dataclass(frozen=True)
class Stretch:
    settings: Settings
    state: State
    steps: Steps
    baseline: Baseline
    noise: Noise
    runs: Runs
    windows: Windows
    evidence: Floats

    @classmethod
    def of(cls, settings: Settings, state: State, steps: Steps) -> Self:
        baseline = Baseline.of(state.baseline)
        noise = noise_of(state, baseline)
        runs = runs_of(state, steps)
        windows = slide(state, steps, baseline)
        evidence = weigh(state, windows, baseline, noise, settings.min_drop, runs.longest[OUTCOMES])
        return cls(settings, state, steps, baseline, noise, runs, windows, evidence)

    def baseline_mcc(self, series: int) -> float | None:
        return mcc_of(self.state.baseline[..., series])

    def end_of(self, series: int, step: int) -> int:
        return int(self.steps.at[series, step]) + self.steps.seconds

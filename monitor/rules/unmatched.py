"""`unmatched`: too large a share of the outcomes finds no prediction."""

from pydantic import Field

from monitor.core.counts import Flow
from monitor.core.times import DAY
from monitor.rules.shared.waste import WasteRule, WasteSettings, WasteState
from monitor.rules.signal import Severity
from monitor.rules.wording import Case


class UnmatchedSettings(WasteSettings):
    share: float = Field(0.5, gt=0, lt=1)


class Unmatched(WasteRule[UnmatchedSettings]):
    name = "unmatched"
    settings_type = UnmatchedSettings
    onset_lag = DAY  # Outcomes go on coming after their predictions have stopped, and only then find none.
    counted = (Flow.LABELLED,)
    wasted = Flow.UNMATCHED
    least_steps = 15
    what_happened = "outcomes found no prediction"

    def severity_of(self, sample: WasteState, limit: float) -> Severity | None:
        severity = super().severity_of(sample, limit)
        if sample.has_worked:
            return severity
        # Outcomes may cover more than the models score, or be of predictions from before the monitor's time.
        return "ticket" if severity == "page" else None

    @classmethod
    def advice(cls, case: Case) -> str:
        return "`mcc-monitor check` shows whether the ids on the two sides meet."

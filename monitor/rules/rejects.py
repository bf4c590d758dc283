"""`rejects`: too large a share of the events is rejected."""

from pydantic import Field

from monitor.core.counts import Flow
from monitor.rules.shared.waste import WasteRule, WasteSettings
from monitor.rules.wording import Case


class RejectsSettings(WasteSettings):
    share: float = Field(0.1, gt=0, lt=1)


class RejectsRule(WasteRule[RejectsSettings]):
    name = "rejects"
    settings_type = RejectsSettings
    counted = (Flow.ACCEPTED, Flow.REJECTED)
    wasted = Flow.REJECTED
    least_steps = 5
    what_happened = "events were rejected"

    @classmethod
    def advice(cls, case: Case) -> str:
        return "`mcc-monitor rejects` gives the reasons, with samples."

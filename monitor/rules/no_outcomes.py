"""`no_outcomes`: a model's outcomes have stopped, or have never started, while its predictions go on."""

from monitor.rules.shared.stopped import StoppedRule
from monitor.rules.wording import Case


class NoOutcomes(StoppedRule):
    name = "no_outcomes"
    needs = ("predictions",)
    reports_stopped = "outcomes"

    @classmethod
    def advice(cls, case: Case) -> str:
        if case.facts["started"]:
            return "Predictions still come, but nothing can be said of their quality until outcomes do."
        return "Run `mcc-monitor check`. If labels just take longer, set `expect_every` under `no_outcomes`."

"""The phrases that the rules' summaries share."""

from datetime import datetime
from typing import NamedTuple

from monitor.core.figures import counted
from monitor.core.profile import Subject
from monitor.core.times import moment
from monitor.rules.signal import Json

FEW_CASES = 200


class Case(NamedTuple):
    """An alert that is being put into words."""

    subject: Subject
    began_at: int  # The figures are of the time from here on.
    at: int
    facts: Json
    before: Json | None = None
    since: Json | None = None

    @property
    def who(self) -> str:
        model, segment = self.subject
        return f"{model} ({segment})" if segment else model or "The feed"

    @property
    def began(self) -> str:
        return self.time(self.began_at)

    def time(self, at: int | str) -> str:
        """Returns a time with its date, since an alert is also read long after it was worded."""
        when = datetime.fromisoformat(at) if isinstance(at, str) else moment(at)
        return when.strftime("%Y-%m-%d %H:%M UTC")


def mcc(value: float | None) -> str:
    return "undefined" if value is None else f"{value:z.2f}"


def rates(change: Json) -> tuple[str, str]:
    """Returns `45 of 100` and `30`: out of enough for the difference to show, and no more than there were."""
    now, usual, seen = change["now"], change["usual"], change["of"]
    base = next((base for base in (100, 1_000, 10_000) if abs(now - usual) * base >= 3), 100_000)
    if seen < base:
        return f"{round(now * seen):,} of the last {seen:,}", f"{round(usual * base):,} of {base:,}"
    return f"{round(now * base):,} of {base:,}", f"{round(usual * base):,}"


def cases(change: Json) -> str:
    if change["positive"] is None:
        return f"cases of class {change['class']}"
    return "positives" if change["class"] == change["positive"] else "negatives"


def mistakes(case: Case) -> str | None:
    """Returns `misses 45 of 100 positives, usually 15`, if a class or the whole is got wrong more."""
    change = case.facts.get("change") or case.facts.get("errors")
    if not change or change["now"] <= change["usual"] + 1e-5:
        return None
    now, usual = rates(change)
    if "class" not in change:
        return f"mislabels {now} cases, usually {usual}"
    verb = {"positives": "misses", "negatives": "wrongly flags"}.get(cases(change), "mislabels")
    return f"{verb} {now} {cases(change)}, usually {usual}"


def fall(case: Case) -> str:
    """Returns `MCC 0.70 to 0.42 since 2026-03-01 02:10 UTC`."""
    was = case.before["mcc"] if case.before else case.facts["baseline_mcc"]
    now = (case.since or case.facts)["mcc"]
    few = f" on {counted(case.since['n'], 'case')}" if case.since and case.since["n"] < FEW_CASES else ""
    when = f"since {case.began}"
    if ended := case.facts.get("ended_at"):
        when = f"from {case.began} until {case.time(ended)}"
    return f"MCC {mcc(was)} to {mcc(now)}{few} {when}"

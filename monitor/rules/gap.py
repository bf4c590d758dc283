"""`gap`: events were gone from Kafka before they could be read."""

from collections import Counter

from monitor.core.events import Gap
from monitor.core.profile import Subject
from monitor.core.times import DAY
from monitor.rules.rule import Rule, RuleSettings
from monitor.rules.signal import Json, Raised
from monitor.rules.wording import Case

_STAYS_OPEN = DAY
_SOURCES_NAMED = 3


class GapRule(Rule[RuleSettings]):
    """A gap has no event time, so it is raised by the wall clock, when the batch that found it is applied."""

    name = "gap"
    kind = "feed"
    feed_wide = True
    rewinds = False

    @classmethod
    def signal(cls, gap: Gap, now: int) -> Raised:
        facts: Json = {"lost": {gap.source: gap.lost}, "latest": now}
        if gap.cut_back:
            facts["cut_back"] = {gap.source: gap.cut_back}
        return Raised(now, Subject(), cls.name, now, "ticket", facts)

    @classmethod
    def raised_again(cls, earlier: Json, facts: Json) -> Json:
        lost = dict(earlier["lost"])
        for source, offsets in facts["lost"].items():
            # None says that the topic was made anew, so that nobody knows how much it had held.
            lost[source] = None if offsets is None else offsets + (lost.get(source) or 0)
        cut_back = Counter[str](earlier.get("cut_back")) + Counter(facts.get("cut_back"))
        return facts | {"lost": lost} | ({"cut_back": dict(cut_back)} if cut_back else {})

    @classmethod
    def expires_at(cls, facts: Json) -> int:
        return int(facts["latest"]) + _STAYS_OPEN

    @classmethod
    def summary(cls, case: Case) -> str:
        named = [
            f"{source} was made anew" if n is None else f"{n:,} offsets of {source}"
            for source, n in case.facts["lost"].items()
            if n != 0
        ]
        named += [f"{source} was cut back by {n:,}" for source, n in case.facts.get("cut_back", {}).items()]
        more = f" and {len(named) - _SOURCES_NAMED} more partitions" if len(named) > _SOURCES_NAMED else ""
        listed = ", ".join(named[:_SOURCES_NAMED])
        what = "Kafka has lost events"
        if "cut_back" not in case.facts:
            what = "Events were gone from Kafka before they could be read"
        return f"{what}: {listed}{more}"

    @classmethod
    def advice(cls, case: Case) -> str:
        if "cut_back" in case.facts:
            return "Reading went on where the logs diverge. What was read before the cut stays counted."
        return "Reading went on from the oldest event left. The counts lack whatever was lost."

"""One incident, one page: compares an incident's open alerts with what was last sent about it."""

from collections.abc import Sequence
from typing import NamedTuple

from msgspec import Struct, field
from msgspec.structs import replace

from monitor.alerts.alert import Alert, Rule, Severity
from monitor.core.times import DAY, HOUR, MINUTE

# Segments have less traffic than their model, and take longer to show that they have recovered too.
_STRAGGLERS = 6 * HOUR


class Sent(Struct):
    """What the channels know of an incident."""

    severity: Severity | None = None  # None: it is not firing, as far as they know
    channels: list[str] = field(default_factory=list)
    owed: list[int] = field(default_factory=list)  # the alerts sent as firing, and not yet as resolved
    paged_at: int = 0
    leader: int = 0
    summary: str = ""
    size: int = 0
    escalations: dict[int, int] = field(default_factory=dict)
    rests_until: int = 0


class Firing(NamedTuple):
    leader: Alert
    page: bool  # otherwise it only updates what was said


def is_history(alert: Alert, watching_since: int) -> bool:
    """Whether it is about a model that had fallen silent before the monitor was first started."""
    silent = alert.no_data or alert.rule is Rule.NO_PREDICTIONS
    urgent = alert.kind == "model" and alert.severity == "page"
    return silent and not urgent and alert.fired_at < watching_since - DAY


def ending(sent: Sent, members: Sequence[Alert], now: int) -> tuple[Sent, list[int]]:
    """An incident ends with its last alert of the severity sent. Gives the alerts to send as resolved."""
    if any(sent.severity != "page" or alert.severity == "page" for alert in members):
        return sent, []
    still_open = {alert.id for alert in members}
    owed = [number for number in sent.owed if number in still_open]
    rest = Sent(channels=sent.channels, owed=owed, rests_until=now + _STRAGGLERS)
    return rest, [number for number in sent.owed if number not in still_open]


def firing(sent: Sent, audible: Sequence[Alert], now: int, step: int, acknowledged: bool) -> Firing | None:
    """What there is to say about these open alerts, which are in order of precedence."""
    leader = audible[0]
    if sent.severity is None:
        return Firing(leader, True) if leader.severity == "page" or now >= sent.rests_until else None
    if leader.severity != sent.severity:
        return Firing(leader, True) if leader.severity == "page" else None
    for alert in audible:
        # Among a storm of segments, only the one that was named is followed.
        followed = alert.severity == sent.severity and (alert.segment is None or alert.id == sent.leader)
        if followed and alert.escalations > sent.escalations.get(alert.id, 0):
            return Firing(alert, acknowledged or now - sent.paged_at > _still_ringing(step))
    changed = (leader.id, leader.summary) != (sent.leader, sent.summary)
    return Firing(leader, False) if changed or len(audible) >= 2 * sent.size else None


def _still_ringing(step: int) -> int:
    """So soon after a page that nobody has answered, another would add nothing."""
    return max(min(10 * step, 10 * MINUTE), step)


def having_sent(sent: Sent, said: Firing, audible: Sequence[Alert], channels: list[str], now: int) -> Sent:
    # A channel that has yet to hear of the incident takes an update for its first page.
    heard_as_page = said.page or not set(channels) <= set(sent.channels)
    return replace(
        sent,
        severity=said.leader.severity,
        channels=list(dict.fromkeys([*sent.channels, *channels])),
        owed=list(dict.fromkeys([*sent.owed, said.leader.id])) if heard_as_page else sent.owed,
        paged_at=now if said.page else sent.paged_at,
        leader=said.leader.id,
        summary=said.leader.summary,
        size=len(audible),
        escalations={alert.id: alert.escalations for alert in audible if alert.escalations},
    )

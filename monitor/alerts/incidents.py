"""One incident, one page: compares an incident's open alerts with what each channel has been told."""

from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from typing import NamedTuple

from monitor.alerts.alert import Alert
from monitor.core.matrix_limits import for_sending
from monitor.core.notification import Notification
from monitor.core.times import DAY, HOUR, MINUTE
from monitor.rules.signal import Json, Severity

# Segments have less traffic than their model, and take longer to show that they have recovered too.
_STRAGGLERS = 6 * HOUR
_MOST_MEMBERS_LISTED = 20
_MOST_EARLIER_LEADERS = 20
_MEMBER_FIELDS = ("id", "model", "segment", "rule", "severity", "state", "summary")
_IDENTITY_FIELDS = ("model", "segment", "rule", "kind", "severity", "tags")


@dataclass(frozen=True)
class Holding:
    """What one channel holds of an incident, once it has taken all that was queued for it."""

    pages: int = 0  # how often it has been called to attention
    firing: bool = False
    unresolved: tuple[int, ...] = ()  # the alerts that paged it, whose resolves it has yet to be sent
    # If `pages` is only an upper bound, as after an upgrade, an update could open a key and page again.
    takes_updates: bool = True


@dataclass(frozen=True)
class Incident:
    """What has been said of related alerts."""

    channels: dict[str, Holding] = field(default_factory=dict)
    severity: Severity | None = None  # With None it is not firing, as far as the channels know.
    paged_at: int = 0
    notified_at: int = 0
    quiet_until: int = 0  # After a page has resolved, the tickets that are left wait until then.
    # These describe the latest notification.
    leader: int = 0
    summary: str = ""
    size: int = 0
    escalations: dict[int, int] = field(default_factory=dict)
    leaders: tuple[Json, ...] = ()  # Each alert that has spoken for it, in outline.
    # For each filtered channel, the incident as it would be with that channel's alerts alone.
    parts: dict[str, "Incident"] = field(default_factory=dict)


class Firing(NamedTuple):
    incident: Incident
    notifications: list[Notification]
    clears_acknowledgement: bool = False


class _News(Enum):
    NONE = auto()
    UPDATE = auto()  # It changes what was said, and wakes nobody.
    PAGE = auto()


def unresolved(incidents: Iterable[Incident]) -> set[int]:
    """Returns the alerts whose resolve some channel has yet to be sent."""
    told = (each for incident in incidents for each in (incident, *incident.parts.values()))
    return {n for each in told for holding in each.channels.values() for n in holding.unresolved}


def split(incident: Incident, filtered: Set[str]) -> tuple[Incident, dict[str, Incident]]:
    """Returns an incident without its parts, and those. A channel that has gained a filter keeps its page."""
    moved = filtered & incident.channels.keys()
    if not (moved or incident.parts):
        return incident, {}
    parts = {name: replace(incident, channels={name: incident.channels[name]}, parts={}) for name in moved}
    others = {name: holding for name, holding in incident.channels.items() if name not in moved}
    return replace(incident, channels=others, parts={}), incident.parts | parts


def resolve(
    incident: Incident, members: Sequence[Alert], alerts: Mapping[int, Alert], now: int
) -> tuple[Incident, list[Notification]]:
    """Ends an incident once no open member has the severity that was sent. Each alert that paged resolves."""
    goes_on = any(alert.severity == "page" for alert in members) if incident.severity == "page" else members
    if goes_on:
        return incident, []
    still_open = {alert.id for alert in members}
    channels, notifications = {}, []
    for name, holding in incident.channels.items():
        for number in [number for number in holding.unresolved if number not in still_open]:
            alert = alerts[number]
            notifications.append(
                Notification(name, alert.incident, body(alert), holding.pages, [*incident.leaders])
            )
        left = tuple(number for number in holding.unresolved if number in still_open)
        channels[name] = Holding(holding.pages, firing=False, unresolved=left)
    return Incident(channels, quiet_until=now + _STRAGGLERS, leaders=incident.leaders), notifications


def fire(
    incident: Incident, unsilenced: Sequence[Alert], routed: Set[str], acknowledged: bool, now: int, step: int
) -> Firing:
    """Returns what there is to say about these open members, which are in order of precedence."""
    leader = unsilenced[0]
    if leader.severity == "ticket" and (incident.severity == "page" or now < incident.quiet_until):
        return Firing(incident, [])
    news, leader = _news(incident, unsilenced, acknowledged, now, step)
    holding_it = {name: holding for name, holding in incident.channels.items() if holding.firing}
    recipients = set(routed - holding_it.keys())
    if news is _News.PAGE:
        recipients |= holding_it.keys()
    elif news is _News.UPDATE:
        recipients |= {name for name, holding in holding_it.items() if holding.takes_updates}
    if not recipients:
        return Firing(incident, [])

    clears_acknowledgement = news is _News.PAGE and bool(incident.channels)
    if clears_acknowledgement:
        leader = replace(leader, acknowledged_at=None, acknowledged_by=None)
    content = body(leader, [alert for alert in unsilenced if alert.id != leader.id])
    channels, notifications = dict(incident.channels), []
    for name in sorted(recipients):
        holding = channels.get(name, Holding())
        # The first that a channel hears is a page to it, whatever it is to the others.
        if news is _News.PAGE or not holding.firing:
            paged_by = tuple(dict.fromkeys([*holding.unresolved, leader.id]))
            channels[name] = holding = Holding(holding.pages + 1, firing=True, unresolved=paged_by)
        notifications.append(Notification(name, leader.incident, content, holding.pages, [*incident.leaders]))
    escalations = {alert.id: alert.escalations for alert in unsilenced if alert.escalations}
    told = Incident(
        channels=channels,
        severity=leader.severity,
        paged_at=now if news is _News.PAGE else incident.paged_at,
        notified_at=now,
        leader=leader.id,
        summary=leader.summary,
        size=len(unsilenced),
        escalations=incident.escalations | escalations,  # Those of a silenced alert are no news later.
        leaders=_with_leader(incident.leaders, content),
    )
    return Firing(told, notifications, clears_acknowledgement)


def body(leader: Alert, members: Sequence[Alert] = ()) -> Json:
    """Returns the JSON that is sent, of bounded size, for an alert and those grouped under it."""
    content = leader.to_json()
    for name in ("before", "since"):
        content[name] = content[name] and for_sending(content[name])
    listed = [
        {name: getattr(member, name) for name in _MEMBER_FIELDS} for member in members[:_MOST_MEMBERS_LISTED]
    ]
    return content | {"members": listed, "member_count": len(members)}


def _news(
    incident: Incident, unsilenced: Sequence[Alert], acknowledged: bool, now: int, step: int
) -> tuple[_News, Alert]:
    """Returns what is new since the last notification, and the alert that tells of it."""
    leader = unsilenced[0]
    if leader.severity != incident.severity:
        return _News.PAGE, leader
    # So soon after a page that nobody has answered, another would add nothing.
    ringing = max(min(10 * step, 10 * MINUTE), step)
    for alert in unsilenced:
        # Among a storm of segments, only the one that was named is followed.
        followed = alert.severity == incident.severity and (
            alert.segment is None or alert.id == incident.leader
        )
        if followed and alert.escalations > incident.escalations.get(alert.id, 0):
            is_ringing = not acknowledged and now - incident.paged_at <= ringing
            return _News.UPDATE if is_ringing else _News.PAGE, alert
    if leader.id != incident.leader or len(unsilenced) >= 2 * incident.size:
        return _News.UPDATE, leader
    # Figures that only follow the episode are sent each time that the page's age has doubled.
    pause = min(max(incident.notified_at - incident.paged_at, ringing), DAY) if "as_of" in leader.facts else 0
    if leader.summary != incident.summary and now - incident.notified_at >= pause:
        return _News.UPDATE, leader
    return _News.NONE, leader


def _with_leader(leaders: Sequence[Json], alert: Json) -> tuple[Json, ...]:
    identity = {name: alert[name] for name in _IDENTITY_FIELDS}
    others = [earlier for earlier in leaders if not identity.items() <= earlier.items()]
    outline = identity | {"fired_at": alert["fired_at"], "summary": alert["summary"]}
    return (*others, outline)[-_MOST_EARLIER_LEADERS:]

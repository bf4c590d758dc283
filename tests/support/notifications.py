"""Notifications to send, and a database to queue them in."""

from dataclasses import replace

from monitor.alerts.alert import Alert
from monitor.alerts.incidents import body
from monitor.config import Config
from monitor.core.notification import Notification, new_key
from monitor.notify.channels import build
from monitor.notify.channels.base import Message
from monitor.notify.sender import Sender
from monitor.store import outbox

T = 1_772_366_400
DROP = Alert(
    id=1,
    model="fraud",
    rule="drop",
    severity="page",
    incident="",
    began_at=T - 600,
    fired_at=T,
    summary="fraud misses 45 of 100 positives, usually 30",
)


def notification(after=None, *, page=True, members=(), **changes):
    """A first page, or the next notification of the incident of the one that it comes `after`."""
    alert = replace(DROP, incident=after.incident if after else new_key(), **changes)
    if not after:
        return Notification("oncall", alert.incident, body(alert, members))
    earlier = [*after.earlier, after.alert]
    return Notification("oncall", alert.incident, body(alert, members), after.page + page, earlier)


def resolve(after, **changes):
    return notification(after, page=False, resolved_at=T + 60, **changes)


def segments(count):
    return [
        replace(DROP, id=n, segment=f"shop={n}", summary=f"fraud shop={n}: MCC 0.20") for n in range(count)
    ]


def channel(**settings):
    return build(Config(channels={"oncall": settings}))["oncall"]


def tell(channel, *notifications, at=T):
    """Sends one incident's notifications, in order."""
    for held, each in zip([None, *notifications], notifications, strict=False):
        channel.send(Message(each, held, at))


def sender(store, **settings):
    return Sender(store, "oncall", channel(**settings))


def queue(store, *notifications, to=("oncall",), at=T):
    with store.write() as db:
        outbox.add(db, [replace(each, channel=name) for each in notifications for name in to], at)


def health(store, name="oncall"):
    with store.read() as db:
        return outbox.health(db, [name])[name]

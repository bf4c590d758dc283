"""Notices to send, and a database to queue them in."""

from dataclasses import replace

from monitor.alerts.alert import Alert, Rule
from monitor.alerts.message import Message, Notice, new_key
from monitor.config import Config
from monitor.notify.channels import build
from monitor.notify.sender import Sender
from monitor.store import outbox

T = 1_772_366_400
DROP = Alert(
    id=1,
    model="fraud",
    rule=Rule.DROP,
    severity="page",
    incident="",
    began_at=T - 600,
    fired_at=T,
    summary="fraud misses 45 of 100 positives, usually 30",
)


def notice(incident=None, *, page=True, members=(), **changes):
    alert = replace(DROP, incident=incident or new_key(), **changes)
    return Notice.of(alert.to_json(), alert.incident, page=page, members=members)


def resolve(fired, **changes):
    return notice(fired.incident, resolved_at=T + 60, **changes)


def segments(count):
    return [
        replace(DROP, id=n, segment=f"shop={n}", summary=f"fraud shop={n}: MCC 0.20").to_json()
        for n in range(count)
    ]


def channel(**settings):
    return build(Config(channels={"oncall": settings}).channels)["oncall"]


def tell(channel, *notices, at=T):
    """One incident's notices, in order."""
    for index, each in enumerate(notices):
        channel.send(Message(each, notices[:index], at))


def sender(store, write=None, **settings):
    return Sender(store, "oncall", channel(**settings), write)


def queue(store, *notices, to=("oncall",), at=T):
    with store.write() as db:
        for each in notices:
            outbox.add(db, each, to, at)


def health(store, name="oncall"):
    with store.read() as db:
        return outbox.health(db, [name])[name]

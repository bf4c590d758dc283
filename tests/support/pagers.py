"""What PagerDuty and Alertmanager would hold open, given the requests that a `Receiver` accepted.

    with Receiver() as hook:
        pagerduty = PagerDuty(hook)
        ...  # send to hook.url
        assert pagerduty.open().keys() == {incident}

A request that the real service would refuse fails an assertion.
"""

from datetime import datetime
from typing import NamedTuple


class _Pager:
    def __init__(self, receiver=None):
        """Without a receiver, pass each request's JSON to `receive`."""
        self._receiver = receiver
        self._read = 0

    def _unread(self):
        requests = self._receiver.accepted[self._read :] if self._receiver else []
        self._read += len(requests)
        return [request.json for request in requests]


class PagerDuty(_Pager):
    """The Events API v2. A key stays open until it is resolved, and only opening one wakes somebody."""

    def __init__(self, receiver=None):
        super().__init__(receiver)
        self._open = {}
        self._pages = []

    def open(self):
        """Returns the latest payload of each open key."""
        self._catch_up()
        return dict(self._open)

    def pages(self):
        """Returns the key of each trigger that found its key closed, in order."""
        self._catch_up()
        return list(self._pages)

    def receive(self, event):
        key, action = event["dedup_key"], event["event_action"]
        assert event["routing_key"]
        assert 0 < len(key) <= 255
        assert action in ("trigger", "acknowledge", "resolve")
        if action == "trigger":
            assert event["payload"].keys() >= {"summary", "source", "severity"}
            if key not in self._open:
                self._pages.append(key)
            self._open[key] = event["payload"]
        elif action == "resolve":
            self._open.pop(key, None)  # PagerDuty accepts and drops the resolve of a key that is not open

    def _catch_up(self):
        for event in self._unread():
            self.receive(event)


class HeldAlert(NamedTuple):
    labels: dict
    annotations: dict
    starts_at: float
    ends_at: float
    times_out: bool  # it came with no end, and was given the default
    resolved: bool  # its end had passed when it came, so the sender ended it


class Alertmanager(_Pager):
    """The API v2. An alert is known by its labels, and fires until its end, which each repeat moves on.

    A `Receiver` keeps no times, so requests count as having come at the `now` of the next call. Call
    `catch_up` after each delivery, before the test's clock moves on.
    """

    RESOLVE_TIMEOUT = 300

    def __init__(self, receiver=None):
        super().__init__(receiver)
        self._held = {}
        self._pages = []

    def catch_up(self, now):
        for alerts in self._unread():
            self.receive(alerts, now)

    def open(self, now):
        """Returns the alerts that are firing."""
        self.catch_up(now)
        return [alert for alert in self._held.values() if alert.ends_at > now]

    def expired(self, now):
        """Returns the alerts that look recovered only because they were not repeated in time."""
        self.catch_up(now)
        return [alert for alert in self._held.values() if alert.ends_at <= now and not alert.resolved]

    def pages(self, now):
        """Returns the labels of each alert that began to fire, or fired again after its end, in order."""
        self.catch_up(now)
        return list(self._pages)

    def receive(self, alerts, now):
        for posted in alerts:
            new = self._parse(posted, now)
            identity = frozenset(new.labels.items())
            old = self._held.get(identity)
            if old and _overlaps(old, new):
                new = _merged(old, new, now)
            was_firing = old and old.ends_at > now
            if new.ends_at > now and not was_firing:
                self._pages.append(new.labels)
            self._held[identity] = new

    def _parse(self, posted, now):
        labels = {name: value for name, value in posted["labels"].items() if value}
        given_end = _seconds(posted.get("endsAt"))
        starts_at = _seconds(posted.get("startsAt")) or given_end or now
        ends_at = given_end or now + self.RESOLVE_TIMEOUT
        assert labels, "Alertmanager refuses an alert without labels"
        assert starts_at <= ends_at, "Alertmanager refuses an alert that ends before it starts"
        annotations = posted.get("annotations", {})
        return HeldAlert(labels, annotations, starts_at, ends_at, not given_end, ends_at <= now)


def _overlaps(old, new):
    """Returns whether the new alert is merged with the old one. Otherwise it replaces it."""
    return old.starts_at < new.ends_at < old.ends_at or old.starts_at < new.starts_at < old.ends_at


def _merged(old, new, now):
    """Keeps the earlier start. Only an end that has passed can cut short an end that was given."""
    keeps_later_end = old.ends_at <= now if new.resolved else not old.times_out
    ends_at = max(old.ends_at, new.ends_at) if keeps_later_end else new.ends_at
    return new._replace(starts_at=min(old.starts_at, new.starts_at), ends_at=ends_at)


def _seconds(text):
    return datetime.fromisoformat(text).timestamp() if text else None

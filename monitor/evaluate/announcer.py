"""Puts in the outbox whatever the channels have yet to hear of each incident."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

import msgspec

from monitor.alerts import incidents
from monitor.alerts.alert import Alert
from monitor.alerts.incidents import Sent
from monitor.alerts.message import Notice
from monitor.alerts.subjects import Subjects
from monitor.store import alerts, memories, outbox, requests
from monitor.store.database import Connection


class Announcer:
    def __init__(self, db: Connection, subjects: Subjects) -> None:
        self._subjects = subjects
        stored = memories.load_announced(db)
        self._sent = {incident: msgspec.json.decode(state, type=Sent) for incident, state in stored.items()}

    def has_sent(self, alert: Alert) -> bool:
        return alert.incident in self._sent

    def announce(self, db: Connection, open_alerts: Iterable[Alert], now: int, live_since: int) -> None:
        members: dict[str, list[Alert]] = defaultdict(list, {incident: [] for incident in self._sent})
        for alert in sorted(open_alerts, key=lambda alert: alert.precedence):
            members[alert.incident].append(alert)
        silences = requests.silences_at(db, now) if members else []
        acknowledged = alerts.acknowledged_incidents(db) if self._sent else set()
        for incident, own in members.items():
            audible = [
                alert
                for alert in own
                if not incidents.is_history(alert, live_since) and not any(s.covers(alert) for s in silences)
            ]
            before = self._sent.get(incident, Sent())
            sent = self._send_resolves(db, before, own, now)
            sent = self._send_firing(db, sent, audible, now, incident in acknowledged) if audible else sent
            if not own:
                del self._sent[incident]
                memories.save_announced(db, incident, None)
            elif sent is not before:
                self._sent[incident] = sent
                memories.save_announced(db, incident, msgspec.json.encode(sent))

    def _send_resolves(self, db: Connection, sent: Sent, members: Sequence[Alert], now: int) -> Sent:
        sent, resolved = incidents.ending(sent, members, now)
        for alert in alerts.find(db, ids=resolved) if resolved else ():
            outbox.add(db, Notice.of(alert.to_json(), alert.incident), sent.channels, now)
        return sent

    def _send_firing(
        self, db: Connection, sent: Sent, audible: Sequence[Alert], now: int, acknowledged: bool
    ) -> Sent:
        firing = incidents.firing(sent, audible, now, self._subjects.config.step, acknowledged)
        if firing is None:
            return sent
        leader, incident = firing.leader, firing.leader.incident
        if firing.page and sent.owed:
            alerts.acknowledge(db, incident, None, None)
        routes = {(alert.model, alert.severity) for alert in audible}
        channels = sorted({name for route in routes for name in self._subjects.channels(*route)})
        sent = incidents.having_sent(sent, firing, audible, channels, now)
        others = [alert.to_json() for alert in audible if alert is not leader]
        # As stored, for whoever may have acknowledged it.
        stored = alerts.get(db, leader.id) or leader
        outbox.add(
            db, Notice.of(stored.to_json(), incident, page=firing.page, members=others), sent.channels, now
        )
        return sent

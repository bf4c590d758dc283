"""Puts in the outbox whatever the channels have yet to hear of each incident."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

import msgspec

from monitor.alerts import incidents
from monitor.alerts.alert import Alert
from monitor.alerts.incidents import Told
from monitor.alerts.message import Notice
from monitor.alerts.watchlist import Watchlist
from monitor.store import alerts, memories, outbox, wishes
from monitor.store.database import Connection


class Announcer:
    def __init__(self, db: Connection, watchlist: Watchlist) -> None:
        self._watchlist = watchlist
        stored = memories.load_announced(db)
        self._told = {incident: msgspec.json.decode(state, type=Told) for incident, state in stored.items()}

    def has_sent(self, alert: Alert) -> bool:
        return alert.incident in self._told

    def announce(self, db: Connection, open_alerts: Iterable[Alert], now: int, live_since: int) -> None:
        members: dict[str, list[Alert]] = defaultdict(list, {incident: [] for incident in self._told})
        for alert in sorted(open_alerts, key=lambda alert: alert.precedence):
            members[alert.incident].append(alert)
        silences = wishes.silences_at(db, now) if members else []
        for incident, own in members.items():
            audible = [
                alert
                for alert in own
                if not incidents.is_history(alert, live_since) and not any(s.covers(alert) for s in silences)
            ]
            before = self._told.get(incident, Told())
            told = self._send_resolves(db, before, own, now)
            told = self._send_firing(db, told, audible, now) if audible else told
            if not own:
                del self._told[incident]
                memories.save_announced(db, incident, None)
            elif told is not before:
                self._told[incident] = told
                memories.save_announced(db, incident, msgspec.json.encode(told))

    def _send_resolves(self, db: Connection, told: Told, members: Sequence[Alert], now: int) -> Told:
        told, resolved = incidents.ending(told, members, now)
        for alert in alerts.find(db, ids=resolved) if resolved else ():
            outbox.add(db, Notice.of(alert.to_json(), alert.incident), told.channels, now)
        return told

    def _send_firing(self, db: Connection, told: Told, audible: Sequence[Alert], now: int) -> Told:
        firing = incidents.firing(told, audible, now, self._watchlist.config.step)
        if firing is None:
            return told
        leader, incident = firing.leader, firing.leader.incident
        if firing.page and told.owed:
            alerts.acknowledge(db, incident, None, None)
        routes = {(alert.model, alert.severity) for alert in audible}
        channels = sorted({name for route in routes for name in self._watchlist.channels(*route)})
        told = incidents.having_sent(told, firing, audible, channels, now)
        others = [alert.to_json() for alert in audible if alert is not leader]
        # As stored, for whoever may have acknowledged it.
        stored = alerts.get(db, leader.id) or leader
        outbox.add(
            db, Notice.of(stored.to_json(), incident, page=firing.page, members=others), told.channels, now
        )
        return told

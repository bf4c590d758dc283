"""Today's monitor on an old database, with pagers that remember what the old release sent them."""

from monitor.evaluate.watchdog import Watchdog
from monitor.notify import channels
from monitor.notify.sender import Sender
from monitor.rules.behind import LagReading
from monitor.store.intake import cache_folder
from tests.support.daemon import Monitor
from tests.support.pagers import Alertmanager, PagerDuty
from tests.support.rig import Rig
from tests.upgrade import story

DRAIN_SECONDS = 60


def drain(rig):
    """Does what the daemon does beside the pipeline: checks that it keeps up, and sends what is queued."""
    built = channels.build(rig.config)
    senders = {name: Sender(rig.database, name, channel) for name, channel in built.items()}
    spool = cache_folder(rig.config, rig.database) / "behind.json"
    Watchdog(rig.database, rig.config, senders, spool, rig.now).check(LagReading(rig.now, rig.now, 0, None))
    # Retries wait and PagerDuty's sender is paced, so one turn is not enough.
    for seconds in range(0, DRAIN_SECONDS, 10):
        for sender in senders.values():
            sender.deliver(rig.now + seconds)


class Upgraded:
    def __init__(self, url, folder, before, pagerduty, alertmanager):
        """Takes what the release's writer recorded, and a receiver for each pager."""
        self.printed_before, self.outbox_before = before["printed"], before["outbox"]
        self.settings = story.settings(pagerduty.url, alertmanager.url)
        self.commands = Monitor(folder, database=url, **self.settings)
        self.rig = Rig(url, story.at(0), **self.settings)
        self.pagerduty, self.alertmanager = PagerDuty(pagerduty), Alertmanager(alertmanager)
        for _, event in before["accepted"]["pagerduty"]:
            self.pagerduty.receive(event)
        for at, alerts in before["accepted"]["alertmanager"]:
            self.alertmanager.receive(alerts, at)
        self._pagerduty_pages = len(self.pagerduty.pages())
        self._alertmanager_pages = self.alertmanager.pages(self.now)

    @property
    def now(self):
        """The time by which the latest drain has ended."""
        return self.rig.now + DRAIN_SECONDS + 5

    def run(self, *hours):
        for hour in hours:
            story.play(self.rig, hour)
            self.drain()

    def drain(self):
        drain(self.rig)
        self.alertmanager.catch_up(self.now)

    def alerts(self):
        return self.commands.json("alerts", "--all")

    def names(self, keys):
        """Returns the keys, sorted, with each incident replaced by the name of its latest alert."""
        alerts = sorted(
            self.printed_before["alerts --all"] + self.alerts(), key=lambda alert: alert["fired_at"]
        )
        name_of = {alert["incident"]: alert["model"] or alert["rule"] for alert in alerts}
        parts = (key.partition("-") for key in keys)
        return sorted(name_of[incident] + dash + page for incident, dash, page in parts)

    def open_in_pagerduty(self):
        return self.names(self.pagerduty.open())

    def open_in_alertmanager(self):
        return self.names(alert.labels["incident"] for alert in self.alertmanager.open(self.now))

    def expired_in_alertmanager(self):
        return self.names(alert.labels["incident"] for alert in self.alertmanager.expired(self.now))

    def new_in_pagerduty(self):
        """Returns the keys that have been opened since the upgrade."""
        return self.names(self.pagerduty.pages()[self._pagerduty_pages :])

    def new_in_alertmanager(self):
        """Returns the alerts that have fired since the upgrade under labels that it had not seen before."""
        fired = self.alertmanager.pages(self.now)
        new = {frozenset(labels.items()) for labels in fired if labels not in self._alertmanager_pages}
        return self.names(dict(labels)["incident"] for labels in new)

"""What PagerDuty and Alertmanager hold open is what the monitor has open, whatever happens in between."""

from contextlib import ExitStack
from random import Random

import numpy as np
import pytest

from monitor.alerts.requests import Silence
from monitor.core.times import DAY, HOUR, MINUTE
from monitor.query import actions
from monitor.query.alerts import silences
from monitor.store import incidents, outbox
from tests.support.alerting import BAD, COLLAPSED, GOOD, WORSE, Monitor, fall_twice
from tests.support.pagers import Alertmanager, PagerDuty
from tests.support.receiver import Receiver

LOST_ANSWER = 504  # The service takes the request, and a proxy says that it did not.
MIXED = [17, 3, 57, 323]
FILTERS = {"small": {"segments": "size=small"}, "drops": {"rules": "drop"}}


class World:
    """A monitor with both services as its channels, and PagerDuties that take only some alerts."""

    def __init__(self, cleanup, url, **settings):
        self.pagers = {"pd": PagerDuty(), "pages": PagerDuty(), "am": Alertmanager()}
        self.pagers |= {name: PagerDuty() for name in FILTERS}
        self.status = dict.fromkeys(self.pagers, 200)
        self.sent_at = 0
        hook = cleanup.enter_context(Receiver(self._answer))
        key = {"type": "pagerduty", "routing_key": "k" * 32}
        channels = {
            "pd": {**key, "url": f"{hook.url}/pd"},
            "pages": {**key, "url": f"{hook.url}/pages", "severity": "page"},
            "am": {"type": "alertmanager", "url": f"{hook.url}/am"},
            **{name: {**key, "url": f"{hook.url}/{name}", **own} for name, own in FILTERS.items()},
        }
        self.monitor = Monitor(url, channels=channels, **settings)
        cleanup.callback(self.monitor.database.close)

    def _answer(self, request):
        name = request.path.split("/")[1]
        if self.status[name] in (200, LOST_ANSWER):
            now = [self.now + 6] if name == "am" else []
            self.pagers[name].receive(request.json, *now)
        return self.status[name]

    @property
    def now(self):
        return max(self.monitor.now, self.sent_at)

    def deliver(self, after=10):
        self.sent_at = self.now + after
        self.monitor.deliver(later=self.sent_at - self.monitor.now)

    def prune(self):
        with self.monitor.database.write() as db:
            outbox.prune(db, self.monitor.config.channels, self.now)

    def drain(self):
        self.status = dict.fromkeys(self.pagers, 200)
        for _ in range(20):
            self.deliver(after=301)
            if not any(channel["waiting"] for channel in self.monitor.read(outbox.health).values()):
                return
        pytest.fail("The outbox does not drain")

    def held(self, name):
        """The incident and the severity of each alert that a service holds open."""
        if name == "am":
            labels = [alert.labels for alert in self.pagers[name].open(self.now + 6)]
            return sorted((each["incident"], each["severity"]) for each in labels)
        severities = {"critical": "page", "warning": "ticket"}
        held = self.pagers[name].open().items()
        return sorted((key.partition("-")[0], severities[payload["severity"]]) for key, payload in held)


@pytest.fixture
def world(tmp_path):
    with ExitStack() as cleanup:
        yield lambda url=None, **settings: World(cleanup, url or f"sqlite:///{tmp_path}/db", **settings)


def test_a_second_page_of_one_incident_outlasts_pruning_and_gets_its_own_resolve(world, database):
    world = world(database)
    monitor = world.monitor
    fall_twice(monitor)
    key = monitor.alerts()[0].incident
    for _ in range(5):
        monitor.run(2 * DAY, BAD, segments={"c=NL": BAD})
        monitor.restart()
        world.deliver()
        world.prune()
        assert (list(world.pagers["pd"].open()), world.held("am")) == ([f"{key}-2"], [(key, "page")])
    monitor.run(2 * DAY, GOOD, segments={"c=NL": GOOD})
    world.deliver()
    assert world.pagers["pd"].pages() == [key, f"{key}-2"]
    assert world.held("pd") == world.held("am") == []


def test_the_ticket_that_outlasts_a_page_is_not_sent_to_a_channel_for_pages(world):
    world = world()
    monitor = world.monitor
    for seconds, whole in ((3 * DAY, GOOD), (30 * MINUTE, BAD), (2 * HOUR, None), (7 * HOUR, None)):
        monitor.run(seconds, whole or [20 * n for n in GOOD], segments={"c=NL": whole or BAD})
        world.deliver()
    assert (world.held("pd"), world.held("pages")) == ([(monitor.alerts()[0].incident, "ticket")], [])


def play_a_turn(world, levels, random):
    monitor = world.monitor
    for _ in range(random.randint(1, 2)):
        levels[random.choice(list(levels))] = random.choice(
            [GOOD, GOOD, GOOD, WORSE, BAD, COLLAPSED, MIXED, None]
        )
    action, open_alerts = random.random(), monitor.alerts(open_only=True)
    if action < 0.15 and open_alerts:
        monitor.act(actions.acknowledge, random.choice(open_alerts).id, "ann")
    elif action < 0.3:
        until = monitor.now + random.choice([HOUR, DAY])
        rule = random.choice([None, "drop", "undefined"])
        monitor.act(actions.silence, Silence(model=random.choice(["a", "*"]), rule=rule, until=until))
    elif action < 0.45:
        monitor.restart()
    elif action < 0.5:
        monitor.act(actions.relearn, random.choice("ab"))
    elif action < 0.85:
        world.status[random.choice(list(world.status))] = random.choice([200, 400, 401, 503, LOST_ANSWER])

    seconds = random.choice([20 * MINUTE, 20 * MINUTE, HOUR, 3 * HOUR, 7 * HOUR, 7 * HOUR, 8 * DAY])
    feed(monitor, levels, seconds)
    world.deliver()
    world.prune()


def feed(monitor, levels, seconds):
    for model in "ab":
        # The model can recover while its small segment does not.
        large, small = levels[model, "large"], levels[model, "small"] or GOOD
        if large:
            segments = {"size=large": 30 * np.array(large), "size=small": np.array(small)}
            monitor.pairs(monitor.steps(seconds), sum(segments.values()), model, segments)
    monitor.advance(seconds)


def check(world, levels):
    monitor = world.monitor
    for silence in monitor.act(silences):
        monitor.act(actions.end_silence, silence.id)
    feed(monitor, levels, 10 * MINUTE)
    world.drain()
    told = monitor.read(incidents.load)
    notified = sorted((key, incident.severity) for key, incident in told.items() if incident.severity)
    assert world.held("pd") == world.held("am") == notified
    assert world.held("pages") == [held for held in notified if held[1] == "page"]

    # The stored incidents are themselves checked against the alerts.
    open_alerts = monitor.alerts(open_only=True)
    paging = {alert.incident for alert in open_alerts if alert.severity == "page"}
    resting = {key for key, incident in told.items() if incident.quiet_until > monitor.now} - paging
    assert {key for key, severity in notified if severity == "page"} == paging
    assert {key for key, _ in notified} == {alert.incident for alert in open_alerts} - resting
    assert world.pagers["am"].expired(world.now) == []

    for name, field, value in (("small", "segment", "size=small"), ("drops", "rule", "drop")):
        own = {alert.incident for alert in open_alerts if getattr(alert, field) == value}
        waiting = {key for key in own if told[key].parts[name].quiet_until > monitor.now}
        held = [key for key, _ in world.held(name)]
        assert len(held) == len(set(held)) and own - waiting <= set(held) <= own
        for row in monitor.notifications(name):
            assert {each[field] for each in (row.alert, *row.alert["members"], *row.earlier)} == {value}


@pytest.mark.parametrize(
    "seed", [*range(3), *(pytest.param(n, marks=pytest.mark.slow) for n in range(3, 12))]
)
def test_the_services_hold_the_open_notified_incidents(world, seed):
    world, random = world(step="10m", models={"b": {"floor": 0.5}}), Random(seed)
    levels = {(model, size): GOOD for model in "ab" for size in ("large", "small")}
    feed(world.monitor, levels, 8 * DAY)
    for turn in range(1, 49):
        play_a_turn(world, levels, random)
        if turn % 6 == 0:
            check(world, levels)
    assert len(world.pagers["pd"].pages()) >= 5
    assert all(world.pagers[name].pages() for name in FILTERS)

    # A model that learnt a poor baseline, or none, need not find itself recovered.
    for model in "ab":
        world.monitor.act(actions.retire, model)
    check(world, levels)
    assert not any(map(world.held, world.pagers))

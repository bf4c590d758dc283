"""One monitor with its topics, traffic and pager, on which a scenario inflicts its faults."""

import math
import random
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from datetime import UTC, datetime
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from benchmarks.faults import truth
from benchmarks.faults.promise import Promise
from benchmarks.faults.traffic import EPISODES, EVENTS_AN_ID, Traffic
from monitor.core.times import parse_duration
from monitor.store.database import Database
from tests.support.daemon import COMMAND, Daemon, Monitor
from tests.support.kafka import Kafka, eventually
from tests.support.receiver import Receiver

TIMEOUT = 150  # seconds, for anything that should happen
_TICKS = 40  # at the least
# They learn as they go, so no batch query can say when they should fire.
_OFF = dict.fromkeys(["drop", "class_mix", "undefined", "prediction_shift", "estimated_drop"], "off")


class Result(NamedTuple):
    events: int
    pages: int
    repeats: int  # notifications that came again under the same key, which a receiver drops
    note: str
    mistakes: list[str]


class Trial(ExitStack):
    def __init__(self, broker, database=None, seed=1, *, events, behind="5m", partitioned=False, **settings):
        super().__init__()
        self.folder = Path(self.enter_context(TemporaryDirectory(prefix="mcc-monitor-faults-")))
        self.kafka, self.pager = self.enter_context(Kafka(broker)), self.enter_context(Receiver())
        self.topics = [self.kafka.topic(partitions) for partitions in ((6, 6) if partitioned else (3, 4))]
        self.traffic = Traffic(broker.address, self.topics, seed, keyed=partitioned)
        self.chance = random.Random(seed)
        self.workers, self.outages, self.gaps, self.mistakes = [], 0, 0, []
        self._events, self._numbers = events, count()
        self.monitor = Monitor(
            self.folder,
            database=database or f"sqlite:///{self.folder}/data/monitor.db",
            cache_dir=str(self.folder / "data" / "cache"),
            kafka=self.kafka.options,
            sources=[{"topic": topic} for topic in self.topics],
            step="1s",
            windows=["1h"],
            partitioned=partitioned,
            models={"*": {**_OFF, "floor": truth.FLOOR, "behind": {"after": behind}}},
            channels={"oncall": {"type": "webhook", "url": self.pager.url}},
            **settings,
        )
        self.promise = self.enter_context(
            Promise(
                self.monitor, broker.address, self.mistakes, parse_duration(behind), self.alive, self.is_paged
            )
        )

    def also_read(self, topic):
        """Adds a source for the workers that start from now on, and returns its name."""
        self.monitor.configure(sources=[*self.monitor.settings["sources"], {"topic": topic}])
        return topic

    def start(self, command=COMMAND):
        log = self.folder / f"worker-{next(self._numbers)}.log"
        worker = Daemon([*command, "run", "-c", str(self.monitor.path)], log)
        self.callback(worker.wait)
        self.callback(worker.kill)
        self.workers.append(worker)
        return worker

    def alive(self):
        return [worker for worker in self.workers if worker.poll() is None]

    def suffer(self, faults):
        """Inflicts the faults in turn, each while its part of the traffic flows."""
        ticks = math.ceil(_TICKS / len(faults))
        ids = int(self._events / EVENTS_AN_ID / ticks / len(faults)) + 1
        with ThreadPoolExecutor(1) as sender:
            for number, fault in enumerate(faults):
                steps = [(number * ticks + tick) / (ticks * len(faults)) for tick in range(ticks)]
                flowing = sender.submit(self._flow, ids, steps)
                fault()
                flowing.result()
        self.traffic.finish()

    def _flow(self, ids, steps):
        for progress in steps:
            # An alert that came and went unseen is rightly never sent, so an episode lasts until it pages.
            for model, (_, end) in EPISODES.items():
                if progress >= end:
                    self.wait(lambda model=model: any(body["model"] == model for body in self.pager.bodies))
            self.traffic.tick(ids, progress)
            time.sleep(0.25)

    def wait(self, condition):
        try:
            return eventually(lambda: condition() or time.sleep(0.1), TIMEOUT)
        except AssertionError:
            logs = "\n".join(worker.log for worker in self.workers[-4:])
            raise AssertionError(f"It never happened. The last workers said:\n{logs}") from None

    def sql(self, query):
        with closing(Database(self.monitor.settings["database"])) as database, database.read() as db:
            return [tuple(row) for row in db.exec_driver_sql(query)]

    def catch_up(self):
        """Returns the seconds until the counts were complete to now, and evaluated."""
        since = time.time()
        self.wait(lambda: self.monitor.status())
        self.wait(
            lambda: any(at and at >= since for (at,) in self.sql("SELECT evaluated_to FROM evaluation"))
        )
        return time.time() - since

    def behind(self, state):
        return {
            body["incident"]
            for body in self.pager.bodies
            if (body["rule"], body["state"]) == ("behind", state)
        }

    def is_paged(self):
        return bool(self.behind("firing") - self.behind("resolved"))

    def expect(self, holds, mistake):
        if not holds:
            self.mistakes.append(mistake)

    def judge(self, note=""):
        self.catch_up()
        self.wait(lambda: not self.sql("SELECT 1 FROM outbox WHERE state = 'waiting'"))
        self.expect(self.promise.end(), "the second promise was never checked")
        for worker in self.alive():
            self.expect(worker.stop() == 0, f"a worker did not stop cleanly: {worker.log}")
        for worker in self.workers:
            crashed = worker.returncode > 0 or "Traceback" in worker.log or " ERROR " in worker.log
            self.expect(not crashed, f"a worker failed: {worker.log}")
        report, pairs = self.monitor.status(), truth.pairs(self.traffic)
        self._judge_counts(report["events"], truth.counts(pairs))
        expected = truth.episodes(pairs)
        self.expect(len(expected) == len(EPISODES), f"the traffic should hold two episodes, not {expected}")
        pages = self._judge_alerts(report["alerts"], expected + [(None, "resolved")] * self.outages)
        keys = [request.headers["webhook-id"] for request in self.pager.accepted]
        return Result(self.traffic.sent, pages, len(keys) - len(set(keys)), note, self.mistakes)

    def _judge_counts(self, counters, expected):
        rows = self.sql("SELECT clock, hour, model, value, actual, predicted, n FROM mcc_counts")
        stored = Counter({(clock, _epoch(hour), *cell): n for clock, hour, *cell, n in rows})
        lost, extra = (expected - stored).total(), (stored - expected).total()
        self.expect(stored == expected, f"{lost} counts are lost, and {extra} are too many")
        read = counters["read"], counters["rejected"], counters["unmatched_outcomes"]
        self.expect(read == (self.traffic.sent, {}, 0), f"{self.traffic.sent} were sent, but {counters}")

    def _judge_alerts(self, alerts, expected):
        gaps = [alert for alert in alerts if alert["rule"] == "gap"]
        self.expect(len(gaps) == self.gaps, f"{self.gaps} `gap` alerts were due, not {gaps}")
        stored = Counter((alert["model"], alert["state"]) for alert in alerts if alert not in gaps)
        self.expect(stored == Counter(expected), f"the alerts are {stored}, not {expected}")
        incidents = {}
        for body in {request.headers["webhook-id"]: request.json for request in self.pager.accepted}.values():
            if body["rule"] != "gap":
                incidents.setdefault((body["model"], body["incident"]), []).append(body["state"])
        heard = Counter((model, *states) for (model, _), states in incidents.items())
        due = Counter((model, "firing", state) for model, state in expected)
        self.expect(heard == due, f"the pager heard {heard}, not {due}")
        return len(incidents)


def _epoch(hour):
    moment = datetime.fromisoformat(hour).replace(tzinfo=UTC) if isinstance(hour, str) else hour
    return int(moment.timestamp())

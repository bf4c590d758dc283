"""What the rows of a run share: a broker, a scratch folder, and the size of the work."""

import shutil
from contextlib import ExitStack
from functools import cached_property
from itertools import count
from pathlib import Path
from statistics import median_high
from tempfile import TemporaryDirectory

from benchmarks.process import timed
from benchmarks.workload import PARTITIONS, Workload, produce
from monitor.demo.broker import Broker
from tests.support.daemon import COMMAND, Monitor
from tests.support.kafka import Kafka
from tests.support.rig import four


class Bench(ExitStack):
    def __init__(self, pairs, repeats):
        super().__init__()
        self.pairs, self.repeats = pairs, repeats
        self._folder = Path(self.enter_context(TemporaryDirectory(prefix="mcc-monitor-bench-")))
        self._numbers = count()

    @cached_property
    def kafka(self):
        return self.enter_context(Kafka(self.enter_context(Broker())))

    @cached_property
    def plain(self):
        """The headline workload, on the topics that the peers read, and its sources."""
        work = Workload(self.pairs)
        return work, [
            self.source(work.predictions(), "predictions"),
            self.source(work.outcomes(), "outcomes"),
        ]

    def folder(self):
        folder = self._folder / str(next(self._numbers))
        folder.mkdir()
        return folder

    def source(self, records, name=None, **producer):
        topic = self.kafka.topic(PARTITIONS, name)
        produce(self.kafka.address, topic, records, **producer)
        return {"topic": topic}

    def monitor(self, **settings):
        folder = self.folder()
        return Monitor(
            folder, **{"kafka": self.kafka.options, "cache_dir": str(folder / "cache"), **settings}
        )

    def catch_up(self, monitor, expected):
        """Times a whole process, and checks the pairs and true positives that it has stored."""
        run = timed([*COMMAND, "run", "--until-caught-up", "-c", monitor.path])
        counted = [four(model["total"]) for model in monitor.status()["models"]]
        if (totals := (sum(map(sum, counted)), sum(tp for tp, *_ in counted))) != expected:
            raise AssertionError(f"The monitor counted {totals}, not {expected}")
        return run

    def backlog(self, work, sources, **settings):
        """One run, into a new database."""
        monitor = self.monitor(sources=sources, **settings)
        run = self.catch_up(monitor, work.totals)
        shutil.rmtree(monitor.folder)
        return run

    def headline(self):
        return self.backlog(*self.plain)

    def medians(self, *trials):
        """The median run of each. They take turns, so that a slow spell of the machine falls on all."""
        rounds = [[trial() for trial in trials] for _ in range(self.repeats)]
        return [median_high(runs) for runs in zip(*rounds, strict=True)]

    def seconds(self, *arguments):
        """Of a command, from start to exit."""
        (run,) = self.medians(lambda: timed([*COMMAND, *arguments]))
        return run.seconds

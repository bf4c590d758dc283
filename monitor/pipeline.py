"""The stages from a batch of events to queued notifications, for the daemon, a replay and the tests.

| Stage        | Commits together                                  | A crash after it costs            |
|--------------|---------------------------------------------------|-----------------------------------|
| 1. Intake    | The batch's rows, deltas and positions            | Nothing: the deltas wait          |
| 2. Apply     | The counts, and the removal of those deltas       | Nothing: new pairs wait           |
| 3. Evaluate  | Snapshots, rule states, alerts and notifications  | Nothing: they wait in the outbox  |

What a stage holds in memory runs ahead of the database. So after any failure it is thrown away, and the next
call starts again from what is stored. Work that the database cancels as too slow is done again at once, in
smaller statements.
"""

import gc
import logging
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from pathlib import Path
from typing import TypeVar

from monitor.config import Config
from monitor.core.errors import StatementTimeout
from monitor.core.events import Batch, Position
from monitor.core.freshness import is_step_due
from monitor.evaluate.evaluator import Evaluator
from monitor.evaluate.retention import apply_retention
from monitor.store import progress
from monitor.store.database import Database
from monitor.store.intake import Indexes, Intake, cache_folder
from monitor.store.leases import Lease
from monitor.store.progress import WHOLE

log = logging.getLogger(__name__)

S = TypeVar("S")
T = TypeVar("T")


class Pipeline:
    """Reads no clock, and touches the database only when it is first used.

    Stage 1 shares no memory with the later stages. So one thread may `count` while another calls `step`
    with no batch, which is how the daemon keeps evaluation from slowing a backlog.
    """

    def __init__(
        self,
        database: Database,
        config: Config,
        lease: Lease | None = None,
        *,
        cache_dir: Path | None = None,
        lasting: bool = True,
        replay: bool = False,
    ) -> None:
        """Every stage commits under the `lease`, until `assign_shards` or `lead` gives it another.

        For a database that will be thrown away, `lasting=False` spares the snapshots and the savepoints.
        The final step of a `replay` queues no notifications.
        """
        self._database, self._config = database, config
        self._lasting, self._replay = lasting, replay
        self._shard_leases: Mapping[int, Lease | None] = {WHOLE: lease}
        self._indexes = Indexes(config, cache_dir or cache_folder(config, database))
        self._intake: Intake | None = None
        self._leader_lease = lease
        self._evaluator: Evaluator | None = None
        self._has_failed = False

    def step(
        self,
        batch: Batch | None = None,
        *,
        now: int,
        until: float | None = None,
        final: bool = False,
        stopped: Callable[[], bool] = lambda: False,
    ) -> None:
        """Counts the batch, if there is one, and evaluates the steps that have ended by the watermark.

        `until` takes the watermark's place. The `final` step of a run also evaluates the step under way.
        A long evaluation ends early, between two transactions, once `stopped` returns true.
        """
        # 1. Intake.
        if batch is not None:
            self.count(batch, now)

        def evaluate(evaluator: Evaluator) -> None:
            # 2. Apply. The watermark is read with the deltas, so nothing before it is still unapplied.
            watermark = evaluator.apply_deltas(now)
            # 3. Evaluate.
            end = watermark if until is None else until
            if end is None:
                return
            if final:
                evaluator.finish(end, replay=self._replay)
            else:
                evaluator.advance(end, stopped)

        self._run(self._evaluating, evaluate)

    def count(self, batch: Batch, now: int) -> None:
        """Runs stage 1 alone. A later step applies the deltas, and does many as cheaply as one."""
        # Of several shards, some may have committed their part, so such a batch must be read again.
        is_whole = len(self._shard_leases) == 1
        self._run(self._counting, lambda intake: intake.count(batch, now), repeatable=is_whole)

    def positions(self) -> dict[str, Position]:
        """Returns the position in each source from which reading goes on."""
        return self._run(self._counting, lambda intake: intake.positions)

    def set_watermark(self, to: int) -> None:
        """Declares the counts complete to then, for files, which have no watermark of their own."""
        self._run(self._counting, lambda intake: intake.set_watermark(to))

    def assign_shards(self, leases: Mapping[int, Lease]) -> None:
        """Counts into these shards from now on, starting again from what is stored."""
        self._shard_leases, self._intake = dict(leases), None
        # A standby keeps the index of the whole, so that it can take over at once.
        is_idle = self._config.partitioned and not leases
        self._indexes.keep_only(() if is_idle else {WHOLE, *leases})

    def warm_up(self) -> None:
        """Brings a standby's join index up to what the leader has stored."""
        with self._database.read() as db:
            self._indexes.sync(db, [WHOLE])

    def lead(self, lease: Lease) -> None:
        """Applies and evaluates under this lease from now on."""
        if lease is not self._leader_lease:
            self._leader_lease, self._evaluator = lease, None

    def is_due(self, watermark: float | None) -> bool:
        """Returns whether a step has ended by then that is not evaluated yet. Any thread may ask."""
        evaluator = self._evaluator
        evaluated_to = evaluator.evaluated_to if evaluator else None
        return is_step_due(watermark, evaluated_to, self._config.step)

    def apply_deltas(self, now: int) -> int | None:
        """Runs stage 2 alone, so that queries see what was counted. Returns the watermark."""
        return self._run(self._evaluating, partial(Evaluator.apply_deltas, now=now))

    def save(self) -> None:
        """Leaves a savepoint that a rewind can return to."""
        self._run(self._evaluating, Evaluator.save)

    def apply_retention(self, now: int) -> None:
        self._run(
            lambda: self._database.write(self._leader_lease),
            lambda db: apply_retention(db, self._config, now),
        )

    def _run(
        self, stage: Callable[[], AbstractContextManager[S]], work: Callable[[S], T], repeatable: bool = True
    ) -> T:
        """Does the work of a stage, in ever smaller statements for as long as they time out."""

        def attempt() -> T:
            with stage() as given:
                return work(given)

        splitting = self._database.splitting
        while True:
            if self._has_failed:
                # An error's traceback is a cycle that holds the failed work's data, and the collector
                # goes by the number of objects, not by their size.
                self._has_failed = False
                gc.collect()
            try:
                result = attempt()
            except Exception as error:
                self._has_failed = True
                if not (isinstance(error, StatementTimeout) and splitting.timed_out() and repeatable):
                    raise
                said = "A statement timed out, so large ones are now split into %d"
                log.info(said, splitting.parts, extra={"action": "statements_split"})
            else:
                splitting.succeeded()
                return result

    @contextmanager
    def _counting(self) -> Iterator[Intake]:
        if not self._intake:
            self._intake = Intake(self._database, self._shard_leases, self._config, self._indexes)
        try:
            yield self._intake
        except BaseException:
            self._intake = None
            raise

    @contextmanager
    def _evaluating(self) -> Iterator[Evaluator]:
        if not self._evaluator or self._has_lost_commits(self._evaluator):
            self._evaluator = Evaluator(
                self._database, self._leader_lease, self._config, lasting=self._lasting
            )
        try:
            yield self._evaluator
        except BaseException:
            self._evaluator = None
            raise

    def _has_lost_commits(self, evaluator: Evaluator) -> bool:
        """Returns whether the database has gone back in time, as after a failover."""
        with self._database.read() as db:
            return progress.evaluated_to(db) != evaluator.evaluated_to

"""Partitioned counting with no broker, on a clock that the test moves."""

from contextlib import closing
from unittest.mock import patch

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from monitor.config.sources import Source
from monitor.core.errors import MonitorError, UsageError
from monitor.core.events import Batch, Position
from monitor.core.times import DAY, HOUR, MICROSECONDS, MINUTE
from monitor.decode import Decoder
from monitor.decode.records import Records
from monitor.join import index
from monitor.pipeline import Pipeline
from monitor.rewind import rewind
from monitor.sources.kafka.group import share_out
from monitor.store import leases, progress, sharding
from monitor.store.leases import LeaseLost
from tests.support.judge import hourly_counts, sql_pairs, stored_counts, stories
from tests.support.rig import B_COUNTS, Rig, T, b_outcomes, b_predictions, base_set, encoded


def by_id(event):
    return sum(event["id"].encode()) % 3


class Workers:
    """Two workers share three shards or, while it is off, the rig's own pipeline reads them all."""

    def __init__(self, rig):
        self.rig, self.on = rig, False

    def switch(self):
        self.on = not self.on
        with self.rig.database.write() as db:
            sharding.split(db, 3, self.rig.now) if self.on else sharding.unite(db, self.rig.now)
        self.restart()

    def restart(self):
        rig = self.rig
        rig.restart()
        if not self.on:
            return
        with rig.database.write() as db:
            if not progress.numbered(db):
                sharding.split(db, 3, rig.now)
            held = sharding.shut_out(db, leases.this_worker())
        self.each = [Pipeline(rig.database, rig.config) for _ in range(2)]
        for pipeline, shards in zip(self.each, ([0, 2], [1]), strict=True):
            pipeline.assign_shards({shard: held[shard] for shard in shards})

    def send(self, events, partition=by_id, to=None):
        rig, pieces, positions = self.rig, [], {}
        counters = self.each if self.on else [rig.pipeline]
        known = {source: at for counter in counters for source, at in counter.positions().items()}
        for number in range(3):
            source, own = f"events/{number}", [encoded(e) for e in events if partition(e) == number]
            first = known.get(source, Position("", 0)).offset
            positions[source] = Position("memory", first + len(own))
            if own:
                records = Records.of(own, source=source, first=first, at=rig.now * MICROSECONDS)
                pieces.append(Decoder(Source(), rig.config).decode(records, rig.now))
        for counter in counters if to is None else [counters[to]]:
            counter.count(Batch(pieces, positions, watermark=rig.now), rig.now)
        rig.pipeline.step(now=rig.now, until=rig.now, final=True)

    def wait(self, seconds, to=None):
        self.rig.now += seconds
        self.send([], to=to)
        self.rig.pipeline.apply_retention(self.rig.now)

    def wait_without_leaps(self, seconds, to=None):
        pause = self.rig.config.horizon // 10
        for now in range(self.rig.now, self.rig.now + seconds, pause):
            for counter in self.each if to is None else [self.each[to]]:
                counter.count(Batch([], {}, watermark=now), now)
        self.wait(seconds, to)

    def rewind(self, to):
        done = rewind(self.rig.database, self.rig.config, to, self.rig.now, lambda *_: True)
        self.restart()
        return done


@pytest.mark.slow
@settings(max_examples=20)
@given(stories(), st.data(), st.sampled_from([4, 50_000]))
def test_switching_and_rewinding_leave_the_counts_of_a_plain_query(tmp_path_factory, story, data, large):
    rig = Rig(f"sqlite:///{tmp_path_factory.mktemp('story')}/monitor.db", now=T, horizon="21d")
    workers, sent = Workers(rig), []
    with closing(rig.database), patch.object(index, "LARGE", large):
        for events, pause, between in story:
            if data.draw(st.booleans()):
                workers.switch()
            elif between != "nothing":
                workers.restart()
            rig.now += MINUTE
            workers.send(events)
            if data.draw(st.booleans()):
                assert workers.rewind(rig.now).events == len(events)
                assert stored_counts(rig) == hourly_counts(sql_pairs(sent))
                workers.send(events)
            sent += events
            rig.now += pause + MINUTE
        assert stored_counts(rig) == hourly_counts(sql_pairs(sent))
        assert rig.status()["events"]["read"] == len(sent)


def test_the_common_past_is_kept_until_every_shard_has_forgotten_it(any_rig):
    any_rig.restart(horizon="1d")
    workers = Workers(any_rig)
    workers.send(b_predictions())
    workers.switch()
    workers.wait(3 * HOUR)
    workers.send(b_outcomes())
    assert any_rig.counts() == B_COUNTS

    workers.wait_without_leaps(2 * DAY, to=0)
    assert any_rig.sql("SELECT shard FROM runs ORDER BY shard") == [(progress.WHOLE,), (1,)]
    workers.restart()
    workers.send(base_set())
    assert any_rig.counts() == B_COUNTS
    workers.wait_without_leaps(2 * DAY)
    workers.switch()
    workers.send(base_set())
    assert (any_rig.counts(), any_rig.sql("SELECT shard FROM runs")) == (B_COUNTS, [])


def test_time_waits_for_a_shard_that_nobody_reads(rig):
    workers = Workers(rig)
    workers.switch()
    workers.wait(HOUR, to=0)
    assert rig.pipeline.apply_deltas(rig.now) is None
    workers.wait(0, to=1)
    workers.wait(HOUR, to=0)
    assert rig.pipeline.apply_deltas(rig.now) == rig.now - HOUR


def test_ids_that_stray_stop_it_and_the_way_out_counts_them_all(any_rig):
    workers = Workers(any_rig)
    workers.send(base_set("old"))
    workers.switch()
    any_rig.now += MINUTE
    workers.send(b_predictions())
    for _ in range(2):
        with pytest.raises(UsageError, match="not co-partitioned"):
            workers.send(b_outcomes(), partition=lambda _: 1)
        workers.restart()
    with pytest.raises(UsageError, match="rewind --to 2026-01-15T12:30:59Z"):
        workers.switch()
    workers.on = True
    assert workers.rewind(0).events == 10
    workers.switch()
    workers.send(base_set(), partition=lambda _: 1)
    assert any_rig.counts() == [2 * n for n in B_COUNTS]


def test_neither_kind_of_reader_can_write_after_a_switch(any_rig):
    workers = Workers(any_rig)
    workers.switch()
    with pytest.raises(MonitorError, match="is partitioned"):
        any_rig.send(base_set())
    former = workers.each[0]
    former.positions()
    workers.switch()
    with pytest.raises(LeaseLost):
        former.count(Batch([], {}), any_rig.now)


@given(st.integers(1, 40), st.lists(st.sets(st.integers(0, 45)), min_size=1, max_size=8))
def test_shards_are_shared_evenly_and_move_only_to_a_newcomer(count, claims):
    shares = share_out(count, dict(enumerate(claims)))
    assert sorted(shard for share in shares.values() for shard in share) == list(range(count))
    assert max(map(len, shares.values())) - min(map(len, shares.values())) <= 1
    later = share_out(count, shares | {99: []})
    assert all(set(later[member]) <= set(shares[member]) for member in shares)

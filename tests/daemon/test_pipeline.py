"""One step of the pipeline: how far it goes, and under which lease."""

import pytest

from monitor.core.events import Batch
from monitor.core.times import HOUR, MINUTE
from monitor.pipeline import Pipeline
from monitor.store import leases, progress
from monitor.store.leases import LEADER, LeaseLost
from tests.support.rig import B_COUNTS, base_set


def evaluated_to(rig):
    with rig.database.read() as db:
        return progress.evaluated_to(db)


def take_lease(rig):
    with rig.database.write() as db:
        return leases.take(db, leases.look(db, LEADER), "worker")


def test_a_step_goes_no_further_than_the_watermark_or_a_given_time(rig):
    rig.send(base_set()).pipeline.step(now=rig.now)
    assert (evaluated_to(rig), rig.sql("SELECT count(*) FROM deltas")) == (None, [(0,)])
    rig.pipeline.step(Batch([], {}, watermark=rig.now + 30), now=rig.now + HOUR)
    assert evaluated_to(rig) == rig.now
    rig.pipeline.step(now=rig.now, until=rig.now + 90)
    assert evaluated_to(rig) == rig.now + MINUTE


def test_the_final_step_takes_in_the_step_under_way(rig):
    rig.send(base_set()).pipeline.step(Batch([], {}, watermark=rig.now + 30), now=rig.now, final=True)
    assert evaluated_to(rig) == rig.now + MINUTE


def test_no_stage_commits_under_a_lost_lease(rig):
    pipeline = Pipeline(rig.database, rig.config, take_lease(rig))
    rig.send(base_set())
    successor = take_lease(rig)
    for batch in (Batch([], {}, watermark=rig.now), None):
        with pytest.raises(LeaseLost):
            pipeline.step(batch, now=rig.now)
    pipeline.lead(successor)
    pipeline.assign_shards({progress.WHOLE: successor})
    pipeline.step(Batch([], {}, watermark=rig.now), now=rig.now)
    assert (evaluated_to(rig), rig.counts()) == (rig.now, B_COUNTS)


def test_steps_that_the_database_has_lost_are_evaluated_again(rig):
    rig.send(base_set()).advance()
    with rig.database.write() as db:
        progress.save_evaluated_to(db, rig.now - MINUTE)
    rig.pipeline.step(now=rig.now)
    assert evaluated_to(rig) == rig.now

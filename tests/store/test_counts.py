"""The reader of counts."""

from contextlib import closing

import numpy as np
import pytest
from sqlalchemy import event

from monitor.core.catalog import Catalog
from monitor.core.counts import Cells, Clock, Resolution
from monitor.core.profile import ModelSettings, Profiles
from monitor.core.times import DAY, HOUR, MINUTE
from monitor.store import chunks, counts
from monitor.store.counts import CountReader
from monitor.store.database import Database
from tests.support.rig import T, b_predictions, outcome, pairs
from tests.support.web import viewing

SERIES = 100
HELD_FROM = T - 2 * DAY


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    """One pair of each series every ten minutes, for the three days before T."""
    at, series = (axis.ravel() for axis in np.mgrid[T - 3 * DAY : T : 10 * MINUTE, :SERIES])
    ones = np.ones_like(at)
    with closing(Database(f"sqlite:///{tmp_path_factory.mktemp('counts')}/db")) as database:
        database.prepare()
        with database.write() as db:
            counts.add(db, Clock.LABEL, Cells(at, series, ones, ones, ones), T)
        yield database


def reader(db):
    return CountReader(db, Profiles(lambda _: ModelSettings(), Catalog()), T)


@pytest.mark.parametrize(
    ("origin", "start", "end", "resolution", "buckets"),
    [
        (T - DAY, 40, 140, Resolution.WIDEST, {40: 1, 50: 1, 60: 6, 120: 1, 130: 1}),
        (T - DAY, 20, 40, Resolution.WIDEST, {20: 1, 30: 1}),
        (T - DAY, 50, 130, Resolution.STEP, dict.fromkeys(range(50, 130, 10), 1)),
        (T - DAY, 40, 140, Resolution.HOUR, {60: 6, 120: 6}),
        (HELD_FROM, -20, 80, Resolution.WIDEST, {-60: 6, 0: 6, 60: 1, 70: 1}),
        (HELD_FROM, -20, 20, Resolution.STEP, {-60: 6, 0: 1, 10: 1}),
        (HELD_FROM, -100, -80, Resolution.STEP, {-120: 6}),
        (HELD_FROM, -100, -100, Resolution.WIDEST, {}),
    ],
)
def test_hours_are_stitched_to_the_steps_that_are_still_held(stored, origin, start, end, resolution, buckets):
    with stored.read() as db:
        span = origin + start * MINUTE, origin + end * MINUTE
        found = reader(db).pairs([7], *span, Clock.LABEL, resolution).summed()
    assert dict(zip(((found.at - origin) // MINUTE).tolist(), found.n.tolist(), strict=True)) == buckets


def test_a_storm_of_questions_fetches_each_chunk_once(stored):
    with stored.read() as db:
        statements, storm = [], reader(db)
        event.listen(db, "before_cursor_execute", lambda *call: statements.append(call[2]))
        for series in range(SERIES):
            found = storm.pairs([series], T - 90 * MINUTE, T - 10 * MINUTE, Clock.LABEL)
            assert (set(found.series.tolist()), found.n.sum()) == ({series}, 8)
    assert sum("chunks.counts" in statement for statement in statements) == 1


def test_chunks_beyond_the_caches_size_are_read_again(stored, monkeypatch):
    monkeypatch.setattr(chunks, "_MOST_CACHED_ROWS", 10)
    with stored.read() as db:
        small = reader(db)
        assert [small.pairs([1], T - HOUR // 2, T, Clock.LABEL).n.sum() for _ in range(3)] == [3] * 3


def test_each_model_is_read_on_its_own_clock_and_with_its_own_default(rig):
    rig.restart(models={"m": {"settle": "1d", "default_outcome": 0}})
    rig.send([*b_predictions(), outcome("b1", 1), *b_predictions("x", model="plain")])
    rig.send(pairs([1, 0, 0, 1], model="plain")).advance(T + 2 * DAY)
    with viewing(rig) as view:
        both = [view.series("m"), view.series("plain")]
        own_clock = view.counts.pairs(both, resolution=Resolution.HOUR)
        by_prediction = view.counts.pairs(both, clock=Clock.PREDICTION)
        assert [set(own_clock.of([series]).at.tolist()) for series in both] == [{T + DAY}, {T}]
        assert [by_prediction.of([series]).n.sum() for series in both] == [10, 2]
        assert view.counts.pairs_and_unlabelled(both).n.sum() == 22

"""History is stored tightly and without loss, and for no longer than is asked."""

from collections import Counter

import numpy as np
import pytest

from monitor.config import Config
from monitor.core.counts import EVER, Cells, Clock, Scores
from monitor.core.times import DAY, HOUR, MINUTE, YEAR, floor
from monitor.store import chunks, hours, requests, scores
from tests.support.judge import stored_counts
from tests.support.rig import B_COUNTS, T, b_predictions, outcome, pairs


def rows(table):
    return Counter(zip(*(column.tolist() for column in table.columns()), strict=True))


def test_hours_come_back_as_they_were_added(any_rig):
    random = np.random.default_rng(1)
    at, series, actual, predicted = random.integers([[40], [3], [2], [2]], size=(4, 300))
    added = Cells(T + at * HOUR, series, actual, predicted, random.integers(1, 2**40, 300))
    with any_rig.database.write() as db:
        hours.add(db, Clock.LABEL, added)
        hours.add(db, Clock.LABEL, added[100:].replace(n=-added.n[100:]))
        hours.remove_since(db, Clock.LABEL, T + 33 * HOUR)
        left = added[:100].summed().between(0, T + 33 * HOUR).of([0, 2])
        for start, end in np.sort(random.integers(T - HOUR, T + 36 * HOUR, (30, 2))).tolist():
            assert rows(hours.read(db, Clock.LABEL, [0, 2], start, end)) == rows(left.between(start, end))
            own = left.of([2]).between(start, EVER).at
            assert hours.extent(db, Clock.LABEL, 2, start) == ((own[0], own[-1] + HOUR) if len(own) else None)
        hours.add(db, Clock.LABEL, (held := hours.read(db, Clock.LABEL, [0, 1, 2])).replace(n=-held.n))
    assert any_rig.sql("SELECT count(*) FROM counts") == [(0,)]


def test_scores_of_any_size_come_back_as_they_were_filed(any_rig):
    random = np.random.default_rng(2)
    hour, actual, bins = random.integers([[12], [1000], [1500]], size=(3, 500))
    n = random.integers(-2, 30, 500) * (hour != 3) + 2 ** (3 * hour)
    added = Scores(T + hour * HOUR, 0 * hour, 0 * hour, actual, bins, n, n * bins).summed()
    with any_rig.database.write() as db:
        chunks.UNFILED_SCORES.add(db, added)
        scores.file(db)
        assert rows(scores.filed_periods(db, Clock.LABEL, 0, T + HOUR * np.arange(13))) == rows(added)
        assert rows(scores.filed_totals(db, Clock.LABEL, np.array([0]))) == rows(added.total())


@pytest.mark.parametrize("ends", ["retire", "retire_after", "idle"])
def test_the_empty_windows_of_a_model_that_is_out_of_use_get_no_snapshots(rig, ends):
    rig.restart(windows=["1h"], models={"m": {"retire_after": "30m"}} if ends == "retire_after" else {})
    rig.send(pairs(B_COUNTS) + pairs(B_COUNTS, model="quiet")).advance(T + 59 * MINUTE)
    if ends == "retire":
        with rig.database.write() as db:
            requests.retire(db, "m", rig.now)
    rig.advance(T + HOUR).advance(T + 61 * MINUTE).advance(T + (8 * DAY if ends == "idle" else 2 * HOUR))
    assert rig.sql("SELECT n FROM mcc_history WHERE model = 'm' ORDER BY time DESC LIMIT 1") == [(0,)]
    before = Counter(rig.sql("SELECT model FROM mcc_history"))
    rig.advance(rig.now + MINUTE).advance(rig.now + MINUTE)
    taken = Counter(rig.sql("SELECT model FROM mcc_history")) - before
    assert taken == ({} if ends == "idle" else {("quiet",): 2})


@pytest.mark.slow
def test_retention_removes_old_history_and_keeps_the_totals(any_rig):
    rig = any_rig
    rig.restart(retention="30d")
    rig.send(b_predictions(score=0.5))
    for day in (0, 15, 29, 40):
        rig.advance(T + day * DAY + HOUR).send(pairs(B_COUNTS, rig.now, score=0.5)).advance(rig.now + HOUR)
        rig.send(b_predictions(score=0.5)).pipeline.apply_retention(rig.now)
    rig.send([outcome("b1", 1, rig.now)]).advance(rig.now + HOUR).pipeline.apply_retention(rig.now)
    days = {(hour - floor(T, DAY)) // DAY for hour, *_ in stored_counts(rig)}
    assert (days, rig.counts()) == ({15, 29, 40}, [17, 4, 8, 12])
    for table in ("snapshots", f"scores WHERE width < {EVER}"):
        assert T + 9 * DAY < rig.sql(f"SELECT min(at) FROM {table}")[0][0] < T + 16 * DAY

    kept = stored_counts(rig)
    rig.advance(T + YEAR).pipeline.apply_retention(rig.now)
    assert stored_counts(rig) == kept, "a clock that leaps takes no history"


@pytest.mark.parametrize(
    "longer",
    [{"horizon": "91d"}, {"windows": ["91d"]}, {"models": {"a*": {"settle": "91d"}}}],
    ids=str,
)
def test_retention_must_cover_what_the_monitor_reads(longer):
    with pytest.raises(ValueError, match="at least 91d"):
        Config.model_validate({"retention": "90d", **longer})

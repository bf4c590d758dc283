"""What the horizon must not lose, or let count twice."""

import os
from dataclasses import replace
from itertools import count

import pytest

from monitor.core.times import DAY, HOUR, YEAR
from monitor.rewind import rewind
from monitor.sources.files import FileSource
from tests.support.rig import B_COUNTS, T, b_outcomes, b_predictions, four, pairs


def test_a_clock_that_leaps_forgets_no_waiting_prediction(any_rig):
    rig = any_rig
    rig.send(b_predictions()).advance().advance(T + YEAR).restart()
    rig.advance(rig.now + HOUR).send(pairs([1, 0, 0, 0], T + HOUR, "other")).advance(rig.now + HOUR)
    assert (rig.send(b_outcomes()).counts(), rig.rejected()) == (B_COUNTS, {})


@pytest.mark.parametrize(
    ("days", "sends"), [([11], "recent"), (range(50, 62), None), (range(2, 26, 2), "old")], ids=str
)
def test_ids_are_forgotten_once_anything_bears_the_clock_out(rig, days, sends):
    rig.restart(horizon="10d")
    rig.send(b_predictions()).advance()
    for day in days:
        rig.advance(T + day * DAY)
        if sends:
            rig.send(pairs([1, 0, 0, 0], rig.now if sends == "recent" else T + HOUR + day, "other")).advance()
    assert rig.send(b_outcomes(ts=T)).rejected() == {"too_late": 10}


@pytest.fixture
def export(any_rig, tmp_path):
    """Saves rows with no times on some day, and has the monitor read them."""
    rig, path = any_rig, tmp_path / "export.csv"
    rig.restart(horizon="10d", sources=[{"file": str(path)}])

    def export(day, *rows):
        rig.advance(T + day * DAY).send(pairs([1, 0, 0, 0], rig.now, "other")).advance().restart()
        path.write_text("\n".join(["id,model,prediction,actual", *rows, ""]))
        os.utime(path, (rig.now, rig.now))
        # The files' own clock must pass the real time at which this one changed.
        source = FileSource(rig.config, rig.pipeline.positions(), count(path.stat().st_ctime, 40).__next__)
        for _ in range(3):
            batch = source.read()
            rig.pipeline.count(replace(batch, watermark=None), rig.now)
        return rig.counts()

    return export


def test_a_cumulative_export_with_no_times_counts_each_row_once(export, any_rig):
    assert export(1, "a,m,1,1", "b,m,0,0") == [1, 0, 0, 1]
    assert export(20, "c,m,1,0", "b,m,0,0", "a,m,1,1") == [1, 0, 1, 1]
    assert export(40, "d,m,0,1", "c,m,1,0", "b,m,0,0", "a,m,1,1") == [1, 1, 1, 1]
    assert any_rig.rejected() == {"too_late": 5}


@pytest.mark.slow
def test_an_export_may_return_to_an_earlier_label(export):
    for day, label in enumerate([1, 0, 0, 1]):
        assert export(1 + 7 * day, f"a,m,1,{label}", f"{day},other,1,1") == [label, 0, 1 - label, 0]


def test_a_rewind_undoes_a_leap_once_the_clock_is_right(rig):
    rig.send(b_predictions()).advance(T + HOUR).send(b_outcomes()).advance(T + 2 * HOUR).advance(T + YEAR)
    rig.now = T + 3 * HOUR
    rewind(rig.database, rig.config, T + HOUR, rig.now, lambda *_: True)
    rig.restart()
    assert four(rig.send(b_outcomes()).advance().model()["windows"]["24h"]) == B_COUNTS

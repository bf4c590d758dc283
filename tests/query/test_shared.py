"""The decisions that queries share with the rules and the daemon."""

import numpy as np
import pytest

from monitor.core import matrix_limits
from monitor.core.counts import Cells
from monitor.core.freshness import STALE_AFTER, delay, is_step_due
from monitor.core.times import DAY, HOUR, MINUTE, YEAR
from monitor.query.periods import choose_width
from monitor.stats.releases import release_between, releases_over_time
from tests.support.rig import T


def counted(*rows):
    """Makes cells from (at, series, n)."""
    return Cells(*np.array([(at, series, 1, 1, n) for at, series, n in rows], np.int64).reshape(-1, 5).T)


@pytest.mark.parametrize(
    ("watermark", "evaluated_to", "due", "behind"),
    [
        (T + 1800, T, False, False),
        (T + 1700, T, False, True),
        (T + 1800, T - HOUR, True, True),
        (None, None, False, True),
    ],
)
def test_the_monitor_is_behind_if_counts_or_a_due_step_wait(watermark, evaluated_to, due, behind):
    assert is_step_due(watermark, evaluated_to, HOUR) == due
    assert (delay(T + 1800, watermark, evaluated_to, HOUR) > STALE_AFTER) == behind


def test_a_period_widens_until_it_holds_enough_pairs_or_few_are_left():
    sparse = counted(*((at, 0, 20) for at in range(T, T + DAY, MINUTE)))
    assert choose_width(T, T + DAY, most=200) == "15m"
    assert choose_width(T, T + DAY, most=200, resolution=20 * MINUTE) == "1h"
    assert choose_width(T, T + DAY, most=200, pairs=sparse) == "30m"
    assert choose_width(T, T + DAY, most=200, pairs=sparse, fewest=50) == "15m"
    assert choose_width(T, T + 100 * YEAR, most=8) == "year"


def test_a_release_is_found_alike_in_two_periods_and_in_many():
    before, since = counted((T, 4, 100), (T, 9, 100)), counted((T + 60, 4, 10), (T + 60, 7, 90))
    assert release_between([7, 4], before, since) == (7, T + 60, 4)
    assert release_between([7, 4], before, before) is None
    edges = T + MINUTE * np.arange(3)
    assert releases_over_time([7, 4, 5], Cells.concat([before, since]), edges) == [(7, T + 60, None)]


@pytest.mark.parametrize(
    ("classes", "stored", "sent"), [(50, [[1]], [[1]]), (51, [[1]], None), (101, [], None)]
)
def test_a_large_matrix_loses_its_cells_and_keeps_its_figures(classes, stored, sent):
    measure = {"labels": ["x"] * classes, "matrix": [[1]], "per_class": {}, "mcc": 0.5}
    found = matrix_limits.for_storing(measure), matrix_limits.for_sending(measure)
    assert [(each["matrix"], each["mcc"]) for each in found] == [(stored, 0.5), (sent, 0.5)]

import re
from itertools import pairwise
from zoneinfo import ZoneInfo

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import matthews_corrcoef

from monitor.core.figures import percent
from monitor.core.times import DAY, HOUR, MINUTE, YEAR
from monitor.query.overview import sparklines
from monitor.query.periods import UTC
from monitor.query.timeseries import Point
from monitor.query.track import Track
from monitor.query.trend import Trend
from monitor.web.pages.charts.axes import Scale, time_ticks
from monitor.web.pages.charts.timeline import Timeline
from tests.support.pages import POORLY, run, shop
from tests.support.rig import Rig, T, pairs, prediction
from tests.support.web import viewing


def strokes(path):
    return [
        [tuple(map(float, place.split(","))) for place in part.split()]
        for part in re.findall("M([^MZ]*)", path)
    ]


@given(st.lists(st.floats(-1, 1) | st.sampled_from(["no_data", "one_class"]), min_size=1, max_size=40))
def test_a_line_never_enters_a_period_without_an_mcc(figures):
    points = [
        Point(i, i + 1, 50 * (each != "no_data"), None, undefined=each)
        if isinstance(each, str)
        else Point(i, i + 1, 50, each, max(each - 0.1, -1), min(each + 0.1, 1))
        for i, each in enumerate(figures)
    ]
    chart = Timeline(points, 0, len(points))
    for point in points:
        middle = chart.x(point.start + 0.5)
        for path in (chart.line, chart.band):
            crossed = any(min(stroke)[0] <= middle <= max(stroke)[0] for stroke in strokes(path))
            assert crossed == (point.mcc is not None)
        hatched = any(box.left <= middle <= box.left + box.width for box, _ in chart.undefined)
        assert hatched == (point.undefined == "one_class")
        assert point.mcc is None or chart.y.last <= point.mcc <= chart.y.first
    assert all(
        float(tick.label.replace("−", "-"))
        == pytest.approx(chart.y.first + tick.place / 100 * (chart.y.last - chart.y.first), abs=1e-3)
        for tick in chart.y_ticks
    )


@given(st.integers(HOUR, 60 * YEAR), st.floats(1, np.log10(130 * YEAR)))
def test_any_span_has_a_few_ticks(start, digits):
    assert 2 <= len(time_ticks(Scale(start, start + int(10**digits)), UTC)) <= 8


@pytest.mark.parametrize(("span", "width"), [(HOUR, "2m"), (DAY, "1h"), (10 * DAY, "6h")])
def test_each_point_is_the_mcc_of_its_own_rows(database, span, width):
    random, now = np.random.default_rng(3), T + 12 * DAY + 7 * MINUTE
    at = now - 1 - (random.random(3000) ** 3 * 11 * DAY).astype(int)
    actual = random.integers(3, size=len(at))
    predicted = np.where(random.random(len(at)) < 0.7, actual, random.integers(3, size=len(at)))
    rows = enumerate(zip(at.tolist(), actual.tolist(), predicted.tolist(), strict=True))
    rig = Rig(database, now=now).send([prediction(i, p, ts, actual=a) for i, (ts, a, p) in rows]).advance()
    with viewing(rig) as view:
        trend = Trend(Track.named(view, "m", clock="label"), now - span, now)
        points = trend.points
        assert trend.width == width
        assert trend.total["n"] == sum(point.n for point in points) >= np.sum(at >= now - span)
    assert all(a.end == b.start for a, b in pairwise(points))
    for point in points:
        own = (at >= point.start) & (at < point.end)
        assert point.n == own.sum()
        if point.mcc is not None:
            assert point.mcc == pytest.approx(matthews_corrcoef(actual[own], predicted[own]))


@pytest.mark.parametrize("classes", [2, 30])
def test_a_sparkline_shows_the_hours_that_were_undefined(database, classes):
    well = {(i, i): 420 // classes for i in range(classes)}
    stuck = {(actual, 0): n for (actual, _), n in well.items()}
    rig = Rig(database, now=T + 3 * HOUR)
    rig.send(
        [e for hour, own in enumerate([well, stuck, well]) for e in pairs(own, T + hour * HOUR)]
    ).advance()
    with viewing(rig) as view:
        (line,) = sparklines(view, {view.series("m"): "1h"}).values()
    assert [(p.start - T, p.mcc) for p in line if p.n] == [(0, 1), (HOUR, None), (2 * HOUR, 1)]


def test_a_day_keeps_its_date_in_a_half_hour_zone():
    assert time_ticks(Scale(T, T + 5 * DAY), ZoneInfo("Asia/Kolkata"))[0].label == "16 Jan"


def test_a_release_and_its_rollback_are_both_marked(url):
    rig = Rig(url, now=T)
    for events in (shop(), shop(POORLY, "8"), shop()):
        run(rig, 10, events)
    with viewing(rig) as view:
        releases = Trend(Track.named(view, "fraud", clock="label"), T, rig.now).releases()
    assert releases == [(T + 10 * MINUTE, "8"), (T + 20 * MINUTE, "7")]


@pytest.mark.parametrize(
    ("share", "said"), [(0, "0%"), (1e-7, "<0.01%"), (0.002, "0.20%"), (0.5, "50.0%"), (1 - 1e-7, ">99.99%")]
)
def test_a_share_is_never_rounded_to_nothing_or_all(share, said):
    assert percent(share) == said

from datetime import UTC, datetime
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from monitor.core.errors import UsageError
from monitor.core.times import DAY, HOUR, YEAR, rfc3339
from monitor.query.periods import Calendar, hours_between, instant, time_zone

NOW = datetime(2026, 3, 10, 12, 30, tzinfo=UTC).timestamp()


def periods(every, tz, start, end):
    zone = time_zone(tz)
    edges, names = Calendar.of(every, zone).periods(*hours_between(start, end, NOW, zone))
    return [(name, rfc3339(a), (b - a) // HOUR) for name, (a, b) in zip(names, pairwise(edges), strict=True)]


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("7d", "2026-03-03T12:30:00Z"),
        ("now-7d", "2026-03-03T12:30:00Z"),
        (" 1h30m ago", "2026-03-10T11:00:00Z"),
        ("now", "2026-03-10T12:30:00Z"),
        ("2026", "2025-12-31T23:00:00Z"),
        ("2026-03", "2026-02-28T23:00:00Z"),
        ("2026-03-01", "2026-02-28T23:00:00Z"),
        ("20260301", "2026-02-28T23:00:00Z"),
        ("2026-07-01 08:00", "2026-07-01T06:00:00Z"),
        ("2026-03-01t12:00:00z", "2026-03-01T12:00:00Z"),
        ("2026-03-01T12:00:00+05:30", "2026-03-01T06:30:00Z"),
        ("2026-03-01T12:00:00 05:30", "2026-03-01T06:30:00Z"),
        ("1772366400", "2026-03-01T12:00:00Z"),
        ("1772366400000", "2026-03-01T12:00:00Z"),
    ],
)
def test_times_as_people_type_them(typed, meant):
    assert rfc3339(instant(typed, NOW, time_zone("Europe/Amsterdam"))) == meant


@pytest.mark.parametrize(
    "typed", ["soon", "01/03/2026", "2026-13-01", "7", "9999-01-01", "900y", "9" * 400 + "d"]
)
def test_other_times_are_refused(typed):
    with pytest.raises(UsageError, match="give"):
        instant(typed, NOW, time_zone("UTC"))


def test_days_are_23_and_25_hours_long_when_the_clocks_change():
    assert periods("day", "America/New_York", "2026-03-07", "2026-03-10") == [
        ("2026-03-07", "2026-03-07T05:00:00Z", 24),
        ("2026-03-08", "2026-03-08T05:00:00Z", 23),
        ("2026-03-09", "2026-03-09T04:00:00Z", 24),
    ]
    assert [hours for *_, hours in periods("6h", "Europe/Paris", "2026-10-25", "2026-10-26")] == [7, 6, 6, 6]
    assert [hours for *_, hours in periods("1h", "Europe/Paris", "2026-10-25", "2026-10-26")] == [1] * 25


def test_a_half_hour_zone_gets_whole_utc_hours():
    assert periods("day", "Asia/Kolkata", "2026-03-01", "2026-03-03") == [
        ("2026-03-01", "2026-02-28T18:00:00Z", 24),
        ("2026-03-02", "2026-03-01T18:00:00Z", 24),
    ]


def test_a_day_that_a_zone_skipped_is_no_period():
    days = periods("day", "Pacific/Apia", "2011-12-29", "2012-01-01")
    assert [(name, hours) for name, _, hours in days] == [("2011-12-29", 24), ("2011-12-31", 24)]


def test_weeks_months_and_quarters_follow_the_calendar():
    assert periods("week", "UTC", "2026-01-01", "2026-01-02") == [("2025-12-29", "2025-12-29T00:00:00Z", 168)]
    assert periods("month", "UTC", "2024-02-10", "2024-03") == [("2024-02", "2024-02-01T00:00:00Z", 29 * 24)]
    assert [name for name, *_ in periods("quarter", "UTC", "2025-12", "2026-04-02")] == [
        "2025-Q4",
        "2026-Q1",
        "2026-Q2",
    ]


@given(
    st.sampled_from(["1h", "2h", "6h", "day", "week", "month", "quarter", "year"]),
    st.sampled_from(["UTC", "America/Havana", "Asia/Kathmandu", "Australia/Lord_Howe", "America/St_Johns"]),
    st.integers(40 * YEAR // HOUR, 60 * YEAR // HOUR),
    st.integers(1, 200 * DAY // HOUR),
)
def test_periods_tile_any_range(every, tz, hour, hours):
    start, end = hour * HOUR, (hour + hours) * HOUR
    edges, names = Calendar.of(every, time_zone(tz)).periods(start, end)
    assert edges[0] <= start < edges[1] and edges[-2] < end <= edges[-1]
    assert len(names) == len(edges) - 1
    assert all(a < b and not a % HOUR for a, b in pairwise(edges))


@pytest.mark.parametrize(
    ("asked", "message"),
    [
        (("1h", "UTC", "1971", "2199"), "the limit is 10,000"),
        (("5m", "UTC", "7d", "now"), "is not a period"),
        (("5h", "UTC", "7d", "now"), "is not a period"),
        (("day", "tokio", "7d", "now"), "such as Asia/Tokyo"),
        (("day", "no/../zone", "7d", "now"), "is not a time zone"),
        (("day", "UTC", "2026-03-01", "2026-03-01"), "is empty"),
    ],
)
def test_refusals_name_the_way_out(asked, message):
    with pytest.raises(UsageError, match=message):
        periods(*asked)

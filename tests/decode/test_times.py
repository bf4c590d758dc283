from datetime import UTC, date, datetime, timedelta, timezone
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from monitor.core.events import NO_TIME
from monitor.decode.times import TimeReader, parse, proven_order
from tests.support.events import NOW, decode
from tests.support.rig import T, outcome

NOON = T * 10**6
MIDNIGHT = NOON - 12 * 3600 * 10**6


@pytest.fixture(params=[1, 40], ids=["alone", "in a column"])
def read(request):
    def read(ts, **source):
        events = decode([outcome(1, 1, ts=ts)] * request.param, **source)
        (found,) = {*events.at.tolist(), *events.counters.rejected}
        return found

    return read


@pytest.mark.parametrize(
    ("ts", "expected"),
    [
        *((T * 1000**n, NOON) for n in range(4)),
        (T + 0.25, NOON + 250_000),
        (f"{T}000", NOON),
        (f"{T}.5", NOON + 500_000),
        (T * 10**9 + 1999, NOON + 1),
        ("2026-01-15T12:00:00Z", NOON),
        ("2026-01-15t12:00:00z", NOON),
        ("2026-01-15 12:00:00", NOON),
        ("2026-01-15T12:00:00.123456789Z", NOON + 123_456),
        ("2026-01-15T12:00:00.1Z", NOON + 100_000),
        ("2026-01-15T17:30:00+05:30", NOON),
        ("2026-01-15T08:30:00-0330", NOON),
        ("2026-01-15 13:00:00+01", NOON),
        ("2026-01-15 12:00:00 UTC", NOON),
        ("2026-01-15 13:00:00 +0100 CET", NOON),
        ("2026-01-15T13:00+01:00[Europe/Paris]", NOON),
        ("2026-01-15T12:00:00Z[UTC]", NOON),
        *((unsure, "bad_time") for unsure in ("2026-01-15 13:00:00 CET", "2026-01-15T13:00[Europe/Paris]")),
        ("2026-01-15T11:59:60Z", NOON - 10**6),
        ("20260115T120000Z", NOON),
        ("Thu, 15 Jan 2026 12:00:00 GMT", NOON),
        ("January 15th, 2026 12:00 PM", NOON),
        ("15 Jan 2026 12:00 am", MIDNIGHT),
        *(
            (one_of_many, "bad_time")
            for one_of_many in ("1/15/2026", "13/01/2026", "01/01/2026", "1.15.2026")
        ),
        *((short_year, "bad_time") for short_year in ("26-01-13", "26-01-01", "15.01.26", "15-Jan-26")),
        *((day, MIDNIGHT) for day in ("2026-01-15", "2026/1/15", "15.01.2026", "15-Jan-2026", 20260115)),
        *((empty, NO_TIME) for empty in (None, "", " ")),
        *(
            (bad, "bad_time")
            for bad in ("soon", True, 1e30, 10**30, 0, -T, 46037, [T], "2026-02-29", "03/01/2026")
        ),
        *(
            (bad, "bad_time")
            for bad in ("1970-01-01T00:00:00Z", "0001-01-01T00:00:00Z", "0000-00-00 00:00:00")
        ),
        *((bad, "bad_time") for bad in ("2026-01-15T24:30:00Z", "2026-01-15T12:00:00+24:00")),
        (NOW + 3600, (NOW + 3600) * 10**6),
        *((late, "future") for late in (NOW + 3601, "9999-12-31T23:59:59Z", "2300-01-31")),
    ],
)
def test_times(read, ts, expected):
    assert read(ts) == expected


def test_the_sources_zone_is_for_times_that_name_none(read):
    assert read("2026-01-15T13:00:00", timezone="Europe/Amsterdam") == NOON
    assert read("2026-01-15T12:00:00Z", timezone="Europe/Amsterdam") == NOON
    assert read(T, timezone="europe/amsterdam") == NOON
    # The clocks went back that night: a time that came twice is the first.
    assert read("2025-11-02T01:30:00", timezone="America/New_York") == read("2025-11-02T05:30:00Z")


def test_date_format_comes_first(read):
    assert read("2026-03-01", date_format="%Y-%d-%m") == read("2026-01-03")
    assert read(20260115120000, date_format="%Y%m%d%H%M%S") == NOON
    assert read("2026-01-15T12:00:00Z", date_format="%d/%m/%Y") == NOON


def test_a_stated_format_reads_what_would_be_refused(read):
    assert read("26-01-15", date_format="%y-%m-%d") == MIDNIGHT
    assert read("15/01/2026", date_format="%d/%m/%Y") == MIDNIGHT
    assert read("01/15/2026", date_format="%d/%m/%Y") == "bad_time"


def test_the_records_time_stands_in_and_is_checked_too():
    events = decode([{"id": 1, "actual": 1}] * 3, records={"at": [NOON, -1000, 2 * NOON]})
    assert (events.at.tolist(), events.counters.rejected) == ([NOON, NO_TIME], {"future": 1})


def test_an_ambiguous_date_asks_for_its_format():
    assert "`date_format`" in decode([outcome(1, 1, ts="03/01/2026")]).rejects[0].detail
    assert parse("03/01/2026", day_first=True).date() == date(2026, 1, 3)
    assert parse("03/01/2026", day_first=False).date() == date(2026, 3, 1)


def test_what_a_column_proves_of_its_order():
    assert proven_order(["03/01/2026", "13/01/2026", ""]) is True
    assert proven_order(["03/01/2026", "01/13/2026"]) is False
    assert proven_order(["03/01/2026", "2026-01-13"]) is None
    assert proven_order(["13/01/2026", "01/13/2026"]) is None


zones = st.sampled_from([UTC, *map(ZoneInfo, ["America/St_Johns", "Australia/Lord_Howe"])])
offsets = st.integers(-1439, 1439).map(lambda minutes: timezone(timedelta(minutes=minutes)))
moments = st.datetimes(datetime(1970, 1, 3), datetime(2400, 1, 1), timezones=st.none() | offsets)  # noqa: DTZ001


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.lists(moments, min_size=16, max_size=24), zones)
def test_a_column_agrees_with_the_standard_library(moments, zone):
    aware = [moment if moment.tzinfo else moment.replace(tzinfo=zone) for moment in moments]
    expected = [(moment - datetime.fromtimestamp(0, UTC)) // timedelta(microseconds=1) for moment in aware]
    assert TimeReader(zone).read_all([moment.isoformat() for moment in moments]).tolist() == expected


nearly = st.from_regex(
    r"(19|20|00|99)[0-9]{2}-[01][0-9]-[0-3][0-9](T[0-2][0-9]:[0-6][0-9]:[0-6][0-9](\.[0-9]{1,10})?"
    r"(Z|\n|[+-][0-2][0-9](:?[0-6][0-9])?)?)?|[0-9]{7,20}",
    fullmatch=True,
)
numbers = st.integers(0, 20).flatmap(lambda n: st.integers(-1, 10**n) | st.floats(0, 10.0**n))


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.lists(nearly | numbers | st.floats() | st.text() | st.booleans(), min_size=1, max_size=5), zones)
def test_a_column_agrees_with_its_values_read_one_by_one(values, zone):
    clock = TimeReader(zone)
    assert clock.read_all(values * 16).tolist() == clock.read_all(values).tolist() * 16

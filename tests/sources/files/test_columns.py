"""Dates and numbers, which only a whole column can settle; and columns under other names."""

import re

import pytest

from monitor.sources.files.content import BadFile
from tests.support.events import column, ids
from tests.support.files import rejects_of, tally_of, times_of


def dated(*dates):
    return "id;ts;actual\n" + "".join(f"{n};{date};1\n" for n, date in enumerate(dates))


def scored(*scores):
    return "id;score;prediction\n" + "".join(f"{n};{score};1\n" for n, score in enumerate(scores))


@pytest.mark.parametrize(
    ("dates", "first"),
    [
        (["02/01/2026", "13/01/2026"], "2026-01-02 00:00:00"),
        (["1/2/2026 9:05", "1/13/2026 0:00"], "2026-01-02 09:05:00"),
        (["1/2/26 12:05:07 AM", "12/13/25 1:00:00 PM"], "2026-01-02 00:05:07"),
        (["1/2/26, 9:05 pm", "12/13/25, 1:00 pm"], "2026-01-02 21:05:00"),
        (["02-01-2026 09:05:07.250 +0100", "31-12-2025"], "2026-01-02 08:05:07"),
        (["02.01.2026 09:05"], "2026-01-02 09:05:00"),
        (["01/01/2026"], "2026-01-01 00:00:00"),
        (["2026/01/02"], "2026-01-02 00:00:00"),
        (["2-Jan-26"], "2026-01-02 00:00:00"),
        (["20260102"], "2026-01-02 00:00:00"),
        (["46024,375", "46025"], "2026-01-02 09:00:00"),
        (["1767344400"], "2026-01-02 09:00:00"),
    ],
)
def test_usual_dates(read, dates, first):
    pieces = read(dated(*dates))
    assert (times_of(pieces)[0], rejects_of(pieces)) == (first, [])


def test_a_late_thirteenth_settles_the_whole_column(read, small_blocks):
    pieces = read(dated(*["02/01/2026"] * 30, "13/01/2026"))
    assert times_of(pieces) == ["2026-01-02 00:00:00"] * 30 + ["2026-01-13 00:00:00"]


def test_dates_are_in_the_sources_zone(read):
    pieces = read(dated("13/07/2025 12:00", "45851.5"), timezone="Europe/Amsterdam")
    assert times_of(pieces) == ["2025-07-13 10:00:00"] * 2


def test_a_bad_date_spoils_only_its_row(read):
    pieces = read(dated("13/01/2026", "31/02/2025", "99/99/9999", "02/01/2026 25:00", "02/01/2026"))
    assert times_of(pieces) == ["2026-01-13 00:00:00", "2026-01-02 00:00:00"]
    assert rejects_of(pieces) == [(3, "bad_time"), (4, "bad_time"), (5, "bad_time")]


@pytest.mark.parametrize(
    ("dates", "one", "other"),
    [
        (["02/03/2025"], "2025-03-02 00:00:00", "2025-02-03 00:00:00"),
        (["2-3-25 9:05"], "2025-03-02 09:05:00", "2025-02-03 09:05:00"),
        (["2/3/2025 9:05:07 PM"], "2025-03-02 21:05:07", "2025-02-03 21:05:07"),
        (["02/03/2025 09:05:07.5+01:00"], "2025-03-02 08:05:07", "2025-02-03 08:05:07"),
        (["25/03/01", "25/03/02", "25/03/03"], "2001-03-25 00:00:00", "2025-03-01 00:00:00"),
    ],
)
def test_doubtful_dates_ask_for_a_format_and_both_that_are_offered_work(read, dates, one, other):
    with pytest.raises(BadFile, match="date_format") as raised:
        read(dated(*dates))
    formats = re.findall(r'"(%[^"]+)"', str(raised.value))
    assert [times_of(read(dated(*dates), date_format=each))[0] for each in formats] == [one, other]


def test_dates_in_both_orders_are_refused(read):
    with pytest.raises(BadFile, match="date_format"):
        read(dated("13/01/2026", "01/13/2026", "01/02/2026"))


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        (["0,734", "1,000"], [0.734, 1]),
        (["73,4%", "7 %", "1,5E-03"], [0.734, 0.07, 0.0015]),
        (["1,234", "12.5"], [1234, 12.5]),
        (["1.234", "1.234,5", "−2,5"], [1234, 1234.5, -2.5]),
        (["1.234", ".5"], [1.234, 0.5]),
    ],
)
def test_usual_scores(read, written, meant):
    assert read(scored(*written))[0].score.tolist() == pytest.approx(meant)


@pytest.mark.parametrize(
    ("cells", "labels"),
    [
        (["NA"] * 20 + ["1", "NaN", "0.0"], ["1", "0"]),
        (["TRUE", "N/A", "-", "nan", "<NA>"], ["1"]),
        (["NA", "1"] * 10 + ["EU"], ["na", "1"] * 10 + ["eu"]),
        (["NA", "NA"], ["na", "na"]),
        (["None", "1"], ["none", "1"]),
        (["1", "?", ".", "—", "na"], ["1"]),
        (["spam", "#NV", "#N/D", "(null)", "#1", "#TAG"], ["spam", "#1", "#tag"]),
    ],
)
def test_na_is_a_gap_among_numbers_and_a_class_among_names(read, small_blocks, cells, labels):
    pieces = read("id,ts,actual\n" + "".join(f"{n},NA,{cell}\n" for n, cell in enumerate(cells)))
    assert ([label for piece in pieces for label in column(piece.label)], rejects_of(pieces)) == (labels, [])


@pytest.mark.parametrize(
    "table",
    [
        'id,actual\n="007",1\n',
        "id,actual\n--,------\n007,1\n",
        "| id | actual |\n|:--|---|\n| 007 | 1 |\n",
    ],
)
def test_what_a_tool_draws_around_cells_is_no_data(read, table):
    (piece,), (clean,) = read(table), read("id,actual\n007,1\n")
    assert (ids(piece), column(piece.label), piece.counters) == (ids(clean), ["1"], clean.counters)


@pytest.mark.parametrize(
    ("cells", "labels"),
    [
        (["1,000"] * 20 + ["0,000"], ["1"] * 20 + ["0"]),
        (["1,0000", "−1", "−1,0"], ["1", "-1", "-1"]),
        (["1,000", "1"], ["1,000", "1"]),
    ],
)
def test_labels_saved_as_local_numbers(read, small_blocks, cells, labels):
    pieces = read("id;actual\n" + "".join(f"{n};{cell}\n" for n, cell in enumerate(cells)))
    assert [label for piece in pieces for label in column(piece.label)] == labels


@pytest.mark.parametrize(
    ("row", "reason"),
    [
        *(
            (f"b;;{error}", "bad_row")
            for error in ("#WERT!", "#¡VALOR!", "#NOM?", "#ЗНАЧ!", "Err:502", "#####")
        ),
        ("Summe;;27", "bad_row"),
        ("Total général;;27", "bad_row"),
        ("b;1,76734E+12;0", "bad_row"),
        ("b;202601020900;0", "bad_time"),
        ("NA;;0", "no_id"),
    ],
)
def test_what_only_looks_like_an_event_is_rejected(read, row, reason):
    (piece,) = read(f"id;ts;actual\na;;1\n{row}\n")
    assert (column(piece.label), rejects_of([piece])) == (["1"], [(3, reason)])


def test_a_column_of_times_run_together_is_not_taken_for_1976(read):
    table = dated(*["202601020900"] * 20)
    assert tally_of(read(table)).rejected == {"bad_time": 20}
    assert set(times_of(read(table, date_format="%Y%m%d%H%M"))) == {"2026-01-02 09:00:00"}


def test_a_comma_that_may_be_either_asks_for_the_decimal_mark(read):
    with pytest.raises(BadFile, match=r"'1,234' could be a fraction or thousands.*decimal"):
        read(scored("1,234", "950"))
    assert read(scored("1,234"), decimal=",")[0].score[0] == pytest.approx(1.234)
    assert read(scored("1,234"), decimal=".")[0].score[0] == 1234


def test_a_missing_column_lists_those_there_are_and_the_nearest(read):
    with pytest.raises(
        BadFile, match=r"no column labl; its columns are ts, score, label\. Did you mean label"
    ):
        read("ts,score,label\n2026-01-02,1,1\n", fields={"actual": "labl"})


def test_one_source_reads_a_table_of_predictions_and_another_of_outcomes(read):
    fields = {"id": "order", "score": "p", "actual": "fraud", "segments": ["country"]}
    assert len(read("order,p,country\n1,0.9,NL\n", fields=fields)[0].offset) == 1
    assert len(read("order,fraud\n1,1\n", fields=fields)[0].offset) == 1


def test_a_column_that_where_needs_or_that_comes_twice_is_refused(read):
    with pytest.raises(BadFile, match="no column reason"):
        read("id,actual\n1,1\n", where={"reason": "fraud"})
    with pytest.raises(BadFile, match="columns 2 and 3 are both named actual"):
        read("id,Actual,ACTUAL\n1,1,0\n")

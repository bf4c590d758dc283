"""A file without ids, replayed into a database that has counted it before."""

import gzip
from pathlib import Path

import openpyxl
import pandas as pd
import polars as pl
import pytest

from monitor import replay
from monitor.config import Config
from monitor.config.sources import Source
from monitor.core.errors import MonitorError
from monitor.core.events import Position
from monitor.sources.files import read_file
from tests.support.events import NOW

HEADER, OLD, NEW = "prediction,actual\n", "1,1\n0,0\n1,0\n", "0,1\n1,1\n"
OF_OLD, OF_BOTH = [[1, 1], [0, 1]], [[1, 1], [1, 2]]


@pytest.fixture(autouse=True)
def _in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def counted(name, text=None, **reading):
    path = Path(name)
    path.parent.mkdir(exist_ok=True)
    if text is not None:
        path.write_bytes(gzip.compress(text.encode()) if path.suffix == ".gz" else text.encode())
    return replay(path, db="sqlite:///db", **reading)["models"][0]["total"]["matrix"]


@pytest.mark.parametrize("name", ["a.csv", "a.csv.gz"])
def test_a_grown_file_adds_only_its_new_rows(name):
    assert counted(name, HEADER + OLD.rstrip()) == OF_OLD
    assert counted(name, HEADER + OLD + NEW) == OF_BOTH
    assert counted(Path(name).resolve()) == OF_BOTH


def test_so_do_json_lines():
    line = '{"prediction": %d, "actual": 1}\n'
    counted("a.jsonl", line % 1)
    assert counted("a.jsonl", line % 1 + line % 0) == [[0, 0], [1, 1]]


@pytest.mark.parametrize("rows", [NEW, NEW + OLD, OLD[:4]])
def test_a_file_changed_otherwise_is_refused_and_nothing_is_counted(rows):
    counted("a.csv", HEADER + OLD)
    with pytest.raises(MonitorError, match=r"Cannot read a\.csv: it was counted .* no id"):
        counted("a.csv", HEADER + rows)
    assert counted("a.csv", HEADER + OLD) == OF_OLD


def test_a_file_with_ids_may_change_in_any_way():
    counted("a.csv", f"id,{HEADER}a,1,1\nb,0,0\nc,1,0\n")
    assert counted("a.csv", f"id,{HEADER}d,0,1\ne,1,1\na,1,1\n") == OF_BOTH


def test_a_namesake_in_another_folder_is_another_file():
    counted("january/a.csv", HEADER + OLD)
    assert counted("february/a.csv", HEADER + NEW) == OF_BOTH


def test_a_copy_is_refused_and_a_moved_file_is_known():
    counted("here/a.csv", HEADER + OLD)
    with pytest.raises(MonitorError, match=r"counted of .*here/a\.csv"):
        counted("there/a.csv", HEADER + OLD + NEW)
    Path("here/a.csv").unlink()
    assert counted("there/a.csv") == OF_BOTH


@pytest.mark.parametrize(
    ("name", "pack", "hashes"),
    [
        ("a.csv", bytes, [4811697126529044090, 14729284997220670836]),
        ("a.csv.gz", gzip.compress, [17916556062586418353, 16800904863616868702]),
    ],
)
def test_rows_keep_the_ids_that_the_first_release_gave_them(name, pack, hashes):
    """The position and the hashes are those of 0.1.0. The file has since moved and grown."""
    positions = {f"a replay of /gone/{name}": Position(f"4ab47a5e158b10a6863f8d3a20d4cc94 old/{name}", 26)}
    Path(name).write_bytes(pack(b"prediction,actual\n1,1\n0,0\n1,0\n"))
    (events,) = read_file(name, Source(), Config(), NOW, positions=positions)
    assert (events.named_by_place, events.high.tolist()[:2]) == (True, hashes)
    assert {key: at.offset for key, at in positions.items()} == {f"a replay of /gone/{name}": 30}


def test_a_file_with_ids_leaves_no_position():
    positions = {}
    Path("a.csv").write_text(f"id,{HEADER}a,1,1\n")
    (events,) = read_file("a.csv", Source(), Config(), NOW, positions=positions)
    assert (events.named_by_place, positions) == (False, {})


def test_a_renamed_copy_counts_once_and_is_named():
    assert counted("a.csv", HEADER + OLD) == counted("b.csv.gz", HEADER + OLD) == OF_OLD
    report = replay("a.csv", "a.csv", "b.csv.gz")
    assert report["models"][0]["total"]["matrix"] == OF_OLD
    assert report["help"] == [
        "b.csv.gz has the same rows as a.csv, and they have no ids, so they count once."
    ]


def test_a_grown_copy_under_another_name_is_refused_until_the_first_is_gone():
    counted("a.csv", HEADER + OLD * 4)
    with pytest.raises(MonitorError, match=r"counted of .*a\.csv"):
        counted("b.csv", HEADER + OLD * 4 + NEW)
    Path("a.csv").unlink()
    assert counted("b.csv") == [[4, 4], [1, 5]]


@pytest.mark.parametrize("kind", [pd.DataFrame, pl.DataFrame])
def test_a_frame_counts_once_and_another_with_the_same_labels_counts_too(kind):
    rows = {"prediction": [1, 0, 1], "actual": [1, 0, 0]}
    for amounts, n in (([5, 6, 7], 3), ([5, 6, 7], 3), ([5, 6, 8], 6)):
        assert replay(kind(rows | {"amount": amounts}), db="db")["models"][0]["total"]["n"] == n


def test_each_sheet_has_rows_of_its_own():
    book = openpyxl.Workbook()
    for title, rows in (("January", OLD), ("February", NEW)):
        sheet = book.create_sheet(title)
        for line in (HEADER + rows).split():
            sheet.append(line.split(","))
    book.save("a.xlsx")
    assert counted("a.xlsx", sheet="January") == OF_OLD
    assert counted("a.xlsx", sheet="February") == counted("a.xlsx", sheet="january") == OF_BOTH

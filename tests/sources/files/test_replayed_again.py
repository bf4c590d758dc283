"""A file without ids, replayed into a database that has counted it before."""

import gzip
from pathlib import Path

import openpyxl
import pytest

from monitor import replay
from monitor.core.errors import MonitorError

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


def test_each_sheet_has_rows_of_its_own():
    book = openpyxl.Workbook()
    for title, rows in (("January", OLD), ("February", NEW)):
        sheet = book.create_sheet(title)
        for line in (HEADER + rows).split():
            sheet.append(line.split(","))
    book.save("a.xlsx")
    assert counted("a.xlsx", sheet="January") == OF_OLD
    assert counted("a.xlsx", sheet="February") == counted("a.xlsx", sheet="january") == OF_BOTH

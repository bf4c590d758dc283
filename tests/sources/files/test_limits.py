"""Files that are too large or damaged are refused with a message, and nothing crashes."""

import csv
import gzip
import io
import json
import random
import tracemalloc
import zipfile
from contextlib import suppress

import openpyxl
import polars as pl
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from monitor.sources.files.content import MB, BadFile, Content
from monitor.sources.files.delimited import open_csv
from tests.support.events import decode
from tests.support.files import read_path, rejects_of, rows_of

seeded = settings(
    derandomize=True, deadline=None, suppress_health_check=[HealthCheck.function_scoped_fixture]
)


def refused_within(path, megabytes, message):
    tracemalloc.start()
    try:
        with pytest.raises(BadFile, match=message):
            read_path(path)
        assert tracemalloc.get_traced_memory()[1] < megabytes * MB
    finally:
        tracemalloc.stop()


def sparse(path, start, size):
    with path.open("wb") as saved:
        saved.write(start)
        saved.truncate(size)
    return path


@pytest.mark.parametrize("start", [b"id,actual\n1,", b'{"id": "', b'[{"id": "'])
def test_a_line_of_gigabytes(tmp_path, start):
    refused_within(sparse(tmp_path / "a", start + b"x" * 100, 20_000 * MB), 150, "16 MB")


def test_a_file_past_the_limit(tmp_path):
    refused_within(sparse(tmp_path / "a.csv", b"id,actual\n", 101_000 * MB), 5, "limit of 100 GB")


@pytest.mark.parametrize("start", [b"id,actual\n", b'{"id": 1}\n', b"PAR1"])
def test_a_gzip_that_unpacks_a_thousandfold(tmp_path, start):
    (tmp_path / "a.gz").write_bytes(gzip.compress(start) + gzip.compress(b" " * 4 * MB + b"\n") * 250)
    refused_within(tmp_path / "a.gz", 150, "over 500 times its size")


def test_a_workbook_that_unpacks_a_thousandfold(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.xlsx", "w", zipfile.ZIP_DEFLATED) as book:
        book.writestr("xl/worksheets/sheet1.xml", b" " * 20 * MB)
    refused_within(tmp_path / "a.xlsx", 50, "over 500 times its size")


@pytest.mark.parametrize("corner", ["XFD1048576", "CA1000000"])
def test_a_workbook_with_a_cell_far_away(tmp_path, corner):
    book = openpyxl.Workbook()
    book.active["A1"] = book.active[corner] = "id"
    book.save(tmp_path / "a.xlsx")
    refused_within(tmp_path / "a.xlsx", 50, "cells")


def test_a_huge_cell_or_event_spoils_only_its_row(read):
    assert rejects_of(read(f"id,actual\n{'x' * 5000},1\n2,1\n")) == [(2, "bad_row")]
    lines = json.dumps({"id": 1, "actual": 1, "x": "x" * 2 * MB}) + '\n{"id": 2, "actual": 1}'
    assert rejects_of(read(lines, "a.jsonl")) == [(1, "too_large")]


@pytest.mark.parametrize(
    ("saved", "message"),
    [
        ('id,actual\n1,1\n2,"1\n3,1\n', "quote that opens a cell in row 3"),
        ('[{"id": 1, "actual": 1}, {"id": 2', "event 2 is never closed"),
        ('[{"id": 1, "actual": 1}, 7]', "event 2 is not a JSON object"),
        (gzip.compress(b"id,actual\n1,1\n")[:-6], "cut short"),
        (b"PAR1 and no more", "export it again"),
        (b"PK\x03\x04 and no more", "as a workbook"),
        (b"\xd0\xcf\x11\xe0", "save it as xlsx"),
        ("," * 30_000 + "id,actual\n", "limit of 20,000 columns"),
    ],
    ids=lambda value: value if len(value) < 40 and isinstance(value, str) else "",
)
def test_damage_is_named(read, saved, message):
    with pytest.raises(BadFile, match=f"Cannot read .*events: .*{message}"):
        read(saved, "events")


def test_a_missing_file_or_a_folder_is_named(tmp_path):
    with pytest.raises(BadFile, match=r"nothing\.csv: no such file"):
        read_path(tmp_path / "nothing.csv")
    with pytest.raises(BadFile, match="is a directory"):
        read_path(tmp_path)


@pytest.mark.parametrize("saved", ["", "\n \n", "id,actual\n", "[]"])
def test_an_empty_file_has_no_events(read, saved):
    assert read(saved) == []


@seeded
@given(st.lists(st.lists(st.text('a1,;"\n é', max_size=5), min_size=3, max_size=3)), st.sampled_from(",;"))
def test_csv_cells_are_those_that_were_written(tmp_path, small_blocks, rows, separator):
    with (tmp_path / "a.csv").open("w", newline="", encoding="utf-8") as saved:
        csv.writer(saved, delimiter=separator).writerows([["x", "y", "z"], *rows])
    grid = open_csv(Content(tmp_path / "a.csv", "utf-8"), ["x", "y", "z"])
    found = [row for part in grid.read([0, 1, 2]) for row in part.cells.select("0", "1", "2").rows()]
    assert [[(cell or "").strip() for cell in row] for row in found] == [[c.strip() for c in r] for r in rows]


@seeded
@given(st.lists(st.text('a{}[]"\\,\né', max_size=6)), st.sampled_from([None, 1]))
def test_an_arrays_events_are_those_that_were_written(read, small_blocks, notes, indent):
    events = [{"id": f"x{note}", "actual": 1, note: [{note: {}}]} for note in notes]
    pieces = read(json.dumps(events, indent=indent, ensure_ascii=False), "a.json")
    assert rows_of(pieces) == rows_of([decode(events)])


def samples():
    table = 'id;ts;score;actual\n1;13/01/2026 9:05;"0,5";1\n2;46024;73%;\nTotal;;1;1\n'
    events = [{"id": n, "ts": "2026-01-02", "score": 0.5, "actual": 1} for n in range(3)]
    book, frame = openpyxl.Workbook(), pl.DataFrame(events)
    for row in (frame.columns, *frame.rows()):
        book.active.append(row)
    book.save(workbook := io.BytesIO())
    frame.write_parquet(parquet := io.BytesIO(), compression="uncompressed")
    texts = {"csv": table, "json": json.dumps(events), "jsonl": "\n".join(map(json.dumps, events))}
    packed = {
        "gz": gzip.compress(table.encode(), mtime=0),
        "xlsx": workbook.getvalue(),
        "parquet": parquet.getvalue(),
    }
    return {kind: text.encode() for kind, text in texts.items()} | packed


@pytest.mark.parametrize("kind", samples())
def test_damaged_files_are_read_or_refused(read, kind):
    chance, sample, refused = random.Random(kind), samples()[kind], 0
    for _ in range(80):
        saved = bytearray(sample)
        for _ in range(chance.randint(1, 4)):
            at = chance.randrange(len(saved))
            saved[at : at + chance.randint(0, 2)] = chance.choices(
                b'\0\xff\n\r\t ",;{}[]\\/.:%09e-', k=chance.randint(0, 2)
            )
        refused += 1
        with suppress(BadFile):
            for piece in read(bytes(saved), f"a.{kind}"):
                assert len(piece.offset) <= 2 * piece.counters.read
            refused -= 1
    assert refused or kind == "jsonl"

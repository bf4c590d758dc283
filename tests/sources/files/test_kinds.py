"""The same events, saved in every way, read the same."""

import gzip
import io
import json
import os
import subprocess
import sys
import threading
import uuid
from datetime import datetime
from decimal import Decimal

import openpyxl
import pandas as pd
import polars as pl
import pytest

from monitor.config import Config
from monitor.config.sources import Source
from monitor.sources.files import read_file, read_frame
from monitor.sources.files.content import BadFile
from tests.support.events import NOW, column, decode, ids, matrix
from tests.support.files import read_path, rejects_of, rows_of, tally_of

EVENTS = [
    {"id": "007", "ts": "2026-01-13T09:30:00Z", "score": 0.73, "actual": 1, "country": "Côte d'Ivoire"},
    {"id": "7", "ts": "2026-01-02T00:00:00Z", "score": 0.25, "actual": 0, "country": "NA"},
    {
        "id": "18446744073709551617",
        "ts": "2026-01-03T21:05:09Z",
        "score": 0.5,
        "actual": None,
        "country": "NL",
    },
]
FIELDS = {"segments": ["country"]}
EXPECTED = rows_of([decode(EVENTS, fields=FIELDS)])
CSV = """id,ts,score,actual,country
007,2026-01-13T09:30:00Z,0.73,1,Côte d'Ivoire
7,2026-01-02T00:00:00Z,0.25,0,NA
18446744073709551617,2026-01-03T21:05:09Z,0.5,,NL
"""
HEADER, *LINES = CSV.splitlines()
JSON_LINES = "".join(json.dumps(event) + "\n" for event in EVENTS)


def quoted(text, separator=","):
    return "".join(
        separator.join(f'"{cell}"' for cell in line.split(",")) + "\n" for line in text.splitlines()
    )


def workbook(**sheets):
    book, saved = openpyxl.Workbook(), io.BytesIO()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(saved)
    return saved.getvalue()


def parquet(frame):
    frame.write_parquet(saved := io.BytesIO())
    return saved.getvalue()


TYPED = [event | {"ts": datetime.fromisoformat(event["ts"]).replace(tzinfo=None)} for event in EVENTS]
SHEET = [list(EVENTS[0]), *(list(event.values()) for event in TYPED)]
SAVED = {
    "plain.csv": CSV,
    "no extension": CSV,
    "bom.csv": "\ufeff" + CSV,
    "crlf.csv": CSV.replace("\n", "\r\n"),
    "cr.csv": CSV.replace("\n", "\r"),
    "no last line end.csv": CSV.rstrip(),
    "tabs.tsv": CSV.replace(",", "\t"),
    "bars.txt": CSV.replace(",", "|"),
    "decimal commas.csv": CSV.replace(",", ";").replace("0.", "0,").replace(";1;", ";1,0;"),
    "quoted decimal commas.csv": quoted(CSV).replace("0.", "0,"),
    "percentages.csv": CSV.replace("0.73", "73%").replace("0.25", "25.0 %"),
    "sep line.csv": "sep=~\n" + CSV.replace(",", "~"),
    "quoted.csv": quoted(CSV),
    "spaces.csv": CSV.replace(",", " , "),
    "spaces before quotes.csv": quoted(CSV, ", "),
    "header case.csv": CSV.replace(HEADER, " ID,Ts ,SCORE,Actual,Country"),
    "title.csv": '[Report] Fraud, by "score"; March\nScore,0.5\n\n' + CSV,
    "empty rows.csv": "\n" + CSV.replace("\n", "\n\n,,,,\n  \n"),
    "trailing separators.csv": CSV.replace("\n", ",\n"),
    "index column.csv": f",{HEADER}\n" + "".join(f"{n},{line}\n" for n, line in enumerate(LINES)),
    "joined files.csv": "".join(f"\ufeff{HEADER}\n{line}\n" for line in LINES),
    "notes.csv": f'{HEADER},note\n{LINES[0]},"a,\n""b""\n{LINES[0]}"\n{LINES[1]},5" disk\n{LINES[2]}\n',
    "null.csv": CSV.replace(",,", ",NULL,"),
    "failed lookup.csv": CSV.replace(",,", ",#N/A,"),
    "float ids.csv": CSV.replace("\n7,", "\n7.0,"),
    "lines.jsonl": JSON_LINES,
    "lines.log": "\ufeff\n" + JSON_LINES.replace("\n", "\r\n \r\n").rstrip(),
    "cr.jsonl": JSON_LINES.replace("\n", "\r"),
    "array.json": json.dumps([event | {"note": '}\\"{[\\'} for event in EVENTS]),
    "indented.json": json.dumps(EVENTS, indent=2, ensure_ascii=False),
    "indented objects.json": "\n".join(json.dumps(event, indent=2) for event in EVENTS),
    "book.xlsx": workbook(data=SHEET),
    "untidy.XLSX": workbook(
        notes=[["About"]], data=[[], ["Title"], *([None, *row] for row in SHEET)], empty=[]
    ),
    "text.parquet": parquet(pl.DataFrame(EVENTS)),
    "typed[1].parquet": parquet(pl.DataFrame(TYPED).cast({"score": pl.Float32, "country": pl.Categorical})),
}


@pytest.mark.parametrize("gzipped", [False, True])
@pytest.mark.parametrize("name", SAVED)
def test_every_way_of_saving_gives_the_same_events(read, name, gzipped):
    saved = SAVED[name].encode() if isinstance(SAVED[name], str) else SAVED[name]
    pieces = read(gzip.compress(saved) if gzipped else saved, name + ".gz" * gzipped, fields=FIELDS)
    assert rows_of(pieces) == EXPECTED
    assert (tally_of(pieces).read, tally_of(pieces).rejected) == (3, {})


@pytest.mark.parametrize("name", ["notes.csv", "empty rows.csv", "lines.log", "array.json", "indented.json"])
def test_where_pieces_are_cut_changes_nothing(read, small_blocks, name):
    pieces = read(SAVED[name], name, fields=FIELDS)
    assert len(pieces) > 1
    assert rows_of(pieces) == EXPECTED


@pytest.mark.parametrize(
    "frame",
    [
        pl.DataFrame(EVENTS),
        pl.LazyFrame(TYPED).with_columns(pl.col("ts").dt.convert_time_zone("Asia/Tokyo")),
        pd.DataFrame(EVENTS),
        pd.DataFrame(TYPED).set_index("id"),
        pd.DataFrame(TYPED).convert_dtypes().astype({"country": "category"}),
        pd.DataFrame(EVENTS).assign(ts=lambda f: pd.to_datetime(f.ts).dt.tz_convert("America/Lima")),
        pd.DataFrame(EVENTS).assign(id=["007", 7, 18446744073709551617], actual=[True, "0", None]),
    ],
)
def test_frames_give_the_same_events(frame):
    assert rows_of(read_frame(frame, Source(fields=FIELDS), Config(), NOW)) == EXPECTED


def test_nested_parquet_columns_are_reached_by_their_paths(read):
    event = {
        "order": {"id": Decimal(2**70)},
        "prediction": True,
        "segments": {"country": "NL"},
        "p": [0.3, 0.7],
    }
    fields = {"id": "order.id", "score": "p[1]"}
    expected = decode([event | {"order": {"id": 2**70}}], fields=fields)
    assert rows_of(read(parquet(pl.DataFrame([event])), fields=fields)) == rows_of([expected])


def test_na_and_none_are_labels_and_an_empty_cell_is_none_yet(read):
    (piece,) = read("id,actual\na,NA\nb,None\nc,\n")
    assert column(piece.label) == ["na", "none"]
    assert (piece.counters.skipped, piece.counters.rejected) == (1, {})


def test_nan_is_an_empty_label_but_a_bad_score(read):
    (piece,) = read("id,score,actual\na,0.9,NaN\nb,NaN,1\n")
    assert (column(piece.label), rejects_of([piece])) == (["1"], [(3, "bad_score")])


def test_rows_with_no_id_are_known_by_their_file_and_row(read):
    rows = "prediction,actual\n1,1\n1,1\n"
    first, again, grown, other = read(rows), read(rows), read(rows + "0,0\n"), read(rows, "other.csv")
    assert set(ids(first[0])) < set(ids(grown[0]))
    assert len(set(ids(first[0]))) == 2
    assert ids(first[0]) == ids(again[0])
    assert not set(ids(first[0])) & set(ids(other[0]))


@pytest.mark.parametrize("blocks", ["tmp_path", "small_blocks"])
def test_rejects_carry_the_row_that_the_user_sees(read, request, blocks):
    request.getfixturevalue(blocks)
    table = "Title\n\nid,prediction,actual\na,1,1\n\nb,1,0.5\nc,1,5,1\n1.23457E+15,1,1\nTotal,4,4\n"
    pieces = read(table)
    assert rejects_of(pieces) == [(6, "score_as_label"), (7, "bad_row"), (8, "bad_row"), (9, "bad_row")]
    assert (tally_of(pieces).read, len(rows_of(pieces))) == (5, 2)
    lines = b'{"id": 1, "actual": 1}\n\n{"id": \n{"id": "\xff", "actual": 1}\n{"id": 2, "actual": 1}'
    assert rejects_of(read(lines, "a.jsonl")) == [(3, "bad_json"), (4, "bad_json")]


def test_a_workbooks_rejects_carry_its_row_numbers(read):
    rows = [[], ["id", "actual"], [123456789012345, 1], [], [1234567890123456, 1], [2, "#DIV/0!"]]
    pieces = read(workbook(data=rows))
    assert rejects_of(pieces) == [(5, "bad_row"), (6, "bad_row")]
    assert ids(pieces[0]) == ids(decode([{"id": "123456789012345", "actual": 1}]))


def test_a_class_named_total_is_no_row_of_totals(read):
    assert not rejects_of(read("actual,prediction\ntotal,total\npartial,total\ntotal,partial\n"))


def test_like_sheets_need_a_choice(read):
    book = workbook(March=SHEET, April=SHEET[:2])
    with pytest.raises(BadFile, match=r"March, April all have the columns.*--sheet 'March'"):
        read(book)
    assert tally_of(read(book, sheet="april")).read == 1
    with pytest.raises(BadFile, match="no sheet May; its sheets are March, April"):
        read(book, sheet="May")


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_must_be_stated(read, encoding):
    with pytest.raises(BadFile, match=f"not UTF-8.*{encoding}"):
        read(CSV.encode(encoding))
    assert rows_of(read(CSV.encode(encoding), encoding=encoding, fields=FIELDS)) == EXPECTED


def test_json_in_utf_16_must_say_so(read):
    with pytest.raises(BadFile, match=r"not UTF-8.*utf-16"):
        read('{"id": 1, "actual": 1}'.encode("utf-16"), "a.jsonl")


def test_a_format_layer_applies_to_a_file(read):
    truth = {"groundTruthData": {"data": "1", "encoding": "CSV"}, "eventMetadata": {"eventId": "a1"}}
    assert rows_of(read(json.dumps(truth), "truth.jsonl", format="sagemaker")) == rows_of(
        [decode([{"id": "a1", "actual": 1}])]
    )


@pytest.mark.parametrize("name", ["plain.csv", "lines.jsonl", "book.xlsx", "text.parquet"])
def test_progress_adds_up_to_the_size(read, tmp_path, small_blocks, name):
    read(SAVED[name], name)
    steps = []
    list(read_file(tmp_path / name, Source(), Config(), NOW, steps.append))
    assert sum(steps) == (tmp_path / name).stat().st_size
    assert min(steps) >= 0


def test_a_pipe_is_read(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=pipe.write_bytes, args=[CSV.encode()], daemon=True).start()
    assert rows_of(read_path(pipe, fields=FIELDS)) == EXPECTED


def test_json_does_not_wait_for_polars(tmp_path):
    (tmp_path / "a.jsonl").write_text(JSON_LINES)
    script = "import sys, tests.support.files as f; f.read_path(sys.argv[1]); print('polars' in sys.modules)"
    ran = subprocess.run(
        [sys.executable, "-c", script, tmp_path / "a.jsonl"], capture_output=True, check=True
    )
    assert ran.stdout.strip() == b"False"


@pytest.mark.parametrize(
    "table",
    [
        '"prediction"\t"actual"\n"1"\t1\t1\n"2"\t0\t1\n',
        '"prediction" "actual"\n"row 1" 1 1\n"row 2" 0 1\n',
        '"prediction","actual"\n"1",1,1\n"2",0,1\n',
        "   prediction  actual\n1           1       1 \n2           0       1\n",
        '"Fraud" report\nprediction,actual\n1,1\n0,1\n',
        "prediction,actual\n[1],tensor(1)\n['0'],[1.0]\n",
        '{"id": {"string": "a"}, "ts": {"long": 1767344400}, "prediction": {"int": 1}, "actual": [1]}\n'
        '{"id": "b", "model": {"string": "m"}, "score": {"double": 0.2}, "actual": {"boolean": true}}\n',
        '[{"prediction": [1], "actual": 1, "x": NaN}, {"score": [0.2], "actual": 1}]',
    ],
)
def test_what_r_python_and_avro_put_around_values_is_passed_over(read, table):
    pieces = read(table, "saved")
    assert (matrix(*pieces), rejects_of(pieces)) == ({("1", "1"): 1, ("1", "0"): 1}, [])


def test_unquoted_decimal_commas_are_not_taken_for_row_names(read):
    assert rejects_of(read("actual,score\n1,0,7\n0,0,2\n")) == [(2, "bad_row"), (3, "bad_row")]


def test_a_uuid_in_parquet_meets_the_same_id_as_text(read):
    keys = [uuid.UUID(int=1), uuid.UUID(int=2**127 + 5)]
    saved = parquet(pl.DataFrame({"id": [*(key.bytes for key in keys), b"sixteen letters!"], "actual": 1}))
    as_text = decode([{"id": str(key), "actual": 1} for key in (*keys, "sixteen letters!")])
    assert ids(read(saved)[0]) == ids(as_text)


VECTORS = [[0.1, 0.2, 0.7], [0.5, 0.3, 0.2]]


@pytest.mark.parametrize(
    "saved",
    [
        'p,actual\n"[0.1, 0.2, 0.7]",2\n"[0.5, 0.3, 0.2]",1\n',
        "p,actual\n[0.1 0.2 7.e-01],2\n[0.5  0.3  0.2 ],1\n",
        "p;actual\n{'0': 0.1, '1': 0.2, '2': 0.7};2\n{0: 0.5, 1: 0.3, 2: 0.2};1\n",
        parquet(pl.DataFrame({"p": VECTORS, "actual": [2, 1]})),
        parquet(pl.DataFrame({"p": VECTORS, "actual": [2, 1]}).cast({"p": pl.Array(pl.Float32, 3)})),
    ],
    ids=range(5),
)
def test_a_table_may_hold_a_list_of_probabilities(read, saved):
    assert matrix(*read(saved, fields={"probabilities": "p"})) == {("2", "2"): 1, ("1", "0"): 1}


def test_probabilities_may_have_a_column_for_each_class(read):
    fields = {"probabilities": {"no": "a", "yes": "b"}}
    (piece,) = read("a;b;actual\n0,2;0,8;yes\n90%;10%;yes\n0,5;x;no\n", fields=fields)
    assert matrix(piece) == {("yes", "yes"): 1, ("yes", "no"): 1}
    assert piece.score[:2].tolist() == pytest.approx([0.8, 0.1])
    assert "`probabilities` is not" in piece.rejects[0].detail


@pytest.mark.parametrize(
    ("rows", "is_total"),
    [
        ("a,1,1\nb,1,0\nc,1,1\n,3,2\n", True),
        ("a,1,1\nb,1,0\nc,1,1\nall,3,2\n", True),
        ("a,1,1\nb,0,1\n,1,2\n", True),
        ("a,0,0\nb,1,1\nc,1,1\nd,2,2\n", False),
        ("a,1,1\nb,1,1\nc,7,7\n", False),
    ],
)
def test_a_bare_row_of_sums_is_no_event(read, small_blocks, rows, is_total):
    pieces = read("id,prediction,actual\n" + "z,0,0\n" * 10 + rows)
    assert tally_of(pieces).rejected == ({"bad_row": 1} if is_total else {})


def test_an_error_in_a_score_costs_a_row_with_a_prediction_only_its_score(read):
    (piece,) = read("prediction,score,actual\n1,#DIV/0!,1\n,#DIV/0!,1\n")
    assert (matrix(piece), rejects_of([piece])) == ({("1", "1"): 1}, [(3, "bad_row")])

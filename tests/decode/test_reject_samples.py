"""A sample of a rejected event holds its position, its reason, its fields' names and the value at fault."""

import json

import pytest
from typer.testing import CliRunner

import monitor
from monitor.cli.app import app
from monitor.core.errors import MonitorError
from tests.support.formats import avro_record, capture, change, kserve, read
from tests.support.registry import Registry
from tests.support.rig import encoded, outcome, prediction

CARD = "4111111111111111"
PAYER = {"card": CARD, "name": "Ada Byron"}


def assert_private(text):
    assert CARD[:8] not in text and "Ada" not in text


@pytest.mark.parametrize(
    ("format", "event"),
    [
        ("json", outcome(1, 0.5, payer=PAYER)),
        ("json", outcome(PAYER, 1)),
        ("json", outcome(1, PAYER)),
        *(("json", prediction(1, 1) | {field: PAYER}) for field in ("ts", "model", "shadow", "version")),
        ("json", prediction(1, 1, ts=[CARD], segments={"payer": [CARD]})),
        ("json", {"id": 1, "limits": {CARD: 5, "Ada@example.com": 5, "Ada Byron": 5}}),
        ("json", encoded(outcome(1, 1, **PAYER))[:-1]),
        ("json", f"{CARD},Ada".encode()),
        ("json", encoded(PAYER) + b"\xff"),
        ("json", json.dumps([PAYER]).encode()),
        ("json", PAYER | {"photo": "x" * 2**20}),
        ("debezium", change("u", outcome(1, 0.5, **PAYER), before=PAYER)),
        ("debezium", change("u", [PAYER])),
        ("kserve", kserve({"predictions": [{"a": CARD, "b": "Ada"}]})),
        ("sagemaker", capture("a", f"{{{CARD}", "JSON")),
        *((format, PAYER) for format in ("kserve", "seldon", "sagemaker", "json_schema", "cloudevents")),
    ],
    ids=lambda _: "",
)
def test_no_other_value_is_kept(format, event):
    (sample,) = read([event], format=format).rejects
    assert_private(repr(sample))


def test_the_names_and_the_value_at_fault_are_kept():
    (sample,) = read([outcome(1, 1, ts="yesterday", payer=PAYER)]).rejects
    assert sample.excerpt == "fields: id, ts, actual, payer.card, payer.name"
    assert "'yesterday'" in sample.detail


def test_damaged_avro_is_not_quoted():
    with Registry() as registry:
        registry.register("s", {"schema": json.dumps(avro_record("Case", card="string", actual="int"))})
        sent = [b"\0\0\0\0\1\x22" + CARD.encode() + b"\xff" + end for end in (b"", b"\2\2")]
        rejects = read(sent, format="avro", registry=registry.url).rejects
    assert len(rejects) == 2
    assert_private(repr(rejects))


def test_a_tables_other_cells_are_not_shown(tmp_path):
    table = tmp_path / "in.csv"
    table.write_text(f"id,prediction,actual,who\n{CARD},1,0.5,Ada\n{CARD},#REF!,1,Ada\n7,1,1,Bo\n")
    result = CliRunner().invoke(app, ["replay", str(table), "--field", "segments=who", "--json"])
    assert len(json.loads(result.stdout)["rejects"]) == 2
    assert_private(result.output)


def test_a_first_row_that_is_no_header_is_not_shown(tmp_path):
    table = tmp_path / "in.csv"
    table.write_text(f"{CARD},Ada Byron,1,0\n7,Bo,1,1\n")
    with pytest.raises(MonitorError, match="has no column") as refusal:
        monitor.replay(table)
    assert_private(str(refusal.value))

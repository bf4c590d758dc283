"""A source's settings: where fields are, which events count, and what is wrong with a setting."""

from datetime import date, datetime
from decimal import Decimal

import numpy as np
import pytest
from pydantic import TypeAdapter, ValidationError

from monitor.config import Config
from monitor.config.sources import LiveSource, Source
from monitor.core.events import IngestCounters, Scope, Variant
from monitor.decode import Decoder, TableCells, decode_shared
from monitor.decode.records import Records
from tests.support.events import NOW, column, decode, ids, segments
from tests.support.rig import T, encoded, outcome, prediction


def id_of(text):
    return ids(decode([outcome(text, 1)]))[0]


def test_paths_reach_into_objects_and_lists():
    fields = {
        "id": "order.id",
        "prediction": "out[0].label",
        "score": "out.-1.p.1",
        "model": r"tags.ml\.model",
    }
    good = {"order": {"id": 7}, "out": [{"label": 1}, {"p": [0.75, 0.25]}], "tags": {"ml.model": "m"}}
    events = decode([good, good | {"order": "7"}, good | {"out": []}, good | {"tags": None}], fields=fields)
    assert ids(events) == [id_of(7)] * 2
    assert column(events.origin) == [Variant("m"), Variant("default")]
    assert events.score.tolist() == [0.25, 0.25]
    assert events.counters.rejected == {"no_id": 1, "no_label": 1}


def test_a_path_may_lie_within_another():
    sent = {"id": 1, "prediction": 1, "about": {"model": "m", "city": "Oslo"}}
    events = decode([sent], fields={"segments": "about", "model": "about.model"})
    assert (column(events.origin), segments(events)) == ([Variant("m")], [sent["about"]])


def test_keys_headers_and_constants():
    headers = [("pad", b"x" * 300), ("gone", None), ("ml.model", b"old"), ("ml.model", b"new")]
    records = {"keys": [b"k1", b"k2", None, b"\0\0\0\x07", b"\xff"], "headers": [headers, [], [], [], []]}
    fields = {"id": "$key", "model": "$header.ml.model", "actual": {"value": "1"}}
    events = decode([{}] * 5, records=records, fields=fields)
    assert ids(events) == [id_of("k1"), id_of("k2"), id_of(7)]
    assert (column(events.origin), column(events.label)) == ([Scope("new"), Scope(), Scope()], ["1"] * 3)
    assert events.counters.rejected == {"no_id": 1, "bad_id": 1}


def test_a_path_within_a_json_key():
    events = decode([{"actual": 1}] * 2, records={"keys": [b'{"id": 7}', b"7"]}, fields={"id": "$key.id"})
    assert (ids(events), events.counters.rejected) == ([id_of(7)], {"no_id": 1})


def test_a_field_mapped_to_null_is_ignored():
    events = decode([prediction(1, 1, actual=0, segments=["a"])], fields={"actual": None, "segments": None})
    assert (column(events.origin), events.counters.rejected) == ([Variant("m")], {})


def test_ids_can_lose_a_prefix_and_their_case():
    events = decode(
        [outcome(id, 1) for id in ("TX-Ab", "aB", "tx-7", "TX-")], id_prefix="TX-", id_case="lower"
    )
    assert (ids(events), events.counters.rejected) == (
        [id_of("ab"), id_of("ab"), id_of("tx-7")],
        {"no_id": 1},
    )


def test_rows_of_one_request():
    sent = [outcome("r", 1, n=n) for n in (0, None, 2, "2", -1)]
    events = decode(sent, fields={"row": "n"})
    assert ids(events) == [id_of("r"), id_of("r"), id_of("r#2"), id_of("r#2")]
    assert events.counters.rejected == {"bad_id": 1}


@pytest.mark.parametrize(
    ("places", "expected"),
    [
        (["user.country", "tier", "version"], {"country": "NL", "tier": "2"}),
        (["user.country", "shop.country"], {"user.country": "NL", "shop.country": "BE"}),
        ({"land": "user.country", "site": {"value": "eu"}}, {"land": "NL", "site": "eu"}),
        ("user", {"country": "NL"}),
        ("user.country", {"country": "NL"}),
    ],
)
def test_ways_to_name_segments(places, expected):
    sent = prediction(1, 1, user={"country": "NL"}, shop={"country": "BE"}, tier=2, version=1)
    assert segments(decode([sent], fields={"segments": places})) == [expected]


def test_where_skips_events_before_they_are_checked():
    where = {"why.code": ["fraud", "Stolen_Card", None], "final": "true"}
    sent = [{"why": {"code": code}, "final": True} for code in ("FRAUD", "stolen_card", None, "refund", [1])]
    sent.append({"final": False, "ts": "soon"})
    events = decode([outcome(1, 1) | event for event in sent], where=where)
    assert (events.offset.tolist(), events.counters) == ([0, 1, 2], IngestCounters(read=6, skipped=3))


def test_sources_that_share_a_topic_count_each_record_once():
    sent = [
        outcome(1, 1, kind="a"),
        outcome(2, 1, kind="b"),
        outcome(3, 0.5, kind="b"),
        {"kind": "c"},
        b"{",
        None,
    ]
    decoders = [Decoder(Source(where={"kind": kind}), Config()) for kind in "ab"]
    pieces = decode_shared(decoders, Records.of(list(map(encoded, sent))), NOW)
    total = IngestCounters()
    for piece in pieces:
        total.add(piece.counters)
    assert [piece.offset.tolist() for piece in pieces] == [[0], [1]]
    assert total == IngestCounters(
        read=6, tombstones=1, skipped=1, rejected={"bad_json": 1, "score_as_label": 1}
    )
    assert sorted(sample.offset for piece in pieces for sample in piece.rejects) == [2, 4]


def table(source=None, **columns):
    rows = np.arange(len(next(iter(columns.values())))) + 2
    cells = TableCells("labels.csv", "digest", rows, np.zeros_like(rows), columns)
    return Decoder(source or Source(), Config()).decode_table(cells, NOW)


def test_an_empty_cell_is_a_label_that_has_not_come():
    events = table(id=["7.0", "007", Decimal("8.00"), "9"], actual=["1", None, True, "0.5"])
    assert ids(events) == [id_of(7), id_of(8)]
    assert events.counters == IngestCounters(read=4, skipped=1, rejected={"score_as_label": 1})
    assert events.rejects[0][2:] == ("labels.csv", 5, "fields: id, actual")


def test_a_table_takes_cells_of_any_type():
    source = Source(fields={"score": "p.win"}, timezone="Asia/Tokyo")
    assert "p.win" in Decoder(source, Config()).paths
    times = [datetime(2026, 1, 15, 21), date(2026, 1, 2), "02.01.2026"]  # noqa: DTZ001
    events = table(source, ts=times, actual=[1, None, 0], **{"p.win": ["0.9", Decimal("0.1"), 1]})
    assert column(events.label) == ["1", "0", "1", "1", "0"]
    assert events.at[0] == T * 10**6
    assert events.at[1] == events.at[2]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"topic": None}, "needs a `topic`, a `topic_pattern` or a `file`"),
        ({"file": "a.csv"}, "make it two sources"),
        ({"topic": "scores-*"}, "give a regular expression as `topic_pattern`"),
        ({"topic": None, "topic_pattern": "*.scores"}, "for any text write .*"),
        ({"format": "kserv"}, "did you mean 'kserve'?"),
        ({"format": "xml"}, "use one of cloudevents, json"),
        ({"format": ["seldon", "kserve"]}, "cannot be both kserve and seldon"),
        ({"format": "avro"}, "add `registry: "),
        ({"fields": {"predictoin": "y"}}, "did you mean 'prediction'?"),
        ({"fields": {"actual": 1}}, "a constant such as {value: 1}"),
        ({"fields": {"actual": {"valeu": 1}}}, "a constant such as {value: 1}"),
        ({"fields": {"id": {"value": 1}}}, "id cannot be a constant"),
        ({"fields": {"id": " "}}, "a path cannot be empty"),
        ({"fields": {"id": "$headers.id"}}, "write $key, $key.PATH, $header.NAME"),
        ({"fields": {"segments": {"a": ["b"]}}}, "segments.a must be a path"),
        ({"fields": {"segments": [{"a": "b"}]}}, "segments must be"),
        ({"where": {"a": {"b": 1}}}, "for a nested field write a.b"),
        ({"timezone": "europe/amsterdm"}, "such as Europe/Amsterdam"),
        ({"timezone": "../etc"}, "is not a time zone"),
        ({"date_format": "DD/MM/YYYY"}, "write one like %d/%m/%Y"),
        ({"encoding": "latin-99"}, "is not an encoding"),
        ({"deletes_withdraw": True}, "add `format: debezium`"),
        ({"fields": {"ts": "$envelope.time"}}, "needs a `format` with an envelope"),
        ({"topic": None, "file": "a.csv", "fields": {"id": "$key"}}, "a file has no keys or headers"),
        ({"registry": {"url": "http://registry", "token": "hunter2\nx"}}, "one line of ASCII"),
        ({"registry": "me:hunter2@registry"}, "give an address such as"),
        ({"registry": "http://me:hunter2/x@registry"}, "any password under `password`"),
    ],
)
def test_a_wrong_setting_is_named_with_the_way_out(settings, message):
    with pytest.raises(ValidationError) as caught:
        TypeAdapter(LiveSource).validate_python({"topic": "t"} | settings)
    said = caught.value.errors()[0]["msg"]
    assert message in said
    assert "hunter2" not in said


@pytest.mark.parametrize(
    ("key", "id"),
    [
        *((n.to_bytes(8, signed=True), n) for n in (0, 42, -7, 2**40, 0x1941424344454647)),
        ((70_000).to_bytes(4), 70_000),
        *((text.encode(), text) for text in ("ord-0042", "1234", "1234567\n", "größ-7")),
    ],
)
def test_a_key_may_be_one_of_javas_numbers(key, id):
    events = decode([{"actual": 1}], records={"keys": [key]}, fields={"id": "$key"})
    assert ids(events) == ids(decode([outcome(id, 1)]))

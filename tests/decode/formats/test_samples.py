"""Every format's sample gives the same matrix, and no damage to it crashes the decoder."""

import json
import os
from random import Random

import pytest

from tests.support.events import BASE_MATRIX, matrix
from tests.support.formats import SAMPLES, Sent, read
from tests.support.rig import base_set, encoded

ROUNDS = int(os.environ.get("MONITOR_FUZZ_ROUNDS", 600))
ODD = [
    None,
    True,
    0,
    -1,
    0.5,
    1e308,
    10**400,
    float("nan"),
    float("-inf"),
    "",
    "\0",
    "\ud800",
    "x" * 300,
    "AA==",
    "1",
]
ODD += [[], [[]], [None], [1, [2]], [0.5, 0.5], [10**400, 0.5], {}, {"": {}}, {"scale": -5, "value": "AQ=="}]


@pytest.mark.parametrize("sample", SAMPLES)
def test_a_sample_gives_the_base_matrix(sample, registry):
    pieces = [read(sent, **source) for source, sent in sample(registry)]
    assert [piece.rejects for piece in pieces if piece.rejects] == []
    assert matrix(*pieces) == BASE_MATRIX


def plain_json(_):
    extra = {
        "ts": "2026-01-15T12:00:00.5+01:00",
        "score": 0.5,
        "segments": {"a": "b"},
        "version": 1,
        "shadow": 0,
    }
    extra |= {"p": {"q": [0.5, 0.5]}, "day": "15 Jan 2026 1:30 pm", "n": 1}
    sent = [Sent(event | extra, [("h", b"m")], {"id": 1}) for event in base_set()]
    fields = {"id": "$key.id", "model": "$header.h", "probabilities": "p.q", "ts": "day", "row": "n"}
    return [({}, sent), ({"fields": fields, "where": {"shadow": 0}, "timezone": "Asia/Tokyo"}, sent)]


def damaged_bytes(data, random):
    at = random.randrange(len(data) + 1)
    patch = random.choice([b"", random.randbytes(1), b"\xff" * 9, b"9", data[random.randrange(at + 1) : at]])
    return data[:at] + patch + data[at + random.choice([0, 1, 1, 5, len(data)]) :]


def damaged_value(value, random):
    if not isinstance(value, dict | list) or not value or random.random() < 0.15:
        return random.choice(ODD)
    copy = value.copy()
    place = random.choice(list(value) if isinstance(value, dict) else range(len(value)))
    copy[place] = damaged_value(value[place], random)
    if random.random() < 0.1:
        del copy[place]
    return copy


def damaged(data, random):
    try:
        if random.random() < 0.6:
            return json.dumps(damaged_value(json.loads(data), random)).encode()
    except ValueError:
        pass
    return damaged_bytes(data, random)


def damaged_record(record, random):
    if record.headers and random.random() < 0.2:
        name, value = random.choice(record.headers)
        return record._replace(headers=[*record.headers, (name, damaged_bytes(value, random))])
    part = "key" if record.key and random.random() < 0.2 else "value"
    return record._replace(**{part: damaged(encoded(getattr(record, part)) or b"", random)})


@pytest.mark.parametrize("sample", [*SAMPLES, plain_json])
def test_damaged_records_crash_nothing_and_spoil_no_others(sample, registry):
    random = Random(sample.__name__)
    for source, sent in sample(registry):
        rounds = ROUNDS // 10 if "registry" in source else ROUNDS  # each new schema id costs a request
        broken = [damaged_record(random.choice(sent), random) for _ in range(rounds)]
        clean, mixed = read(sent, **source), read(sent + broken, **source)
        assert mixed.counters.rejected
        assert len(clean.offset)
        assert mixed.counters.read >= len(sent) + len(broken)
        assert mixed.low[mixed.offset < len(sent)].tolist() == clean.low.tolist()
        assert mixed.at[mixed.offset < len(sent)].tolist() == clean.at.tolist()
        assert all(b"\0" not in (reject.detail + reject.excerpt).encode() for reject in mixed.rejects)

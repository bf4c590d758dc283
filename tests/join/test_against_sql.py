"""Any events, in any order and batches, with restarts, give the counts of a plain SQL query."""

import sqlite3
from collections import Counter
from contextlib import closing
from shutil import rmtree
from unittest.mock import patch

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from monitor import intake
from monitor.join import index
from monitor.join.rows import Rows
from monitor.times import DAY, HOUR, MINUTE
from tests.support.rig import Rig, T, cells

# Few times, so that many events tie, on both sides of the edges of steps, hours and windows.
TIMES = st.sampled_from([T - 4 * DAY, T - 3 * DAY + 5, T - HOUR, T - 1, T, T + 59, T + 60, T + 40 * MINUTE])
IDS, MODELS, LABELS = st.sampled_from("abcde"), st.sampled_from(["m", "n"]), st.sampled_from("xyz")
PREDICTIONS = st.fixed_dictionaries(
    {"id": IDS, "ts": TIMES, "model": MODELS, "prediction": LABELS},
    optional={
        "version": st.sampled_from("12"),
        "segments": st.fixed_dictionaries({"os": st.sampled_from("pq")}),
    },
)
OUTCOMES = st.fixed_dictionaries(
    {"id": IDS, "ts": TIMES, "actual": st.none() | LABELS}, optional={"model": MODELS}
)
PAUSES = st.sampled_from([0, 0, MINUTE, 7 * MINUTE, HOUR, 20 * HOUR, 2 * DAY])
BETWEEN = st.sampled_from(["nothing", "nothing", "restart", "restart without the cache"])
WINDOWS = {"5m": 5 * MINUTE, "1h": HOUR, "24h": DAY, "3d": 3 * DAY}

PAIRS = """
WITH counted AS (
    SELECT *, ROW_NUMBER() OVER (PARTITION BY id, model, version ORDER BY ts, read DESC) AS place
    FROM events WHERE prediction IS NOT NULL
), outcomes AS (SELECT * FROM events WHERE prediction IS NULL)
SELECT model, version, os, prediction, ts,
    (SELECT actual FROM outcomes o WHERE o.id = p.id AND COALESCE(o.model, p.model) = p.model
     ORDER BY o.model IS NULL, o.ts DESC, o.read DESC LIMIT 1),
    (SELECT MAX(MIN(o.ts), p.ts) FROM outcomes o
     WHERE o.id = p.id AND COALESCE(o.model, p.model) = p.model AND actual IS NOT NULL)
FROM counted p WHERE place = 1
"""


@st.composite
def stories(draw):
    events = draw(st.lists(PREDICTIONS | OUTCOMES, min_size=8, max_size=40))
    events = draw(st.permutations(events + draw(st.lists(st.sampled_from(events), max_size=15))))
    cuts = sorted(draw(st.sets(st.integers(1, len(events) - 1), max_size=9)))
    return [
        (events[a:b], draw(PAUSES), draw(BETWEEN)) for a, b in zip([0, *cuts], [*cuts, None], strict=True)
    ]


def sql_pairs(events):
    with closing(sqlite3.connect(":memory:")) as db:
        db.execute("CREATE TABLE events (read, id, ts, model, version, prediction, actual, os)")
        for read, event in enumerate(events):
            fields = [event.get(name) for name in ("id", "ts", "model", "version", "prediction", "actual")]
            db.execute(
                "INSERT INTO events VALUES (?,?,?,?,?,?,?,?)",
                [read, *fields, event.get("segments", {}).get("os")],
            )
        return db.execute(PAIRS).fetchall()


def hourly_counts(pairs):
    counts = Counter()
    for model, version, os, predicted, made, actual, labelled in pairs:
        segments = [(None, None), *(each for each in [("version", version), ("os", os)] if each[1])]
        for clock, at in [("prediction", made)] + [("label", labelled)] * (actual is not None):
            counts.update((at // HOUR * HOUR, clock, model, *each, actual, predicted) for each in segments)
    return counts


def stored_counts(rig):
    epoch = "unixepoch(hour)" if rig.database.file else "CAST(EXTRACT(EPOCH FROM hour) AS bigint)"
    rows = rig.sql(f"SELECT {epoch}, clock, model, segment, value, actual, predicted, n FROM mcc_counts")
    return {row[:-1]: row[-1] for row in rows}


def fresh_sum(pairs, model, start, end):
    labelled = [pair for pair in pairs if pair[0] == model and pair[5] is not None]
    return Counter((actual, predicted) for *_, predicted, _, actual, at in labelled if start <= at < end)


def tell(rig, story):
    read = []
    for events, pause, between in story:
        read += events
        rig.send(events).advance(rig.now + pause + MINUTE)
        pairs = sql_pairs(read)
        assert stored_counts(rig) == hourly_counts(pairs)
        for model in rig.status()["models"]:
            assert cells(model["total"]) == fresh_sum(pairs, model["model"], 0, 2**40)
            for name, seconds in WINDOWS.items():
                start = rig.now - seconds
                start -= start % HOUR if seconds > 2 * DAY else 0
                assert cells(model["windows"][name]) == fresh_sum(pairs, model["model"], start, rig.now)
        if "cache" in between:
            rmtree(intake.cache_folder(rig.config, rig.database), ignore_errors=True)
        if "restart" in between:
            rig.restart()


def check(url, story, large):
    # The horizon is just long enough to forget nothing, so that ids cross generations.
    rig = Rig(url, now=T, windows=list(WINDOWS), horizon="21d")
    with closing(rig.database), patch.object(index, "LARGE", large):
        tell(rig, story)


@settings(max_examples=60)
@given(stories(), st.sampled_from([4, 50_000]))
def test_on_sqlite(tmp_path_factory, story, large):
    check(f"sqlite:///{tmp_path_factory.mktemp('story')}/monitor.db", story, large)


@settings(max_examples=8)
@given(stories())
def test_on_postgresql(postgres_server, story):
    check(postgres_server.create_database(), story, 4)


@given(st.lists(st.tuples(st.sampled_from([0, 1, 2, 5, 2**63, 2**63 + 1]), st.integers(0, 2)), max_size=30))
def test_ids_whose_hashes_nearly_collide_stay_apart_and_in_order(hashes):
    high, low = np.array(hashes, np.uint64).reshape(-1, 2).T
    order = Rows.empty().but(high=high, low=low).order()
    assert order.tolist() == sorted(range(len(hashes)), key=hashes.__getitem__)

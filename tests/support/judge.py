"""Random stories of events, and the plain SQL query that judges their counts."""

import sqlite3
from collections import Counter
from contextlib import closing

from hypothesis import strategies as st

from monitor.core.times import DAY, HOUR, MINUTE
from tests.support.rig import T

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
    epoch = (
        "CAST(strftime('%s', hour) AS integer)"
        if rig.database.file
        else "CAST(EXTRACT(EPOCH FROM hour) AS bigint)"
    )
    rows = rig.sql(f"SELECT {epoch}, clock, model, segment, value, actual, predicted, n FROM mcc_counts")
    return {row[:-1]: row[-1] for row in rows}

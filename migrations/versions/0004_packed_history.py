"""Packs the hourly counts and the scores more tightly, and records when names were last used."""

import numpy as np
import sqlalchemy as sa
import zstandard
from alembic import op

revision = "0004"
down_revision = "0003"

_HOUR, _DAY = 3600, 86_400
_HOURS = range(8)
_PERIOD = len(_HOURS) * _HOUR
_BLOBS_AT_ONCE = 500


def upgrade() -> None:
    _pack_counts()
    _pack_scores()
    for table in ("series", "labels", "labellers"):
        op.add_column(table, sa.Column("last_day", sa.Integer(), nullable=False, server_default="0"))
    op.execute(f"""
        UPDATE series SET last_day =
            coalesce((SELECT max(period) FROM counts WHERE series = series.id AND clock = 1), 0) / {_DAY}
    """)
    op.add_column("shards", sa.Column("leapt_at", sa.BigInteger()))
    op.add_column("evaluation", sa.Column("expired_to", sa.BigInteger(), nullable=False, server_default="0"))
    op.create_table(
        "deletions",
        sa.Column("model", sa.Text(), nullable=False),
        sa.Column("at", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("model", name="pk_deletions"),
    )


# --- Counts


def _pack_counts() -> None:
    sqlite = op.get_context().dialect.name == "sqlite"
    if sqlite:
        op.execute("DROP VIEW mcc_counts")
    else:
        op.execute("ALTER INDEX pk_counts RENAME TO pk_mcc_unpacked_counts")
    op.drop_index("ix_counts_series_counts_clock_counts_hour", "counts")
    op.rename_table("counts", "mcc_unpacked_counts")
    op.create_table(
        "counts",
        sa.Column("clock", sa.SmallInteger(), autoincrement=False, nullable=False),
        sa.Column("period", sa.BigInteger(), autoincrement=False, nullable=False),
        *(
            sa.Column(name, sa.Integer(), autoincrement=False, nullable=False)
            for name in ("series", "actual", "predicted")
        ),
        *(sa.Column(f"n{hour}", sa.BigInteger(), nullable=False, server_default="0") for hour in _HOURS),
        sa.PrimaryKeyConstraint("clock", "period", "series", "actual", "predicted", name="pk_counts"),
        sqlite_with_rowid=False,
    )
    op.create_index("ix_counts_series_counts_clock_counts_period", "counts", ["series", "clock", "period"])
    for clock in range(3):
        _move_counts(clock, sqlite)
    if not sqlite:
        # Every row of a page is added to at once. With room beside them, the new versions stay in that page.
        op.execute("ALTER TABLE counts SET (fillfactor = 48)")
    _create_view(sqlite)
    op.drop_table("mcc_unpacked_counts")


def _move_counts(clock: int, sqlite: bool) -> None:
    """Moves a period at a time, inside the database. SQLite reuses the pages that each one frees."""
    following = sa.text(f"SELECT min(hour) FROM mcc_unpacked_counts WHERE clock = {clock} AND hour >= :end")
    end = -(2**62)
    while (first := op.get_bind().scalar(following, {"end": end})) is not None:
        start = first // _PERIOD * _PERIOD
        end = start + _PERIOD
        own = f"FROM mcc_unpacked_counts WHERE clock = {clock} AND hour >= {start} AND hour < {end}"
        sums = ", ".join(f"sum(CASE WHEN hour = {start + hour * _HOUR} THEN n ELSE 0 END)" for hour in _HOURS)
        op.execute(f"""
            INSERT INTO counts SELECT {clock}, {start}, series, actual, predicted, {sums} {own} AND n <> 0
            GROUP BY series, actual, predicted ORDER BY series, actual, predicted
        """)
        if sqlite:
            op.execute(f"DELETE {own}")


def _create_view(sqlite: bool) -> None:
    """Replaces the view on PostgreSQL, which keeps its grants and the views that users built on it."""
    timestamp = "datetime({}, 'unixepoch')" if sqlite else "to_timestamp({})"
    hours = " UNION ALL ".join(f"SELECT {hour} AS place" for hour in _HOURS)
    n = f"CASE place {' '.join(f'WHEN {hour} THEN n{hour}' for hour in _HOURS)} END"
    op.execute(f"""
        CREATE {"" if sqlite else "OR REPLACE "}VIEW mcc_counts AS
        SELECT {timestamp.format(f"period + {_HOUR} * place")} AS hour,
               CASE clock WHEN 0 THEN 'label' ELSE 'prediction' END AS clock,
               model, NULLIF(segment, '') AS segment, CASE WHEN segment <> '' THEN value END AS value,
               NULLIF(actuals.label, '') AS actual, predictions.label AS predicted, {n} AS n
        FROM counts
        JOIN series ON series.id = counts.series
        JOIN labels AS actuals ON actuals.id = counts.actual
        JOIN labels AS predictions ON predictions.id = counts.predicted
        CROSS JOIN ({hours}) AS hours
        WHERE counts.clock IN (0, 1) AND {n} <> 0
    """)


# --- Scores


def _pack_scores() -> None:
    db = op.get_bind()
    scores = sa.Table("scores", sa.MetaData(), autoload_with=db)
    keys = [scores.c[name] for name in ("width", "series", "clock", "at")]
    page = sa.select(*keys, scores.c.bins).order_by(*keys).limit(_BLOBS_AT_ONCE)
    compressor, decompressor = zstandard.ZstdCompressor(1), zstandard.ZstdDecompressor()

    def packed(blob: bytes) -> bytes:
        old = np.frombuffer(decompressor.decompress(blob[1:]), f"<i{blob[0]}").reshape(4, -1).astype("<i8")
        old[1] = np.diff(old[1], prepend=0) % 2**16
        size = max((int(old.view("<u8").max()).bit_length() + 7) // 8, 1)
        planes = old.view(np.uint8).reshape(4, -1, 8).transpose(2, 0, 1)[:size]
        return bytes([size]) + compressor.compress(planes.tobytes())

    rows = db.execute(page).all()
    while rows:
        # Rows that are written anew fill their pages, where shrinking them in place would leave holes.
        first, last = (sa.tuple_(*row[:-1]) for row in (rows[0], rows[-1]))
        db.execute(sa.delete(scores).where(sa.tuple_(*keys) >= first, sa.tuple_(*keys) <= last))
        db.execute(sa.insert(scores), [row._asdict() | {"bins": packed(row.bins)} for row in rows])
        rows = db.execute(page.where(sa.tuple_(*keys) > last)).all()

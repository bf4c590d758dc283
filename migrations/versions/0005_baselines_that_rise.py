"""Adds to each stored baseline its pace, its weekly gains and the noise of its shift."""

import msgspec
import numpy as np
import sqlalchemy as sa
import zstandard
from alembic import op

revision = "0005"
down_revision = "0004"

_NAMES = ("baselines", "prediction_shift.runs")


def upgrade() -> None:
    db = op.get_bind()
    states, savepoints = (
        sa.Table(name, sa.MetaData(), autoload_with=db) for name in ("rule_states", "savepoints")
    )
    query = sa.select(states.c.name, states.c.series, states.c.state).where(states.c.name.in_(_NAMES))
    rows = [
        {"of": name, "number": series, "new": _converted(state)} for name, series, state in db.execute(query)
    ]
    if rows:
        own = states.c.name == sa.bindparam("of"), states.c.series == sa.bindparam("number")
        db.execute(states.update().where(*own).values(state=sa.bindparam("new")), rows)

    # A savepoint holds a copy of those rows.
    for number in db.scalars(sa.select(savepoints.c.id)).all():
        packed = db.execute(sa.select(savepoints.c.state).where(savepoints.c.id == number)).scalar_one()
        (copies, *others), *rest = msgspec.msgpack.decode(zstandard.decompress(packed))
        copies = [
            (name, series, _converted(state) if name in _NAMES else state) for name, series, state in copies
        ]
        packed = zstandard.compress(msgspec.msgpack.encode([[copies, *others], *rest]), 1)
        db.execute(savepoints.update().where(savepoints.c.id == number).values(state=packed))


def _converted(record: bytes) -> bytes:
    """Returns a record of version 1 as one of version 2. Both are packed fields, with no padding."""
    slots = (len(record) - 689) // 280  # of classes
    progress_at = 13 + 8 * slots
    sums_at = progress_at + 120 + 248 * slots
    variance_at = sums_at + 248 + 24 * slots
    needs_at = variance_at + 71
    steps, _, seconds = np.frombuffer(record, "<i8", 3, progress_at).tolist()

    # The predictions' shift varies about as much as the model's part of the drop, so it starts with that.
    sums = np.frombuffer(record, "<f8", 24, sums_at).reshape(2, 2, 6)[:, [0, 1, 0]]
    variance = np.frombuffer(record, "<f4", 16, variance_at).reshape(2, 8)[[0, 1, 0]]
    return b"".join(
        [
            b"\2",
            record[1:sums_at],
            sums.tobytes(),
            record[sums_at + 192 : variance_at],
            variance.tobytes(),
            record[variance_at + 64 : needs_at + 8],  # The pairs that the next stage needs are left out.
            np.array(seconds / max(steps, 1), "<f8").tobytes(),  # the pace
            record[progress_at : progress_at + 24],  # the progress at the last refresh
            bytes(40),  # No week has shown a gain yet.
            np.array(seconds, "<i8").tobytes(),  # the start of this week
            record[needs_at + 16 : needs_at + 66],  # the open drop
            bytes(16),  # No recovery has left a loss.
            record[needs_at + 66 :],
        ]
    )

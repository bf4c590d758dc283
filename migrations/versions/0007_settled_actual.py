"""Adds `settled_actual` to the view `mcc_counts`, and the table of settings that it reads."""

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"

_HOURS = range(8)


def upgrade() -> None:
    op.create_table(
        "settling_models",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("settle", sa.BigInteger(), nullable=False),
        sa.Column("default_outcome", sa.Text()),
        sa.PrimaryKeyConstraint("name", name="pk_settling_models"),
    )
    sqlite = op.get_context().dialect.name == "sqlite"
    if sqlite:
        op.execute("DROP VIEW mcc_counts")
    # On PostgreSQL, replacing the view keeps its grants and the views that users built on it.
    timestamp = "datetime({}, 'unixepoch')" if sqlite else "to_timestamp({})"
    hours = " UNION ALL ".join(f"SELECT {hour} AS place" for hour in _HOURS)
    n = f"CASE place {' '.join(f'WHEN {hour} THEN n{hour}' for hour in _HOURS)} END"
    op.execute(f"""
        CREATE {"" if sqlite else "OR REPLACE "}VIEW mcc_counts AS
        SELECT {timestamp.format("period + 3600 * place")} AS hour,
               CASE clock WHEN 0 THEN 'label' ELSE 'prediction' END AS clock,
               model, NULLIF(segment, '') AS segment, CASE WHEN segment <> '' THEN value END AS value,
               NULLIF(actuals.label, '') AS actual, predictions.label AS predicted, {n} AS n,
               CASE WHEN clock = 0 OR settle IS NULL
                      OR period + 3600 * (place + 1) + settle <= (SELECT max(evaluated_to) FROM evaluation)
                    THEN COALESCE(NULLIF(actuals.label, ''), default_outcome) END AS settled_actual
        FROM counts
        JOIN series ON series.id = counts.series
        JOIN labels AS actuals ON actuals.id = counts.actual
        JOIN labels AS predictions ON predictions.id = counts.predicted
        CROSS JOIN ({hours}) AS hours
        LEFT JOIN settling_models ON settling_models.name = series.model
        WHERE counts.clock IN (0, 1) AND {n} <> 0
    """)

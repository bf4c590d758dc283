"""Stores incidents, deliveries and settings, and gives columns their standard names."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    _rename_columns()
    op.create_table(
        "settings",
        sa.Column("id", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("stated", sa.JSON(), nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_settings"),
    )


def _rename_columns() -> None:
    op.drop_index("ix_chunks_ledger_chunks_last", "chunks")
    for table, old, new in (
        ("leases", "troubles", "errors"),
        ("shards", "complete_to", "watermark"),
        ("checkpoints", "tally", "counters"),
        ("evaluation", "thinned_to", "downsampled_to"),
        ("chunks", "ledger", "name"),
    ):
        op.alter_column(table, old, new_column_name=new)
    op.create_index("ix_chunks_name_chunks_last", "chunks", ["name", "last"])
    op.rename_table("grain", "bucket_width")

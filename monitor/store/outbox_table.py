"""The notices that each channel has been sent, or has still to be."""

from sqlalchemy import JSON, Boolean, Column, Double, Index, Integer, Table, Text, UniqueConstraint

from monitor.store.schema import Moment, Serial, column, metadata

outbox = Table(
    "outbox",
    metadata,
    Column("id", Serial, primary_key=True),
    column("channel", Text),
    column("key", Text),
    column("incident", Text),
    column("firing", Boolean),
    column("page", Boolean),
    column("queued_at", Moment),
    column("state", Text),
    column("tries", Integer),
    Column("tried_at", Double),
    column("retry_at", Double),
    Column("error", Text),
    column("alert", JSON),
    # A notice that is queued again, after a commit whose answer was lost, is still sent once.
    UniqueConstraint("channel", "key", name="uq_outbox_key"),
    Index(None, "channel", "state", "id"),
    Index(None, "incident", "channel"),
)

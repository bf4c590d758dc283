"""The tables of the alerting path."""

from sqlalchemy import JSON, BigInteger, Boolean, Column, Index, Integer, LargeBinary, Table, Text, text

from monitor.store.schema import Moment, Serial, column, key, metadata

_OPEN = text("resolved_at IS NULL")

alerts = Table(
    "alerts",
    metadata,
    Column("id", Serial, primary_key=True),
    # Empty rather than null where there is none, since nulls never collide in an index.
    column("model", Text),
    column("segment", Text),
    column("rule", Text),
    column("severity", Text),
    column("began_at", Moment),
    column("fired_at", Moment),
    Column("resolved_at", Moment),
    column("reason", Text),
    column("summary", Text),
    column("details", JSON),
    column("facts", JSON),
    Column("before", JSON(none_as_null=True)),
    Column("since", JSON(none_as_null=True)),
    column("no_data", Boolean),
    Column("acknowledged_at", Moment),
    Column("acknowledged_by", Text),
    column("incident", Text),
    column("escalations", Integer),
    column("tags", JSON),
    Column("runbook", Text),
    Column("url", Text),
    # Keeps a rule from having two open alerts on one series.
    Index(
        "uq_alerts_open", "model", "segment", "rule", unique=True, sqlite_where=_OPEN, postgresql_where=_OPEN
    ),
    Index(None, "model", "fired_at"),
)

transitions = Table(
    "transitions",
    metadata,
    Column("id", Serial, primary_key=True),
    column("alert", BigInteger),
    column("at", Moment),
    column("reason", Text),
    column("summary", Text),
    Index(None, "alert"),
)

# What was last sent of each incident that still owes a resolve.
announced = Table("announced", metadata, key("incident", Text), column("state", LargeBinary))

# What each rule has learnt about each series.
memories = Table(
    "memories", metadata, key("name", Text), key("series", Integer), column("state", LargeBinary)
)

# --- What people have asked for

silences = Table(
    "silences",
    metadata,
    Column("id", Serial, primary_key=True),
    column("model", Text),
    Column("segment", Text),
    Column("rule", Text),
    column("until", Moment),
    Column("by", Text),
    Column("comment", Text),
)

retirements = Table("retirements", metadata, key("model", Text), column("at", Moment))

# Baselines that the daemon has yet to start afresh, or to pin.
baseline_requests = Table(
    "baseline_requests",
    metadata,
    Column("id", Serial, primary_key=True),
    column("model", Text),
    Column("segment", Text),
    Column("period", JSON(none_as_null=True)),
    Column("cells", JSON(none_as_null=True)),
)

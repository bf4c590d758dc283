"""Every table, in the order that data reaches them."""

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    Double,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    SmallInteger,
    Table,
    Text,
    UniqueConstraint,
    text,
)
from sqlalchemy.types import TypeEngine

metadata = MetaData(naming_convention={"pk": "pk_%(table_name)s", "ix": "ix_%(column_0_N_label)s"})

# Whole seconds since the epoch, which no driver can put in the wrong zone. The views show timestamps.
Moment = BigInteger
# SQLite only counts up a key whose type is spelt INTEGER.
Serial = BigInteger().with_variant(Integer, "sqlite")


def key(name: str, kind: type[TypeEngine]) -> Column:  # type: ignore[type-arg]
    return Column(name, kind, primary_key=True, autoincrement=False)


def column(name: str, kind: type[TypeEngine]) -> Column:  # type: ignore[type-arg]
    return Column(name, kind, nullable=False)


def zero_at_first(name: str, kind: type[TypeEngine]) -> Column:  # type: ignore[type-arg]
    return Column(name, kind, nullable=False, server_default="0")


# --- Who may write, and how far the work has come

leases = Table(
    "leases",
    metadata,
    key("name", Text),
    column("epoch", BigInteger),
    Column("holder", Text),
    column("beat", BigInteger),
    Column("seen_at", Moment),
    Column("errors", JSON),
    # Makes the epoch a key, so that raising it waits for writers while a heartbeat does not.
    UniqueConstraint("name", "epoch", name="uq_leases_epoch"),
)

shards = Table(
    "shards",
    metadata,
    key("shard", Integer),
    Column("watermark", Moment),
    column("lag", BigInteger),
    Column("newest_forgotten", BigInteger),  # microseconds
    column("forgotten_batch", BigInteger),
    column("first_offsets", JSON),
    column("inherits_after", BigInteger),
    Column("leapt_at", Moment),
)

# A sample of ids, and the shard in which each turned up.
sightings = Table(
    "sightings",
    metadata,
    key("hash", BigInteger),
    column("shard", Integer),
    column("at", Moment),
    Column("also_in", Integer),
    Index(None, "also_in"),
)

evaluation = Table(
    "evaluation",
    metadata,
    key("id", Integer),
    Column("evaluated_to", Moment),
    column("downsampled_to", Moment),
    zero_at_first("expired_to", Moment),
)

savepoints = Table(
    "savepoints",
    metadata,
    Column("id", Serial, primary_key=True),
    column("evaluated_to", Moment),
    column("batches", JSON),
    column("state", LargeBinary),
)

# The settings that figures depend on, as the last daemon or replay ran with them.
settings = Table("settings", metadata, key("id", Integer), column("stated", JSON))

# What the settings give each model that has `settle`, for the views, which cannot match patterns.
settling_models = Table(
    "settling_models",
    metadata,
    key("name", Text),
    column("settle", BigInteger),
    Column("default_outcome", Text),
)

# --- The catalog

series = Table(
    "series",
    metadata,
    key("id", Integer),
    column("model", Text),
    column("segment", Text),
    column("value", Text),
    zero_at_first("last_day", Integer),
    Index(None, "model"),
)

labels = Table(
    "labels", metadata, key("id", Integer), column("label", Text), zero_at_first("last_day", Integer)
)

classes = Table("classes", metadata, key("id", Integer), column("series", Integer), column("label", Integer))

predictors = Table(
    "predictors",
    metadata,
    key("id", Integer),
    column("model", Integer),
    column("version", Integer),
    column("shadow", Boolean),
)

labellers = Table(
    "labellers",
    metadata,
    key("id", Integer),
    column("model", Text),
    column("pattern", Text),
    column("vocabularies", Text),
    zero_at_first("last_day", Integer),
)

# --- What a batch commits

runs = Table(
    "runs",
    metadata,
    key("shard", Integer),
    key("first", BigInteger),
    column("last", BigInteger),
    column("token", Text),
    column("generation", BigInteger),
    column("written_at", Moment),
    column("newest", BigInteger),
    column("rows", LargeBinary),
)

deltas = Table("deltas", metadata, Column("id", Serial, primary_key=True), column("counts", LargeBinary))

rejects = Table(
    "rejects",
    metadata,
    Column("id", Serial, primary_key=True),
    column("at", Moment),
    column("reason", Text),
    column("detail", Text),
    column("source", Text),
    column("offset", BigInteger),
    column("excerpt", Text),
)

checkpoints = Table(
    "checkpoints",
    metadata,
    key("shard", Integer),
    key("batch", BigInteger),
    column("at", Moment),
    column("positions", JSON),
    column("counters", JSON),
    column("catalog_sizes", JSON),
    Column("id_samples", JSON),
)

# --- Counts

chunks = Table(
    "chunks",
    metadata,
    Column("id", Serial, primary_key=True),
    column("name", Text),
    column("first", Moment),
    column("last", Moment),
    column("size", Integer),
    column("counts", LargeBinary),
    Index(None, "name", "last"),
)

bucket_width = Table(
    "bucket_width",
    metadata,
    key("id", Integer),
    column("step", Integer),
    column("wide_before", Moment),
    column("width", Integer),
)

HOURS_A_ROW = 8
# Keyed by time, so that the rows being added to lie together.
counts = Table(
    "counts",
    metadata,
    key("clock", SmallInteger),
    key("period", Moment),
    key("series", Integer),
    key("actual", Integer),
    key("predicted", Integer),
    *(zero_at_first(f"n{hour}", BigInteger) for hour in range(HOURS_A_ROW)),
    Index(None, "series", "clock", "period"),
    sqlite_with_rowid=False,
)

scores = Table(
    "scores",
    metadata,
    key("width", BigInteger),
    key("series", Integer),
    key("clock", SmallInteger),
    key("at", Moment),
    column("bins", LargeBinary),
)

snapshots = Table(
    "snapshots",
    metadata,
    key("at", Moment),
    key("series", Integer),
    key("window_name", Text),
    column("n", BigInteger),
    *(Column(cell, BigInteger) for cell in ("tp", "fp", "fn", "tn")),
    *(Column(figure, Double) for figure in ("mcc", "mcc_low", "mcc_high")),
    Column("undefined", Text),
    Column("cells", Text),
    Index(None, "series", "at"),
    sqlite_with_rowid=False,
)

# --- Alerts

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
    Column("paged_at", Moment),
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
    Column("accepted_by", Text),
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
    sqlite_autoincrement=True,  # People refer to it by id, so SQLite must not give one out again.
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

# What the channels have been told of each incident that is still open, as JSON.
incidents = Table("incidents", metadata, key("key", Text), column("state", Text))

# What each rule has learnt about each series.
rule_states = Table(
    "rule_states", metadata, key("name", Text), key("series", Integer), column("state", LargeBinary)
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
    sqlite_autoincrement=True,  # A stale "End the silence" must not end a newer one.
)

retirements = Table("retirements", metadata, key("model", Text), column("at", Moment))

deletions = Table("deletions", metadata, key("model", Text), column("at", Moment))

# The dashboard's sessions that were signed out, and when their cookies expire.
ended_sessions = Table("ended_sessions", metadata, key("id", Text), column("until", Moment))

# Baselines that the daemon has yet to start afresh, or to pin.
baseline_requests = Table(
    "baseline_requests",
    metadata,
    Column("id", Serial, primary_key=True),
    column("model", Text),
    Column("segment", Text),
    Column("period", JSON(none_as_null=True)),
    Column("cells", JSON(none_as_null=True)),
    Column("by", Text),
)

# --- Notifications

outbox = Table(
    "outbox",
    metadata,
    Column("id", Serial, primary_key=True),
    column("channel", Text),
    column("key", Text),
    column("incident", Text),
    column("firing", Boolean),
    column("urgent", Boolean),
    column("page", Integer),
    column("queued_at", Moment),
    column("state", Text),
    column("tries", Integer),
    Column("tried_at", Double),
    column("retry_at", Double),
    Column("error", Text),
    column("refused", Boolean),
    column("alert", JSON),
    column("earlier", JSON),
    # A notification that is queued again, after a commit whose answer was lost, is still sent once.
    UniqueConstraint("channel", "key", name="uq_outbox_key"),
    Index(None, "channel", "state", "id"),
    Index(None, "incident", "channel"),
)

# The last notification that each channel accepted of each incident.
deliveries = Table(
    "deliveries",
    metadata,
    key("channel", Text),
    key("incident", Text),
    column("key", Text),
    column("firing", Boolean),
    column("page", Integer),
    column("sent_at", Double),
    column("alert", JSON),
    column("earlier", JSON),
)

"""Stores incidents, deliveries and settings, and gives tables, columns and rule states their names."""

import json
from collections import defaultdict
from datetime import UTC, datetime
from typing import Any

import msgspec
import sqlalchemy as sa
import zstandard
from alembic import op

revision = "0002"
down_revision = "0001"

Json = dict[str, Any]

_STATE_NAMES = {
    "floors": "floor",
    "mixes": "prediction_shift",
    "runs": "prediction_shift.runs",
    "estimates": "estimated_drop",
    "calibrations": "estimated_drop.calibrations",
    "never started": "no_predictions",
}
# These two shared one name, and were keyed by their places in the list of rules.
_UNUSABLE_EVENTS = {2: "rejects", 4: "unmatched"}
_WHOLE_FEED = -1
_FEED_RULES = ("gap", "rejects", "no_predictions", "unmatched", "no_outcomes")
_IDENTITY = ("model", "segment", "rule", "kind", "severity", "tags")
_PRUNED_AFTER = 7 * 86_400
_MOST_LOST_PAGES = 50


def upgrade() -> None:
    _rename_columns()
    op.create_table(
        "settings",
        sa.Column("id", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("stated", sa.JSON(), nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_settings"),
    )
    _rename_rule_states()
    _extend_alerts()
    _store_incidents()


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


def _table(name: str) -> sa.Table:
    return sa.Table(name, sa.MetaData(), autoload_with=op.get_bind())


# --- Rule states


def _state_key(name: str, series: int) -> tuple[str, int]:
    if name == "unusable events":
        return _UNUSABLE_EVENTS[series], _WHOLE_FEED
    return _STATE_NAMES.get(name, name), series


def _rename_rule_states() -> None:
    op.rename_table("memories", "rule_states")
    db, states, savepoints = op.get_bind(), _table("rule_states"), _table("savepoints")
    for old, new in _STATE_NAMES.items():
        db.execute(states.update().where(states.c.name == old).values(name=new))
    for place, new in _UNUSABLE_EVENTS.items():
        own = states.c.name == "unusable events", states.c.series == place
        db.execute(states.update().where(*own).values(name=new, series=_WHOLE_FEED))

    # A savepoint holds a copy of those rows.
    for number in db.scalars(sa.select(savepoints.c.id)).all():
        packed = db.execute(sa.select(savepoints.c.state).where(savepoints.c.id == number)).scalar_one()
        (rows, chunks), judged = msgspec.msgpack.decode(zstandard.decompress(packed))
        rows = [(*_state_key(name, series), state) for name, series, state in rows]
        packed = zstandard.compress(msgspec.msgpack.encode([[rows, chunks], judged]), 1)
        db.execute(savepoints.update().where(savepoints.c.id == number).values(state=packed))


# --- Alerts


def _extend_alerts() -> None:
    op.add_column("baseline_requests", sa.Column("by", sa.Text()))
    op.add_column("alerts", sa.Column("paged_at", sa.BigInteger()))
    op.add_column("alerts", sa.Column("accepted_by", sa.Text()))
    # An alert that began as a ticket became a page when its severity rose, or when it collapsed.
    op.execute(
        """
        UPDATE alerts SET paged_at = coalesce(
            (SELECT min(at) FROM transitions
             WHERE alert = alerts.id AND reason IN ('severity_rose', 'collapsed')),
            fired_at
        ) WHERE severity = 'page'
        """
    )
    if op.get_bind().dialect.name == "sqlite":
        op.drop_index("uq_alerts_open", "alerts")
        for table in ("alerts", "silences"):
            with op.batch_alter_table(table, recreate="always", table_kwargs={"sqlite_autoincrement": True}):
                pass
        is_open = sa.text("resolved_at IS NULL")
        op.create_index(
            "uq_alerts_open", "alerts", ["model", "segment", "rule"], unique=True, sqlite_where=is_open
        )


# --- Incidents. What each channel held was derived from the outbox, and is derived here for the last time.


def _store_incidents() -> None:
    db, old_outbox = op.get_bind(), _table("outbox")
    rows = [row._asdict() for row in db.execute(old_outbox.select().order_by(old_outbox.c.id))]
    announced = {row.incident: json.loads(row.state) for row in db.execute(_table("announced").select())}
    members = _members_of_announced()
    by_incident: dict[str, dict[str, list[Json]]] = defaultdict(lambda: defaultdict(list))
    for row in rows:
        row["urgent"] = row["alert"]["severity"] == "page"
        by_incident[row["incident"]][row["channel"]].append(row)

    deliveries: dict[tuple[str, str], Json] = {}
    for key, by_channel in by_incident.items():
        for channel, history in by_channel.items():
            _number_pages(history)
            _retry_if_lost(history)
            if sent := [row for row in history if row["state"] == "sent"]:
                deliveries[key, channel] = _delivery(sent[-1])
    incidents = {
        key: _incident(key, told, members[key], by_incident[key], deliveries)
        for key, told in announced.items()
    }

    op.drop_table("announced")
    op.drop_table("outbox")
    outbox, deliveries_table, incidents_table = _create_tables()
    op.bulk_insert(outbox, [{name: value for name, value in row.items() if name != "id"} for row in rows])
    op.bulk_insert(deliveries_table, list(deliveries.values()))
    op.bulk_insert(
        incidents_table, [{"key": key, "state": json.dumps(each)} for key, each in incidents.items()]
    )


def _number_pages(history: list[Json]) -> None:
    """Gives each row the number of the page that it belongs to, which is in its PagerDuty key."""
    pages, previous = 0, None
    leaders: list[Json] = []
    for row in history:
        severities = previous and (previous["alert"]["severity"], row["alert"]["severity"])
        is_page = row["firing"] and (row["page"] or previous is None or severities == ("ticket", "page"))
        row.update(page=max(pages + is_page, 1), earlier=leaders, refused=row["state"] == "parked")
        if row["state"] != "parked":
            pages, previous = pages + is_page, row
            leaders = _with_leader(leaders, row["alert"])


def _retry_if_lost(history: list[Json]) -> None:
    """Puts a refused last word back in the queue, if it is a page or the resolve of one that arrived."""
    last = history[-1]
    matters = last["firing"] or any(row["state"] == "sent" for row in history)
    if last["state"] == "parked" and matters and last["error"] != "the channel is no longer configured":
        last.update(state="waiting", retry_at=0)


def _with_leader(leaders: list[Json], alert: Json) -> list[Json]:
    identity = {name: alert[name] for name in _IDENTITY}
    others = [earlier for earlier in leaders if not identity.items() <= earlier.items()]
    return [*others, identity | {"fired_at": alert["fired_at"], "summary": alert["summary"]}][-20:]


def _delivery(row: Json) -> Json:
    copied = ("channel", "incident", "key", "firing", "page", "alert", "earlier")
    return {name: row[name] for name in copied} | {"sent_at": row["tried_at"] or row["queued_at"]}


def _members_of_announced() -> dict[str, dict[int, Json]]:
    """Returns the alerts of each open incident by id, each with the number of its `changes`."""
    alerts, transitions, announced = _table("alerts"), _table("transitions"), _table("announced")
    changes = sa.select(sa.func.count()).where(transitions.c.alert == alerts.c.id).scalar_subquery()
    query = sa.select(alerts, changes.label("changes")).where(
        alerts.c.incident.in_(sa.select(announced.c.incident))
    )
    members: dict[str, dict[int, Json]] = defaultdict(dict)
    for row in op.get_bind().execute(query):
        members[row.incident][row.id] = row._asdict()
    return members


def _incident(
    key: str,
    told: Json,
    members: dict[int, Json],
    by_channel: dict[str, list[Json]],
    deliveries: dict[tuple[str, str], Json],
) -> Json:
    """Returns an incident's new state. Where its rows were pruned, this also restores its deliveries."""
    is_firing = told["severity"] is not None
    leader = _alert_json(members[told["leader"]]) if told["leader"] in members else None
    leaders = _with_leader([], leader) if leader else []
    channels = {}
    for channel in dict.fromkeys(["log", *told["channels"]]):
        history = by_channel[channel]
        for row in history:
            leaders = _with_leader(leaders, row["alert"])
        holding = {
            "firing": is_firing,
            "unresolved": [number for number in told["owed"] if number in members],
        }
        if not _was_pruned(history, list(members.values())):
            channels[channel] = holding | {"pages": history[-1]["page"]}
            continue
        # Its pages can no longer be counted, but each followed a change of an alert. So the channel is
        # taken to hold the first, and its resolve closes every key up to the most that there can have been.
        changes = sum(member["changes"] for member in members.values())
        most = max([min(changes or 1, _MOST_LOST_PAGES), *(row["page"] for row in history)])
        channels[channel] = holding | {"pages": most, "takes_updates": False}
        if (key, channel) in deliveries:
            deliveries[key, channel]["page"] = 1
        elif is_firing and leader:
            held: Json = {
                "channel": channel,
                "incident": key,
                "key": key,
                "firing": True,
                "page": 1,
                "earlier": [],
            }
            deliveries[key, channel] = held | {"alert": leader, "sent_at": told["paged_at"]}
    kept = ("severity", "paged_at", "leader", "summary", "size", "escalations")
    return {name: told[name] for name in kept} | {
        "channels": channels,
        "notified_at": told["paged_at"],
        "quiet_until": told["rests_until"],
        "leaders": leaders,
    }


def _was_pruned(history: list[Json], members: list[Json]) -> bool:
    """Returns whether an incident's first rows are gone, as they were a week after any resolve of it."""
    ends = [member["resolved_at"] for member in members if member["resolved_at"]]
    return not history or any(end + _PRUNED_AFTER < history[0]["queued_at"] for end in ends)


def _alert_json(alert: Json) -> Json:
    times = {
        name: datetime.fromtimestamp(at, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
        for name, at in alert.items()
        if name.endswith("_at") and at is not None
    }
    names = {"model": alert["model"] or None, "segment": alert["segment"] or None}
    kind = "feed" if alert["rule"] in _FEED_RULES else "model"
    return alert | times | names | {"kind": kind, "state": "firing", "before": None, "since": None}


def _create_tables() -> tuple[sa.Table, sa.Table, sa.Table]:
    def notification() -> list[sa.Column[Any]]:
        return [
            sa.Column("channel", sa.Text(), nullable=False),
            sa.Column("key", sa.Text(), nullable=False),
            sa.Column("incident", sa.Text(), nullable=False),
            sa.Column("firing", sa.Boolean(), nullable=False),
            sa.Column("page", sa.Integer(), nullable=False),
            sa.Column("alert", sa.JSON(), nullable=False),
            sa.Column("earlier", sa.JSON(), nullable=False),
        ]

    outbox = op.create_table(
        "outbox",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("queued_at", sa.BigInteger(), nullable=False),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("tries", sa.Integer(), nullable=False),
        sa.Column("tried_at", sa.Double()),
        sa.Column("retry_at", sa.Double(), nullable=False),
        sa.Column("error", sa.Text()),
        sa.Column("refused", sa.Boolean(), nullable=False),
        sa.Column("urgent", sa.Boolean(), nullable=False),
        *notification(),
        sa.PrimaryKeyConstraint("id", name="pk_outbox"),
        sa.UniqueConstraint("channel", "key", name="uq_outbox_key"),
    )
    op.create_index("ix_outbox_channel_outbox_state_outbox_id", "outbox", ["channel", "state", "id"])
    op.create_index("ix_outbox_incident_outbox_channel", "outbox", ["incident", "channel"])
    deliveries = op.create_table(
        "deliveries",
        sa.Column("sent_at", sa.Double(), nullable=False),
        *notification(),
        sa.PrimaryKeyConstraint("channel", "incident", name="pk_deliveries"),
    )
    incidents = op.create_table(
        "incidents",
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("state", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("key", name="pk_incidents"),
    )
    return outbox, deliveries, incidents

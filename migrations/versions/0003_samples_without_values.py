"""Clears the values from the samples of rejects, and lets a checkpoint hold the shapes of ids."""

import re

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"

# An excerpt may be cut short, so it is searched and not parsed. A key with many digits may be data.
_NAME = re.compile(r"""[{,]\s*(["'])((?:[^\W\d]|-){1,40}\d{0,3})\1\s*:""")
_OBJECT_OR_LIST = re.compile(r"^([^'\"]*?|.*? segment .*? is )[\[{].*(?:[\]}]|…$)", re.DOTALL)
_QUOTE_ANY_VALUE = {"bad_id", "bad_time", "bad_model", "bad_shadow", "segment_overflow"}


def upgrade() -> None:
    op.add_column("checkpoints", sa.Column("id_samples", sa.JSON()))
    db = op.get_bind()
    rejects = sa.Table("rejects", sa.MetaData(), autoload_with=db)
    samples = [
        {
            **row,
            "detail": _detail(row["reason"], row["detail"]),
            "excerpt": _names(row["reason"], row["excerpt"]),
        }
        for row in db.execute(rejects.select()).mappings()
    ]
    # An update would leave the old rows in PostgreSQL's files. SQLite's file is vacuumed after the commit.
    op.execute("TRUNCATE rejects" if db.dialect.name == "postgresql" else "DELETE FROM rejects")
    if samples:
        db.execute(rejects.insert(), samples)


def _names(reason: str, excerpt: str) -> str:
    is_object = excerpt.lstrip().startswith("{") and reason not in ("bad_json", "too_large")
    names = dict.fromkeys(name for _, name in _NAME.findall(excerpt)) if is_object else {}
    return f"fields: {', '.join(names)}" if names else ""


def _detail(reason: str, detail: str) -> str:
    """Removes what a cause quoted beyond one value: a whole object, a library's error or a file's row."""
    if reason == "bad_file":
        return "the file could not be read; `mcc-monitor check` says why"
    if reason == "bad_format" and "does not fit its schema" in detail:
        return "the message does not fit its schema; check the source's `format`"
    return _OBJECT_OR_LIST.sub(r"\1{…}", detail) if reason in _QUOTE_ANY_VALUE else detail

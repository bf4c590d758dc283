"""SQLite databases that already have the schema, since a copy is much quicker than the migrations."""

from contextlib import closing
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

from monitor.store.database import Database


def migrated_sqlite(path):
    """Returns the URL of a database at the path, which is copied from the template unless it exists."""
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(_template())
    return f"sqlite:///{path}"


@cache
def _template():
    with TemporaryDirectory() as folder:
        path = Path(folder, "template.db")
        with closing(Database(str(path))) as database:
            database.prepare()

        return path.read_bytes()

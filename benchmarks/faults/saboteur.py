"""The `mcc-monitor` command, but each step of each kind of transaction fails the first time that it is taken.

The steps are every statement that writes, the commit, and the commit's answer: it succeeds, but seems not to.
"""

import re
import sys
import traceback
from contextlib import contextmanager

from sqlalchemy import event, exc

from monitor.cli import main
from monitor.core.errors import DatabaseUnavailable
from monitor.store.database import Database

_WRITES = re.compile(r"(INSERT INTO|UPDATE|DELETE FROM) \w+")
_write, _taken = Database.write, set()


def _is_new(*step):
    if step in _taken:
        return False
    _taken.add(step)
    print("Sabotaged", *step, file=sys.stderr, flush=True)
    return True


@contextmanager
def _sabotaged(database, lease=None):
    callers = (frame.name for frame in reversed(traceback.extract_stack(sys._getframe(1), limit=8)))
    work, written = next(name for name in callers if not name.startswith(("__", "write"))), set()

    def before(_connection, _cursor, statement, *_):
        if (writes := _WRITES.match(statement)) and _is_new(work, writes[0]):
            raise exc.OperationalError(statement, None, OSError("sabotage"))
        written.add(writes and writes[0])

    with _write(database, lease) as db:
        event.listen(db, "before_cursor_execute", before)
        yield db
        # The commits that carry a page, or the record of one, are steps of their own.
        kind = work, *sorted(each for each in written if each and each.endswith(("alerts", "outbox", "runs")))
        if _is_new(*kind, "COMMIT"):
            raise DatabaseUnavailable("The database cannot be used: sabotage")
    if _is_new(*kind, "the answer to COMMIT"):
        raise DatabaseUnavailable("The database cannot be used: sabotage")


if __name__ == "__main__":
    Database.write = _sabotaged
    main()

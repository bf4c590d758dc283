"""What the channels have been told of each incident that is still open."""

from collections.abc import Mapping

import msgspec
from sqlalchemy import Connection, bindparam, delete, select

from monitor.alerts.incidents import Incident
from monitor.store import bulk
from monitor.store.schema import incidents


def load(db: Connection) -> dict[str, Incident]:
    return {row.key: msgspec.json.decode(row.state, type=Incident) for row in db.execute(select(incidents))}


def save(db: Connection, before: Mapping[str, Incident], after: Mapping[str, Incident]) -> None:
    """Stores the difference between what was loaded or last saved, and what is."""
    changed = {key: incident for key, incident in after.items() if incident is not before.get(key)}
    states = [msgspec.json.encode(incident).decode() for incident in changed.values()]
    bulk.upsert(db, incidents, [list(changed), states])
    if ended := [{"ended": key} for key in before if key not in after]:
        db.execute(delete(incidents).where(incidents.c.key == bindparam("ended")), ended)

"""`python -m benchmarks.faults.sizing`: the bytes on disk for an event, and for an hour of history."""

from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from monitor.core.times import HOUR, YEAR
from monitor.store import intake
from tests.support.postgres import Postgres
from tests.support.rig import Rig

_HOURS, _PAIRS_AN_HOUR, _MODELS, _REGIONS = 48, 5_000, 5, 30
_PREDICTION = b'{"id":"%d","ts":%.3f,"model":"m%d","score":%.4f,"segments":{"region":"%d"}}'
_OUTCOME = b'{"id":"%d","ts":%.3f,"actual":%d}'
_BYTES = {
    "sqlite": "SELECT sum(pgsize) FROM dbstat JOIN sqlite_schema USING (name) WHERE tbl_name = '{}'",
    "postgresql": "SELECT pg_total_relation_size('{}')",
}


def measure(url, folder):
    rig, chance = Rig(url, cache_dir=folder, step="1h"), np.random.default_rng(1)
    with closing(rig.database):
        for hour in range(_HOURS):
            ids, score = np.arange(_PAIRS_AN_HOUR) + hour * _PAIRS_AN_HOUR, chance.random(_PAIRS_AN_HOUR)
            at = rig.now + chance.uniform(0, HOUR, len(ids))
            model, region = chance.integers([[_MODELS], [_REGIONS]], size=(2, len(ids)))
            rig.now += HOUR
            predictions = [_PREDICTION % row for row in zip(ids, at, model, score, region, strict=True)]
            outcomes = [_OUTCOME % row for row in zip(ids, at, chance.random(len(ids)) < score, strict=True)]
            rig.send(predictions + outcomes).advance()
        rig.pipeline.apply_retention(rig.now)

        def size(table):
            return rig.sql(_BYTES[url.partition(":")[0]].format(table))[0][0]

        events, model_hours = 2 * _HOURS * _PAIRS_AN_HOUR, _HOURS * _MODELS
        cached = intake.cache_folder(rig.config, rig.database).rglob("*.run")
        # Only the snapshots on the hour stay, and with this step there are no others.
        history = sum(map(size, ("counts", "scores", "snapshots")))
        return {
            "an event, in the database": size("runs") / events,
            "an event, in the cache folder": sum(path.stat().st_size for path in cached) / events,
            "an hour of a series' counts": size("counts") / (model_hours * (1 + _REGIONS)),
            "an hour of a model's scores": size("scores") / model_hours,
            "a snapshot": size("snapshots") / rig.sql("SELECT count(*) FROM snapshots")[0][0],
            "a year of 50 such models, in MB": history / model_hours * 50 * (YEAR // HOUR) / 1e6,
        }


if __name__ == "__main__":
    with TemporaryDirectory() as folder, Postgres() as server:
        on_sqlite = measure(f"sqlite:///{folder}/monitor.db", Path(folder))
        on_postgres = measure(server.create_database(), Path(folder))
    print("| Bytes for | SQLite | PostgreSQL |\n|---|--:|--:|")
    for name, size in on_sqlite.items():
        print(f"| {name} | {size:,.0f} | {on_postgres[name]:,.0f} |")

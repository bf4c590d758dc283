import json
import time
from contextlib import closing

import polars as pl
import pytest

from monitor import replay
from monitor.config import Config
from monitor.query.history import history, overall
from monitor.query.view import View
from monitor.store.database import Database
from tests.support.history import assert_agrees

# Each set, with periods that cut it into a few dozen.
SETS = {
    "nba": "month",
    "nfl": "quarter",
    "census": "day",
    "california-housing": "week",
    "three-class": "month",
}


@pytest.mark.parametrize("name", SETS)
def test_history_equals_scikit_learn_and_sums_to_the_total(name, data, tmp_path):
    files = [data / name / f"{kind}.jsonl.gz" for kind in ("predictions", "outcomes")]
    expected = json.loads((data / name / "expected.json").read_text())
    made, learnt = (
        pl.read_ndjson(file).with_columns(pl.col("ts").str.to_datetime(time_zone="UTC").dt.epoch("s"))
        for file in files
    )
    rows = made.join(learnt, on="id").with_columns(label_ts=pl.max_horizontal("ts", "ts_right"))
    actual, predicted = (rows[side].cast(str).to_numpy().astype(str) for side in ("actual", "prediction"))
    score = rows["score"].to_numpy() if "score" in rows else None
    url = f"sqlite:///{tmp_path}/monitor.db"
    (entry,) = replay(files, db=url, config={"step": "1h"})["models"]

    with closing(Database(url)) as database, database.read() as db:
        view = View.of(db, Config(), time.time())
        for clock, column, tz in (("prediction", "ts", "UTC"), ("label", "label_ts", "America/New_York")):
            periods = history(view, entry["model"], every=SETS[name], clock=clock, tz=tz)
            assert_agrees(periods, rows[column].to_numpy(), actual, predicted, score)
            whole = overall(view, entry["model"], clock=clock)
            assert whole["matrix"] == entry["total"]["matrix"] == expected["confusion_matrix"]["matrix"]

"""The release stored rejected events whole. An upgrade keeps only their names and the values at fault."""

import json
import os
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from monitor.query.rejects import rejects
from monitor.store.database import Database
from tests.support.rig import outcome

CARD = "4111111111111111"
# Only the last 20 of a reason are kept, so the first ones are left in the file's free space.
EVENTS = [
    *[outcome(1, 0.5, card=CARD, notes="x" * 150)] * 60,
    outcome({"card": CARD}, 1),
    outcome(1, 1, ts=[CARD]),
    outcome(1, 1, model={"card": CARD}),
    {"id": 1, "prediction": 1, "segments": {"payer": {"card": CARD}}},
    {"id": 1, CARD: {"limit": 5}},
]


@pytest.mark.parametrize("kind", ["sqlite", "postgresql"])
def test_no_other_value_is_left(request, release, tmp_path, kind):
    url = f"sqlite:///{tmp_path / 'monitor.db'}"
    if kind == "postgresql":
        url = request.getfixturevalue("postgres_server").create_database()
    subprocess.run(
        [sys.executable, Path(__file__).parent / "versions" / "reject_in_0_1_0.py", url],
        input="\n".join([*map(json.dumps, EVENTS), f"card={CARD}"]).encode(),
        cwd=release,
        env=os.environ | {"PYTHONPATH": str(release)},
        check=True,
    )

    def in_files():
        return any(
            CARD.encode() in path.read_bytes() for path in tmp_path.glob("monitor.db*") if path.is_file()
        )

    assert in_files() == (kind == "sqlite")
    with closing(Database.existing(url)) as database, database.read() as db:
        found = {entry["reason"]: entry for entry in rejects(db)}
        assert not in_files()
    assert len(found) == 7 and CARD not in json.dumps(found)
    newest = found["score_as_label"]["samples"][0]
    assert (found["score_as_label"]["n"], newest["source"], newest["offset"]) == (60, "events/0", 59)
    assert "0.5 is a fraction" in newest["detail"]
    assert newest["excerpt"] == "fields: id, ts, actual, card, notes"

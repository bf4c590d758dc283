"""Events that share an id: those that agree are duplicates, and the others conflicts."""

import json

import numpy as np
import pytest
from typer.testing import CliRunner

from monitor.cli.app import app
from monitor.config.sources import Source
from monitor.core.events import Batch
from monitor.decode import Decoder, decode_shared
from monitor.decode.records import Records
from tests.support.rig import T, base_set, encoded, outcome, prediction


def counted(rig):
    events = rig.status()["events"]
    return events["read"], events["duplicates"], events["conflicts"]


def test_a_repeat_is_a_duplicate_and_a_disagreement_a_conflict(rig):
    first = prediction("a", 1, score=0.9)
    rig.send([first, outcome("a", 1), first, outcome("a", 1, T + 99)])
    assert counted(rig) == (4, 2, 0)
    rig.send([prediction("a", 0, score=0.9), prediction("a", 1, score=0.8), outcome("a", 0, T + 100)])
    assert counted(rig) == (7, 2, 3)
    rig.send([outcome("a", None, T + 200), prediction("a", 0, model="other")])
    assert counted(rig) == (9, 2, 3)


def test_a_row_that_gains_its_label_is_no_duplicate(rig):
    rig.send([prediction("a", 1), prediction("a", 1, actual=1)]).send([prediction("a", 1, actual=1)])
    assert counted(rig) == (3, 1, 0)


def test_redelivery_and_a_few_corrections_give_no_warning(rig):
    events = [event for n in range(20) for event in base_set(f"{n}-")]
    rig.send([*events, *events[:40], *(outcome(f"{n}-b1", 0, T + 99) for n in range(5))])
    assert (counted(rig), rig.status()["warnings"]) == ((445, 40, 5), [])


def test_votes_are_named(rig):
    votes = np.random.default_rng(1).random((200, 3)) < 0.03
    rig.send([prediction(id, 0, actual=int(vote)) for id, own in enumerate(votes) for vote in own])
    (warning,) = rig.status()["warnings"]
    assert "reviewers' votes" in warning
    read, duplicates, conflicts = counted(rig)
    assert (read - duplicates - conflicts, conflicts) == (200, (votes.any(1) & ~votes.all(1)).sum())


@pytest.mark.parametrize("outcome_id", ["id", "other"])
def test_a_record_that_two_sources_read_is_one_duplicate(rig, outcome_id):
    fields = [{"actual": None}, {"prediction": None, "id": outcome_id}]
    decoders = [Decoder(Source(fields=own), rig.config) for own in fields]
    records = Records.of([encoded(prediction("a", 1, actual=1, other="b"))] * 10)
    rig.pipeline.count(Batch(decode_shared(decoders, records, rig.now), {}), rig.now)
    assert counted(rig) == (10, 9, 0)


def test_a_replay_names_ids_that_restart_and_its_way_out_works(tmp_path):
    table, config = tmp_path / "in.csv", tmp_path / "config.yaml"
    table.write_text("id,prediction,actual\n0,1,1\n1,1,1\n0,0,1\n1,0,0\n0,0,0\n1,1,1\n")
    config.write_text("sources: [{file: in.csv, fields: {id: null}}]")

    def replay(*options):
        return CliRunner().invoke(app, ["replay", str(table), *options]).stdout

    assert "6 events read, 1 duplicates, 3 conflicts." in replay()
    assert "The ids may restart each day" in json.loads(replay("--json"))["help"][0]
    mended = json.loads(replay("--json", "-c", str(config)))
    assert (mended["models"][0]["total"]["matrix"], mended["help"]) == ([[2, 0], [1, 3]], [])

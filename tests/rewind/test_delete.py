"""`delete` leaves nothing of a model, and leaves the others as they were."""

import json
import time
from dataclasses import fields

import pytest

from monitor.core.times import DAY, HOUR, MINUTE
from monitor.delete import delete
from monitor.rewind import rewind
from monitor.store import chunks
from tests.support.daemon import Monitor, command
from tests.support.judge import stored_counts
from tests.support.kafka import eventually
from tests.support.receiver import Receiver
from tests.support.rig import B_COUNTS, T, b_outcomes, b_predictions, base_set, outcome, pairs

BAD = [10, 40, 40, 10]
FLOOR = {"*": {"floor": {"mcc": 0.3, "window": "24h", "min_pairs": 9, "for": "1m", "severity": "page"}}}


def deleted(rig, *models):
    delete(rig.database, rig.config, models, rig.now)
    rig.restart()
    return rig


def rewound(rig, to):
    rewind(rig.database, rig.config, to, rig.now, lambda *_: True)
    rig.restart()
    return rig


def models(rig):
    return [model["model"] for model in rig.status()["models"]]


def traces(rig):
    """Returns the tables that hold anything of a deleted series."""
    gone = "series IN (SELECT id FROM series WHERE model = '')"
    found = [
        t
        for t in ("counts", "scores", "snapshots", "rule_states")
        if rig.sql(f"SELECT 1 FROM {t} WHERE {gone}")
    ]
    numbers = [number for (number,) in rig.sql("SELECT id FROM series WHERE model = ''")]
    stored = [table for table in vars(chunks).values() if isinstance(table, chunks.ChunkTable)]
    with rig.database.read() as db:
        for table in (*stored, *chunks.STEPS.values(), chunks.window("24h")):
            if "series" in (field.name for field in fields(table.kind)):
                found += [table.name] * bool(set(table.read(db).series) & set(numbers))
    return found


def test_it_asks_first_and_takes_a_pattern(rig):
    rig.send([event for name in ("a*", "ab", "ac", "m") for event in pairs(B_COUNTS, model=name)]).advance()

    def run(*arguments, answer=""):
        return command("delete", *arguments, "--db", rig.config.database, input=answer)

    for answer in ("", "n\n"):
        refused = run("a?", answer=answer)
        assert "Delete 3 models (a*, ab, ac), and the history of 30 predictions?" in refused.stderr
        assert (refused.returncode, len(models(rig))) == (1, 4)
    assert (run("x*").returncode, "the nearest is 'ab'" in run("abb").stderr) == (2, True)
    assert json.loads(run("a*", "--json", answer="y\n").stdout) == {"models": ["a*"]}
    assert run("a*", "--yes").returncode == 0
    rig.restart()
    assert (models(rig), rig.counts()) == (["m"], B_COUNTS)


def test_nothing_is_left_and_late_outcomes_bring_nothing_back(any_rig):
    rig = any_rig
    more = {"model": "old", "version": "1", "score": 0.9, "segments": {"os": "ios"}}
    rig.send(b_predictions() + b_predictions(**more) + pairs(BAD, **more)).advance(T + HOUR)
    rig.pipeline.apply_retention(rig.now)
    rig.send(pairs(BAD, rig.now, **more)).status()
    rig.send(pairs(BAD, rig.now, **more) + pairs(B_COUNTS, rig.now))
    deleted(rig, "old").send(
        [*b_outcomes(), outcome("pair-0", 0, model="old"), outcome("b1", 0, model="old")]
    )
    rig.advance(T + 2 * HOUR).pipeline.apply_retention(rig.now)
    assert (models(rig), rig.counts(), traces(rig)) == (["m"], [8, 2, 4, 6], [])

    rig.send(base_set("new", rig.now, model="old")).advance(T + 3 * HOUR)
    assert (rig.counts("old"), rig.model("old")["windows"]["24h"]["n"]) == (B_COUNTS, 10)


def test_late_outcomes_of_a_deleted_model_are_not_unmatched(rig):
    rig.send(b_predictions() + b_predictions("named")).advance()
    deleted(rig, "m").send(b_outcomes() + b_outcomes("named", model="m"))
    assert (rig.status()["events"]["unmatched_outcomes"], rig.rejected(), models(rig)) == (0, {}, [])


@pytest.mark.parametrize("kept", [1, *(pytest.param(kept, marks=pytest.mark.slow) for kept in (0, 2))])
def test_a_rewind_brings_back_neither_the_model_nor_its_page(any_rig, kept):
    rig = any_rig
    rig.restart(models=FLOOR)
    hours = [T + hour * HOUR for hour in range(1, 4)]
    batches = [pairs(BAD, at, "old", score=0.5) + pairs([45, 5, 5, 45], at) for at in hours]
    for at, events in zip(hours, batches, strict=True):
        rig.advance(at).send(events).advance(at + 10 * MINUTE)
    good = {cell: n for cell, n in stored_counts(rig).items() if "m" in cell}
    deleted(rig, "old").advance(rig.now + MINUTE)
    assert rig.sql("SELECT firing FROM outbox ORDER BY id") == [(True,), (False,)]

    rewound(rig, hours[kept])
    for events in batches[kept:]:
        rig.send(events)
    report = rig.advance(rig.now + MINUTE).status()
    assert (stored_counts(rig), traces(rig), rig.rejected()) == (good, [], {"deleted": 100 * (3 - kept)})
    assert [(alert["model"], alert["reason"]) for alert in report["alerts"]] == [("old", "deleted")]
    assert len(rig.sql("SELECT firing FROM outbox")) == 2


def test_undo_lets_a_rewind_read_the_model_again(rig):
    deleted(rig.send(base_set()).advance(), "m")
    assert command("delete", "m", "--undo", "--db", rig.config.database).returncode == 0
    assert rewound(rig, 0).send(base_set()).advance(T + DAY).counts() == B_COUNTS


@pytest.mark.slow
def test_beside_a_running_daemon(tmp_path, database):
    def save(name, events):
        (tmp_path / f"{name}.jsonl").write_text("".join(f"{json.dumps(event)}\n" for event in events))

    floor = {"mcc": 0.3, "window": "24h", "min_pairs": 9, "for": "1s", "severity": "page"}
    with Receiver() as hook:
        monitor = Monitor(
            tmp_path,
            database=database,
            step="1s",
            sources=[{"file": str(tmp_path / "*.jsonl")}],
            models={"*": {"floor": floor}},
            channels={"hook": {"type": "webhook", "url": hook.url}},
        )
        save("first", pairs(BAD, time.time(), "old") + b_predictions(ts=time.time(), model="old"))
        with monitor.running() as daemon:
            eventually(lambda: hook.requests)
            assert monitor.json("delete", "old", "--yes") == {"models": ["old"]}
            save("second", b_outcomes(ts=time.time()) + pairs(B_COUNTS, time.time()))
            eventually(lambda: len(hook.requests) > 1 and monitor.counts() == B_COUNTS)
            assert [model["model"] for model in monitor.status()["models"]] == ["m"]
            assert daemon.stop() == 0
    assert [body["reason"] for body in hook.bodies] == ["fired", "deleted"]

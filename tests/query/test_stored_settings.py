"""A command gives the same answer from the database alone as with the daemon's configuration."""

import json
import os
import pickle

import pytest
import yaml

from monitor.cli.options import configured_to_continue
from monitor.config.load import load
from monitor.core.times import DAY, HOUR
from monitor.store import erase, settings
from tests.support.daemon import command
from tests.support.rig import Rig, T, pairs, prediction

SECRET = "s3cret"
SETTINGS = {
    "step": "1h",
    "horizon": "90d",
    "windows": ["2d", 500],
    "kafka": {"bootstrap_servers": f"{SECRET}.invalid:9092"},
    "http": {"token": f"{SECRET}-0123456789"},
    "heartbeat_url": f"https://{SECRET}.invalid/beat",
    "channels": {"team": {"type": "webhook", "url": f"https://{SECRET}.invalid/hook"}},
    "models": {
        "*": {"costs": {"fp": 1, "fn": 5}, "runbook": f"https://{SECRET}.invalid/wiki", "channels": "team"},
        "m": {"settle": "1d", "default_outcome": 0, "costs": {"fn": 9}, "tags": {"team": "risk"}},
        "unborn": {"positive": True, "labels": {2: 1}, "floor": 0.4},
    },
}


def fill(url):
    """Makes a model whose only labels are positives, so that it has no MCC without its settings."""
    rig = Rig(url, now=T + 3 * DAY, **SETTINGS)
    for version, caught in (("1", 30), ("2", 12)):
        unlabelled = [prediction(f"{version}-{i}", int(i < 5), version=version) for i in range(100)]
        rig.send(pairs([caught, 40 - caught, 0, 0], version=version) + unlabelled)
    return rig.send(pairs([1, 0, 0, 0], rig.now - HOUR, version="2")).advance()


def written(folder, **stated):
    (path := folder / "monitor.yaml").write_text(yaml.safe_dump(stated))
    return path


@pytest.fixture(scope="module")
def both_ways(tmp_path_factory):
    folder = tmp_path_factory.mktemp("stored")
    url = f"sqlite:///{folder}/monitor.db"
    fill(url)
    return ("--db", url), ("-c", written(folder, database=url, **SETTINGS))


def answer(*arguments):
    done = command(*arguments)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize(
    "asked",
    [
        "compare m@1 m@2",
        "status",
        "status --json",
        "history m --json",
        "history m --clock label --csv",
        "baseline m --json",
        "alerts --model unborn",
    ],
)
def test_the_database_alone_gives_the_answer_of_the_file(both_ways, asked):
    alone, with_file = (answer(*asked.split(), *way) for way in both_ways)
    assert alone == with_file


def test_a_report_is_the_same_too(both_ways, tmp_path, monkeypatch):
    monkeypatch.setattr("time.time", lambda: T + 4 * DAY)
    for name, way in zip("ab", both_ways, strict=True):
        answer("history", "m", "--report", tmp_path / f"{name}.html", *way)
    assert (tmp_path / "a.html").read_text() == (tmp_path / "b.html").read_text()


def test_settings_are_stored_without_secrets_and_follow_the_latest_run(database):
    rig = fill(database)
    assert "m@2 is worse than m@1" in answer("compare", "m@1", "m@2", "--db", database)
    assert list(json.loads(answer("status", "--json", "--db", database))["channels"]) == ["team"]
    assert SECRET not in str(rig.sql("SELECT stated FROM settings"))
    rig.restart(step="1h")
    rig.advance()
    assert "cannot be compared" in answer("compare", "m@1", "m@2", "--db", database)


def test_a_file_wins_even_from_the_environment(both_ways, tmp_path):
    asked, bare = ("compare", "m@1", "m@2", *both_ways[0]), written(tmp_path, step="1h")
    assert "cannot be compared" in answer(*asked, "-c", bare)
    assert "cannot be compared" in command(*asked, env={**os.environ, "MCC_MONITOR_CONFIG": str(bare)}).stdout


def test_a_database_without_settings_is_read_with_the_defaults(tmp_path):
    url = f"sqlite:///{tmp_path}/monitor.db"
    with fill(url).database.write() as db:
        db.exec_driver_sql("DELETE FROM settings")
    (model,) = json.loads(answer("status", "--json", "--db", url))["models"]
    assert list(model["windows"]) == ["1h", "24h", "7d"]


def test_a_rewind_to_the_start_leaves_the_settings(tmp_path):
    rig = fill(f"sqlite:///{tmp_path}/monitor.db")
    with rig.database.write() as db:
        erase.everything_read(db)
        assert settings.load(db)["horizon"] == f"{90 * DAY}s"


def test_adding_to_a_database_without_a_file_keeps_its_settings(both_ways, tmp_path):
    (_, url), (_, path) = both_ways
    stated, kept = load(path), pickle.loads(pickle.dumps(configured_to_continue(None, url)))
    for key in ("step", "horizon", "windows", "channel_names"):
        assert getattr(kept, key) == getattr(stated, key)
    for name in ("m", "unborn"):
        assert kept.model(name) == stated.model(name).model_copy(update={"runbook": None, "channels": None})
    assert configured_to_continue(written(tmp_path, step="5m"), url).step == 300
    assert configured_to_continue(None, f"{tmp_path}/new.db").step == 60
    assert not (tmp_path / "new.db").exists()

"""The commands, as people and programs see them."""

import json
import os
import pkgutil
import pty
import re
import subprocess
from pathlib import Path

import polars as pl
import pytest

import monitor
from monitor.config import Config
from monitor.config.load import load
from tests.support.daemon import COMMAND, command
from tests.support.rig import B_COUNTS, T, base_set, four, outcome, pairs, prediction

ROOT = Path(__file__).parents[2]


def lines(folder, events, name="events.jsonl"):
    (folder / name).write_text("".join(f"{json.dumps(event)}\n" for event in events))
    return folder / name


def test_calc_gives_what_python_gives():
    as_json = command("calc", "--tp", 6, "--fp", 1, "--fn", 2, "--tn", 3, "--json").stdout
    assert json.loads(as_json) == monitor.measure([[3, 1], [2, 6]])
    assert "undefined: one predicted class" in command("calc", "--matrix", "[[7,0],[3,0]]").stdout


@pytest.mark.parametrize(
    ("arguments", "code", "words"),
    [
        ("calc --matrix [[1,2]", 2, "not JSON"),
        ("calc --tp 1", 2, "fp"),
        ("status", 1, "holds nothing yet"),
        ("status -c missing.yaml", 2, "missing.yaml"),
        ("replay missing.csv", 1, "missing.csv"),
        ("replay missing.csv --field score", 2, "NAME=PATH"),
        ("replay missing.csv --field scroe=p", 2, "score"),
        ("rewind --to sometime", 2, "sometime"),
        ("replay missing.csv --db=", 2, "--db is empty"),
        ("silence --rule drop --for 2h", 2, "Name the model"),
        ("history m --segment a=1 --segment b=2", 2, "Give one --segment"),
    ],
)
def test_a_failure_is_a_message_and_an_exit_code(tmp_path, arguments, code, words):
    done = command(*arguments.split(), cwd=tmp_path)
    assert (done.returncode, done.stdout, words in done.stderr) == (code, "", True), done.stderr
    assert ("Traceback" in done.stderr, list(tmp_path.iterdir())) == (False, [])


def test_a_replay_keeps_nothing_unless_asked_and_sends_nothing(tmp_path):
    events = lines(tmp_path, [*pairs([60, 40, 40, 60]), prediction("x", 0.7)])
    (tmp_path / "floor.yaml").write_text("models: {m: {floor: 0.5}}")
    report = json.loads(command("replay", events, "-c", "floor.yaml", "--json", cwd=tmp_path).stdout)
    assert (report["complete_to"], report["alerts"][0]["rule"]) == ("2026-01-15T12:01:00Z", "floor")
    assert {path.name for path in tmp_path.iterdir()} == {"events.jsonl", "floor.yaml"}

    for _ in range(2):
        command("replay", events, "-c", "floor.yaml", "--db", "kept.db", cwd=tmp_path)
    kept = json.loads(command("status", "--db", "kept.db", "--json", cwd=tmp_path).stdout)
    assert (kept["models"][0]["total"], kept["channels"]) == (report["models"][0]["total"], {})
    assert "score_as_label: 2" in command("rejects", "--db", "kept.db", cwd=tmp_path).stdout
    (tmp_path / "files.yaml").write_text("{database: kept.db, sources: [{file: exports/*}]}")
    assert (
        "Nothing was taken back"
        in command("rewind", "--to", "start", "-c", "files.yaml", cwd=tmp_path).stdout
    )


def test_a_wrong_clock_in_a_file_moves_nothing(tmp_path):
    future = "2099-01-01T00:00:00Z"
    report = monitor.replay(
        lines(tmp_path, [prediction("x", 1, future), *base_set(), outcome("b1", 0, future)])
    )
    assert (four(report["models"][0]["windows"]["1h"]), report["events"]["rejected"]) == (
        B_COUNTS,
        {"future": 2},
    )


def test_a_file_is_read_as_the_topic_that_names_it(tmp_path):
    config = {"sources": [{"topic": "scores", "fields": {"prediction": "guess"}}]}
    report = monitor.replay(lines(tmp_path, [{"guess": 1, "actual": 0}], "scores.jsonl"), config=config)
    assert four(report["models"][0]["total"]) == [0, 0, 1, 0]


def test_a_frame_with_no_times_gives_totals():
    report = monitor.replay(
        pl.DataFrame({"p": [0.9, 0.2, 0.7], "y": [1, 0, 0]}), fields={"score": "p", "actual": "y"}
    )
    assert (four(report["models"][0]["total"]), report["complete_to"], report["alerts"]) == (
        [1, 0, 1, 1],
        None,
        [],
    )


def test_an_outcome_with_no_time_takes_its_predictions(tmp_path):
    report = monitor.replay(lines(tmp_path, [prediction("a", 1, T), {"id": "a", "actual": 1}]))
    assert four(report["models"][0]["windows"]["1h"]) == [1, 0, 0, 0]


def test_names_cannot_steer_the_terminal(tmp_path):
    events = [
        *pairs({("[red]猫", "[red]猫"): 1}, model="[bold]a\u202eb"),
        {"id": "\x1b[2J", "prediction": 0.5},
    ]
    said = command("replay", lines(tmp_path, events)).stdout
    assert ("[red]猫" in said, "\x1b" in said, "\u202e" in said) == (True, False, False)


def test_a_long_replay_shows_its_progress_on_a_terminal(tmp_path):
    ours, theirs = pty.openpty()
    script = """if True:
        from functools import partial
        from monitor.cli import main, replay
        replay.Bar = partial(replay.Bar, delay=-1)
        main()
    """
    replay = [COMMAND[0], "-c", script, "replay", lines(tmp_path, base_set()), "--json"]
    done = subprocess.run(replay, stdout=subprocess.PIPE, stderr=theirs, env=os.environ | {"TERM": "xterm"})
    os.close(theirs)
    with os.fdopen(ours, "rb") as terminal:
        assert b"Replaying" in terminal.read1()
    assert json.loads(done.stdout)["events"]["read"] == 20


def test_the_shipped_configuration_is_the_defaults_and_its_examples_are_valid(tmp_path, monkeypatch):
    shipped = ROOT / "config" / "monitor.yaml"
    assert load(shipped) == Config()
    for name in ("PAGERDUTY_KEY", "SLACK_URL", "HOOK_URL", "DEAD_MAN_URL"):
        monkeypatch.setenv(name, "0" * 32 if "KEY" in name else "https://example.com/hook")
    (tmp_path / "all.yaml").write_text(re.sub(r"(?m)^# (?=\w+:|  )", "", shipped.read_text()))
    assert load(tmp_path / "all.yaml").model("fraud").floor.mcc == 0.4


def test_a_mistyped_filter_does_not_say_that_all_is_well(tmp_path):
    kept = ("--db", tmp_path / "kept.db")
    command("replay", lines(tmp_path, [*pairs([6, 4, 4, 6]), prediction("x", 0.7)]), *kept)
    said = command("rejects", "--reason", "score", *kept).stdout
    assert said == "Nothing was set aside as 'score', only as score_as_label.\n"
    assert command("alerts", "--model", "m", *kept).stdout == "No open alerts.\n"
    done = command("alerts", "--model", "mm", *kept)
    assert (done.returncode, done.stderr) == (2, "Error: There is no model 'mm'; the nearest is 'm'\n")


def test_no_module_hides_a_function_of_the_package():
    modules = {module.name for module in pkgutil.iter_modules(monitor.__path__)}
    assert not modules & set(monitor.__all__)


def test_help_has_a_short_form():
    assert "--every" in command("history", "-h").stdout

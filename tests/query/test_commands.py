import csv
import io
import json

import pytest
from typer.testing import CliRunner

from monitor.cli.app import app
from monitor.core.times import DAY
from tests.support.rig import Rig, T, pairs

NAMES = ["<script>", "=1+1", "a/b", "'; --", "不正検知", "[red]x", "a;@b"]


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    url = f"sqlite:///{tmp_path_factory.mktemp('history')}/monitor.db"
    rig = Rig(url, now=T + 5 * DAY, step="1h")
    for day, counts in {0: [9, 1, 1, 9], 1: [4, 6, 6, 4], 3: [0, 5, 0, 5]}.items():
        rig.send(pairs(counts, T + day * DAY))
    for name in NAMES:
        rig.send(pairs({(name, name): 2, ("no", "no"): 1}, model=name, segments={name: name}))
    rig.advance()

    def run(*arguments):
        return CliRunner().invoke(app, [*arguments, "--db", url], catch_exceptions=False).stdout_bytes

    return run


def rows(output):
    return list(csv.DictReader(io.StringIO(output.decode("utf-8-sig"))))


def test_the_table_draws_no_bar_where_there_is_no_mcc(run):
    lines = [" ".join(line.split()) for line in run("history", "m").decode().splitlines()]
    assert lines[1] == "█▁·?"
    assert lines[5].startswith("2026-01-15 0.800")
    assert lines[7].startswith("2026-01-17 no data")
    assert lines[8].startswith("2026-01-18 undefined: one predicted class")
    assert lines[9].startswith("overall 0.245")


def test_an_empty_range_says_where_the_data_is(run):
    said = run("history", "m", "--from", "2026-06-01")
    assert b"run from 2026-01-15T12:00:00Z" in said and b"label clock" not in said
    assert b"once its label has come" in run("history", "m", "--from", "2026-06-01", "--clock", "label")


def test_csv_and_json_carry_the_same_figures(run):
    listed, table = json.loads(run("history", "m", "--json")), rows(run("history", "m", "--csv"))
    assert [row["start"] for row in table] == [period["start"] for period in listed]
    assert [row["mcc"] for row in table] == ["0.8", "-0.2", "", ""]
    assert [table[3][name] for name in ("tp", "fp", "fn", "tn")] == ["0", "0", "5", "5"]
    assert [period["mcc"] for period in listed] == [0.8, -0.2, None, None]


@pytest.mark.parametrize("name", NAMES)
def test_names_stay_text(run, name):
    asked = "history", name, "--segment", f"{name}={name}"
    assert run(*asked).decode().startswith(f"{name} {name}={name},")
    assert name in json.loads(run(*asked, "--json"))[0]["labels"]
    (row,) = rows(run(*asked, "--csv"))
    assert row["model"] == {"=1+1": "'=1+1", "a;@b": "a;'@b"}.get(name, name)
    assert not row["segment"].startswith("=") and row["mcc"] == "1.0"
    assert f"{name} differs from m" in run("compare", "m", name).decode()


@pytest.mark.parametrize(("positive", "noted"), [("fruad", True), ("fraud", False)])
def test_a_mistyped_positive_class_is_pointed_out(database, positive, noted):
    rig = Rig(database, models={"m": {"positive": positive}})
    rig.send(pairs({("fraud", "fraud"): 2, ("ok", "ok"): 3})).advance()
    assert rig.model()["notes"] == ["Its `positive` is 'fruad', which is none of its classes so far."] * noted

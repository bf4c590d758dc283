"""The command, files, and the help that `replay` gives."""

import csv
import json
import random
import shlex

import pytest
import yaml
from typer.testing import CliRunner

from monitor.cli.app import app
from monitor.config import Config
from monitor.demo.server import free_ports
from tests.support.receiver import Receiver


def command(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def save(path, events, **names):
    rows = [{names.get(key, key): value for key, value in event.items()} for event in events]
    with path.open("w", newline="") as saved:
        if path.suffix == ".jsonl":
            saved.writelines(json.dumps(row) + "\n" for row in rows)
        else:
            csv.writer(saved).writerows([list(rows[0]), *(row.values() for row in rows)])
    return path


def test_a_broker_out_of_reach_fails_the_check_unless_it_is_offline(user):
    address = f"127.0.0.1:{free_ports(1)[0]}"
    path = user.write(kafka={"bootstrap_servers": address})
    ran = command("check", "-c", path)
    assert ran.exit_code == 1
    assert f"problem  Kafka: Cannot reach Kafka at {address}" in ran.stdout
    assert "bootstrap_servers: HOST:9092" in ran.stdout
    ran = command("check", "-c", path, "--offline", "--json")
    assert (ran.exit_code, json.loads(ran.stdout)["ok"]) == (0, True)


def test_a_login_that_fails_is_named_and_its_password_is_not(user, kafka):
    login = {"security_protocol": "SASL_PLAINTEXT", "sasl_mechanism": "PLAIN", "sasl_plain_username": "u"}
    report = user.check(kafka=kafka.options | login | {"sasl_plain_password": "hunter2"})
    assert "takes no login" in user.said("broker")
    assert "hunter2" not in str(report)


def test_notify_tries_each_channel(user, tmp_path):
    with Receiver() as good, Receiver() as bad:
        bad.answer(404)
        hooks = {"good": {"type": "webhook", "url": good.url}, "bad": {"type": "webhook", "url": bad.url}}
        assert user.check(channels=hooks, sources=[{"file": str(tmp_path / "*.csv")}]).ok
        assert good.bodies == []
        ran = command("check", "-c", user.path, "--notify", "--json")
        assert [body["state"] for body in good.bodies] == ["firing", "resolved"]
    levels = {each["subject"]: each["level"] for each in json.loads(ran.stdout)["findings"]}
    assert (ran.exit_code, levels["good"], levels["bad"]) == (1, "ok", "problem")


def test_a_database_that_cannot_be_used(user, tmp_path):
    (tmp_path / "notes.txt").write_text("This is no database. " * 100)
    user.check(database=f"sqlite:///{tmp_path}/notes.txt", sources=[{"file": str(tmp_path / "*.csv")}])
    assert user.kinds() == ["database"]


def test_watched_files_are_fixed_too_and_need_no_broker(user, traffic, tmp_path):
    said, actual = traffic()
    predictions = save(tmp_path / "scored.jsonl", said)
    save(tmp_path / "labels.csv", actual, id="Order No", actual="Is fraud")
    report = user.check(sources=[{"file": str(predictions)}, {"file": str(tmp_path / "*.csv")}])
    assert "actual: Is fraud" in report.fix
    assert user.paste().ok
    assert "200 of the 200 ids" in user.said("ids")
    user.check(sources=[{"file": str(tmp_path / "nowhere" / "*.csv")}])
    assert user.kinds() == ["missing_file"]


def test_a_registrys_password_is_not_among_the_lines_to_paste(user, traffic, tmp_path):
    registry = {"url": f"http://127.0.0.1:{free_ports(1)[0]}", "username": "u", "password": "hunter2"}
    labels = save(tmp_path / "labels.jsonl", traffic()[1], actual="outcome")
    report = user.check(sources=[{"file": str(labels), "registry": registry}])
    assert "actual: outcome" in report.fix
    assert "hunter2" not in str(report)


@pytest.mark.parametrize("kind", ["jsonl", "csv"])
def test_a_replay_with_no_pair_gives_the_options_that_fix_it(traffic, tmp_path, kind):
    said, actual = traffic()
    rows = [p | {"status": o["actual"]} for p, o in zip(said, actual, strict=True)]
    path = save(tmp_path / f"rows.{kind}", rows)
    ran = command("replay", path)
    options = shlex.split(ran.stderr.partition("Try again with ")[2])
    assert options == ["--field", "actual=status"]
    report = json.loads(command("replay", path, *options, "--json").stdout)
    assert (report["models"][0]["total"]["n"], report["help"]) == (200, [])


def test_a_replay_whose_files_differ_is_given_a_configuration(traffic, tmp_path):
    said, actual = traffic()
    actual = [event | {"id": n, "order": event["id"]} for n, event in enumerate(actual)]
    paths = save(tmp_path / "a.jsonl", said), save(tmp_path / "b.csv", actual)
    advice = json.loads(command("replay", *paths, "--json").stdout)["help"]
    (tmp_path / "c.yaml").write_text(advice[-1].partition("\n")[2])
    report = json.loads(command("replay", *paths, "-c", tmp_path / "c.yaml", "--json").stdout)
    assert report["models"][0]["total"]["n"] == 200


def test_odd_events_never_break_the_check(user, tmp_path):
    names = [
        "id",
        "order_id",
        "label",
        "prediction",
        "score",
        "actual",
        "ts",
        "date",
        "model_name",
        "a.b",
        "$key",
        "",
        "op",
        "after",
    ]
    values = [
        None,
        0,
        1,
        0.5,
        "",
        "yes",
        "tx-1",
        "A",
        "\ud83d",
        "\0",
        True,
        2**70,
        1767225600,
        [],
        [0.1, 0.9],
        {"id": 1},
        {},
    ]
    levels = set()
    for seed in range(40):
        chance = random.Random(seed)
        paths = [tmp_path / "a.jsonl", tmp_path / "b.jsonl"]
        for path in paths:
            pools = {name: chance.sample(values, chance.randint(1, 4)) for name in chance.sample(names, 5)}
            rows = [{name: chance.choice(pool) for name, pool in pools.items()} for _ in range(30)]
            save(path, [row | {chance.choice(names[:2]): f"k{n}"} for n, row in enumerate(rows)])
        report = user.check(sources=[{"file": str(path)} for path in paths])
        levels |= {finding.level for finding in report.findings}
        assert Config.model_validate(yaml.safe_load(report.fix) or {})
    assert levels == {"ok", "warning", "problem"}


@pytest.mark.parametrize(
    ("settings", "level", "words"),
    [
        ({"partitioned": True}, "problem", "needs PostgreSQL"),
        (
            {"partitioned": True, "database": "postgresql://db/monitor", "sources": [{"file": "*.csv"}]},
            "problem",
            "cannot read the files *.csv",
        ),
        ({"models": {"m": {"settle": "60d"}}}, "warning", "after the horizon of 30d"),
        ({"models": {"m": {"default_outcome": 0}}}, "warning", "never counted without `settle`"),
        ({"horizon": "90d", "models": {"*": {"settle": "60d"}, "m": {"default_outcome": 0}}}, "ok", "valid"),
    ],
)
def test_settings_that_do_not_go_together_are_found_offline(user, settings, level, words):
    ran = command("check", "-c", user.write(**settings), "--offline", "--json")
    last = [each for each in json.loads(ran.stdout)["findings"] if each["kind"] != "channel"][-1]
    assert (ran.exit_code, last["level"], words in last["text"]) == (level == "problem", level, True)

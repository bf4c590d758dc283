"""Each scenario gives counts, and the alerts and notifications expected after each of its stages.

A stage has any of these, taken in this order:
  settings, restart   the daemon starts again, with new settings or the same
  do                  an action of a person's, and its arguments
  pairs               [TP, FN, FP, TN] in each step, by model; `segments` are those of `m`
  for                 how long that lasts: one step, unless stated
  pace                `live` evaluates each step by itself, and `down` none; by default they are one block
  sent                all the notifications queued in this stage: none, unless stated
  open, recorded      the open alerts, and all of them
  latest              fields of the newest alert of each name. Times are minutes from the start
"""

from pathlib import Path

import pytest
import yaml

from monitor.alerts.requests import Silence
from monitor.core.times import parse_duration
from monitor.query import actions
from tests.support.alerting import START, Monitor, name

SCENARIOS = {
    f"{path.stem}: {title}": stages
    for path in sorted(Path(__file__).with_name("scenarios").glob("*.yaml"))
    for title, stages in yaml.safe_load(path.read_text()).items()
    if not title.startswith("_")
}


def do(monitor, action, *arguments):
    now = monitor.now
    match action, *arguments:
        case "ack", number:
            monitor.act(actions.acknowledge, number, "ann")
        case "silence", model, length, *rule:
            wish = Silence(model=model, until=now + parse_duration(length), rule=rule[0] if rule else None)
            monitor.act(actions.silence, wish)
        case "retire", model:
            monitor.act(actions.retire, model)
        case "reinstate", model:
            monitor.act(actions.reinstate, model)
        case "relearn", model:
            monitor.act(actions.relearn, model)
        case "accept", number:
            monitor.act(actions.accept, number, "ann")
        case "pin", model, start, end:
            monitor.act(actions.pin_period, model, START + 60 * start, START + 60 * end)
        case _:
            pytest.fail(f"unknown action {action}")


def play(monitor, stage):
    if "settings" in stage:
        monitor.configure(**stage["settings"])
    if stage.get("restart"):
        monitor.restart()
    if "do" in stage:
        do(monitor, *stage["do"])
    seconds = parse_duration(stage["for"]) if "for" in stage else monitor.config.step
    for model, counts in stage.get("pairs", {}).items():
        monitor.pairs(
            monitor.steps(seconds), counts, model, stage.get("segments", {}) if model == "m" else {}
        )
    if stage.get("pace") == "down":
        monitor.now += seconds
    else:
        monitor.advance(seconds, monitor.config.step if stage.get("pace") == "live" else None)


def check(monitor, stage):
    assert monitor.sent() == stage.get("sent", [])
    if "open" in stage:
        assert monitor.open() == stage["open"]
    recorded = [(name(alert.to_json()), alert) for alert in monitor.alerts()]
    if "recorded" in stage:
        assert [title for title, _ in recorded] == stage["recorded"]
    for title, fields in stage.get("latest", {}).items():
        found = {field: getattr(dict(recorded)[title], field) for field in fields}
        minutes = {field: (at - START) / 60 for field, at in found.items() if field.endswith("_at") and at}
        assert found | minutes == fields


@pytest.mark.parametrize("title", SCENARIOS)
def test_scenario(title, tmp_path):
    monitor = Monitor(f"sqlite:///{tmp_path}/db")
    for number, stage in enumerate(SCENARIOS[title], 1):
        print(f"stage {number}: {stage}")
        play(monitor, stage)
        check(monitor, stage)


def test_an_incident_on_postgresql(postgres):
    monitor = Monitor(postgres)
    for stage in SCENARIOS["incidents: a collapse pages through an acknowledged drop"]:
        play(monitor, stage)
        check(monitor, stage)

"""The commands, as a person uses them beside a running daemon."""

import json

import pytest

from monitor.core.times import DAY, HOUR, MINUTE, rfc3339
from tests.support import daemon
from tests.support.alerting import BAD, GOOD, START, Monitor


@pytest.fixture
def monitor(tmp_path):
    monitor = Monitor(f"sqlite:///{tmp_path}/db", step="10m")
    monitor.run(3 * DAY, GOOD, model="fraud", segments={"c=NL": GOOD})
    monitor.pairs(monitor.now, [0, 3, 0, 1], model="[bold]new")
    monitor.run(HOUR, BAD, model="fraud", segments={"c=NL": BAD})
    return monitor


@pytest.fixture
def command(monitor):
    def run(*arguments, code=0):
        done = daemon.command(*arguments, "--db", monitor.database.file)
        assert done.returncode == code, done.stderr
        return json.loads(done.stdout) if "--json" in arguments else done.stderr if code else done.stdout

    return run


def test_alerts_are_listed_and_explained(monitor, command):
    assert [(a["id"], a["segment"]) for a in command("alerts", "--json")] == [(1, None), (2, "c=NL")]
    assert monitor.alerts()[0].summary in command("alerts")
    shown = command("alerts", "1")
    assert all(text in shown for text in (*monitor.alerts()[0].details, "36,720", "fired", "/alerts/1"))
    monitor.run(DAY, GOOD, model="fraud", segments={"c=NL": GOOD})
    assert command("alerts", "--model", "fraud") == "No open alerts.\n"
    assert [a["state"] for a in command("alerts", "--all", "--rule", "drop", "--json")] == ["resolved"] * 2
    assert [change["reason"] for change in command("alerts", "1", "--json")["history"]][-1] == "recovered"
    assert "was resolved at" in command("ack", "1", code=2)


def test_an_acknowledgement_covers_the_incident_and_outlives_the_daemons_writes(monitor, command):
    command("ack", "2", "--by", "ann")
    monitor.advance(10 * DAY)
    assert [(a.acknowledged_by, a.no_data) for a in monitor.alerts()[:2]] == [("ann", True)] * 2
    assert "page, acked, no data" in command("alerts")


def test_silences(command):
    (silence,) = command(
        "silence", "fr*", "--for", "3h", "--rule", "drop", "--comment", "retraining", "--json"
    )
    assert (silence["model"], silence["rule"], silence["comment"]) == ("fr*", "drop", "retraining")
    assert "silenced" in command("alerts")
    assert "retraining" in command("silence")
    assert command("silence", "--end", str(silence["id"])) == "No silence is in force.\n"


def test_baselines_are_shown_relearnt_and_pinned(monitor, command):
    def states():
        monitor.run(10 * MINUTE, BAD, model="fraud", segments={"c=NL": BAD})
        return [(entry["state"], round(entry["mcc"], 2)) for entry in command("baseline", "fraud", "--json")]

    assert states() == [("armed", 0.7)] * 2
    assert "[bold]new  learning" in command("baseline")
    assert "It waits for 29 more labels of its rarer classes" in command("status")
    command("baseline", "fraud", "--relearn")
    assert "to be replaced" in command("baseline", "fraud")
    assert states() == [("learning", 0.2)] * 2
    command("baseline", "fraud", "--from", "2026-01-05", "--to", rfc3339(START + DAY))
    assert states() == [("pinned", 0.7)] * 2
    command("baseline", "fraud", "--segment", "c=NL", "--matrix", "[[90, 10], [10, 90]]")
    assert states() == [("pinned", 0.7), ("pinned", 0.8)]


def test_an_accepted_alert_says_so_and_keeps_the_name(monitor, command):
    command("baseline", "fraud", "--relearn", "--by", "ann")
    monitor.run(10 * MINUTE, BAD, model="fraud")
    assert "accepted by ann" in command("alerts", "--all") and "resolved" not in command("alerts", "--all")
    assert command("alerts", "1").startswith("drop (page, accepted by ann)")
    assert command("alerts", "1", "--json")["accepted_by"] == "ann"


def test_retiring(monitor, command):
    command("retire", "fraud")
    monitor.advance(HOUR)
    assert command("alerts", "--json") == []
    assert command("baseline", "fraud", "--json")[0]["state"] == "retired"
    command("retire", "fraud", "--undo")
    assert command("baseline", "fraud", "--json")[0]["state"] == "learning"


MISTAKES = {
    "ack 99": "There is no alert 99",
    "alerts 99999999999999999999": "There is no alert",
    "retire frod": "No model is called 'frod'; the nearest is 'fraud'",
    "retire fraud --undo": "No retired model is called 'fraud'; there is none",
    "silence frod": "the nearest is 'fraud'",
    "silence fraud --for soon": "--for: 'soon' is not a duration",
    "silence fraud --for 9y": "--for runs from 1s to 1y",
    "silence fraud --segment c=nl": "No segment of fraud is called 'c=nl'; the nearest is 'c=NL'",
    "silence * --rule behind": "`behind` cannot be silenced",
    "silence fraud --rule dorp": "No rule is called 'dorp'; did you mean drop?",
    "alerts --rule nonsense": "choose from behind, class_drop, class_mix, drop",
    "silence --end 5": "No silence 5 is in force",
    "baseline --relearn": "Name the model",
    "baseline fraud --relearn --from 7d": "Give only one of",
    "baseline fraud --from yesterday": "'yesterday' is not a time",
    "baseline fraud --from 2020-01-01 --to 2020-02-01": "fraud has no MCC from 2020-01-01T00:00:00Z",
    "baseline fraud --matrix [[1,2]": "--matrix is not JSON",
    "baseline fraud --matrix [[5,0],[5,0]]": "A baseline needs an MCC",
    "baseline fraud --matrix [[5,1],[1,5]] --labels a,b": "the labels a, b, and fraud has 0, 1",
}


def test_mistakes_are_named(command):
    for line, message in MISTAKES.items():
        assert message in command(*line.split(), code=2), line

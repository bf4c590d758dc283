"""An upgrade loses nothing, pages nobody again, and resolves every page that was open. See `story.py`."""

import json
from collections import Counter

import pytest

from monitor.core.times import rfc3339
from tests.support.rig import four, outcome, pairs
from tests.upgrade import story
from tests.upgrade.story import AFTERWARDS, RECOVERY, SAVEPOINT, at

# Incidents are named after their latest alert. These were sent before the upgrade, and stay open after it.
ONGOING = ["collapsed", "overdue", "pinned", "rejects", "scored", "settling", "shifted", "unmatched"]
PAGED_TWICE = ["doubled", "pruned", "relapsed"]
# These end at the first step after the upgrade.
ENDING = ["accepted", "behind", "unsent-end"]

# The release never delivered these pages: it had parked one, and was still trying the other.
UNDELIVERED = ["refused", "unsent"]
# Its resolve was parked. PagerDuty must still get that, but Alertmanager has already let the alert go.
EXPIRED_AND_OVER = ["refused-end"]


def second_keys(names):
    return [f"{name}-2" for name in names]


def assert_holds(now, before, path):
    """Today's output may have more fields than the release's, but has all of those with the same values."""
    if isinstance(before, dict):
        assert now.keys() >= before.keys(), path
        # A baseline that still grows now waits for time alone, and no longer for a number of pairs.
        reworded = ("waits_for", "note") if before.get("state") == "armed" else ()
        for key in before.keys() - reworded:
            assert_holds(now[key], before[key], f"{path}.{key}")
    elif path.endswith(".notes"):
        assert set(now) >= set(before), path
    elif isinstance(before, list):
        assert len(now) == len(before), path
        for index, value in enumerate(before):
            assert_holds(now[index], value, f"{path}[{index}]")
    else:
        assert now == (pytest.approx(before) if isinstance(before, float) else before), path


def timeline(alerts, but=()):
    """Returns what the rules decided. The pipeline does not decide on `behind`."""
    fields = "model", "segment", "rule", "severity", "began_at", "fired_at", "resolved_at", "reason"
    chosen = [alert for alert in alerts if alert["rule"] != "behind" and alert["model"] not in but]
    # `drop` now asks more of a recovery, so it need only resolve after the troubles have ended.
    over = rfc3339(at(RECOVERY))
    chosen = [
        alert | {"resolved_at": "later"} if alert["rule"] == "drop" and alert["resolved_at"] > over else alert
        for alert in chosen
    ]
    return Counter(tuple(alert[name] for name in fields) for alert in chosen)


@pytest.fixture
def without_upgrade(written):
    """The status at the end of the story, where the release has played all of it."""
    return json.loads((written / "afterwards.json").read_text())


def test_the_release_left_what_the_story_says(upgraded):
    expected = [*ONGOING, *ENDING, *second_keys(PAGED_TWICE), "refused-end"]
    assert upgraded.open_in_pagerduty() == sorted(expected)
    assert upgraded.open_in_alertmanager() == sorted([*ONGOING, *ENDING, "doubled"])
    assert upgraded.expired_in_alertmanager() == ["pruned", "refused-end", "relapsed"]

    def in_outbox(*states):
        return upgraded.names({incident for _, incident, state in upgraded.outbox_before if state in states})

    assert in_outbox("waiting") == ["unsent", "unsent-end"]
    assert in_outbox("parked") == ["refused", "refused-end"]
    assert "pruned" not in in_outbox("sent")

    baselines = {entry["model"]: entry for entry in upgraded.printed_before["baseline"]}
    states = [baselines[model]["state"] for model in ("doubled", "pinned", "steady", "retired")]
    assert states == ["armed", "pinned", "pinned", "retired"]
    assert baselines["accepted"]["pending"]
    assert len(upgraded.printed_before["silence"]) == 2
    still_open = [alert for alert in upgraded.printed_before["alerts --all"] if not alert["resolved_at"]]
    assert [alert["model"] for alert in still_open if alert["acknowledged_by"] == "ben"] == ["doubled"]
    assert {alert["rule"] for alert in still_open} == {
        *("drop", "undefined", "floor", "prediction_shift", "estimated_drop"),
        *("no_predictions", "rejects", "unmatched", "behind"),
    }


def test_the_commands_print_what_they_did_before(upgraded):
    # The channels' health is that of notifications, which the upgrade may queue again.
    del upgraded.printed_before["status"]["channels"]
    # Samples of rejects lose their values, as `test_reject_samples.py` shows.
    for entry in upgraded.printed_before["status"]["rejects"]:
        for sample in entry["samples"]:
            sample["excerpt"] = ""
    for command, before in upgraded.printed_before.items():
        assert_holds(upgraded.commands.json(*command.split()), before, command)


def test_late_outcomes_join_the_predictions_that_were_waiting(upgraded):
    rig = upgraded.rig
    (tp, *others), unmatched = rig.counts("steady"), rig.status()["events"]["unmatched_outcomes"]
    assert rig.model("steady")["unlabelled"] == len(story.LATE_IDS)

    rig.send([outcome(id, 1, at(0)) for id in story.LATE_IDS]).advance(at(0.5))
    steady = rig.model("steady")
    assert (four(steady["total"]), steady["unlabelled"]) == ([tp + len(story.LATE_IDS), *others], 0)
    assert rig.status()["events"]["unmatched_outcomes"] == unmatched


def test_troubles_go_on_without_a_second_page_and_every_page_gets_its_resolve(upgraded, without_upgrade):
    ids = {alert["id"] for alert in upgraded.printed_before["alerts --all"]}
    for hour in (0.5, RECOVERY):
        upgraded.run(hour)
        assert {alert["id"] for alert in upgraded.alerts()} == ids
        assert upgraded.new_in_pagerduty() == UNDELIVERED
        assert upgraded.new_in_alertmanager() == UNDELIVERED
        assert upgraded.open_in_pagerduty() == sorted([*ONGOING, *second_keys(PAGED_TWICE), *UNDELIVERED])
        assert upgraded.open_in_alertmanager() == sorted([*ONGOING, *PAGED_TWICE, *UNDELIVERED])
    (doubled,) = upgraded.commands.json("alerts", "--model", "doubled")
    assert doubled["acknowledged_by"] == "ben"

    upgraded.run(*AFTERWARDS[1:])
    assert upgraded.commands.json("alerts") == []
    assert upgraded.open_in_pagerduty() == []
    assert upgraded.open_in_alertmanager() == []
    assert upgraded.expired_in_alertmanager() in ([], EXPIRED_AND_OVER)
    assert upgraded.new_in_pagerduty() == sorted(["awaited", "sinking", *UNDELIVERED])

    # Each rule went on from its state, so it fired and resolved just when the release would have.
    status = upgraded.rig.status()
    assert timeline(status["alerts"]) == timeline(without_upgrade["alerts"])
    for now, before in zip(status["models"], without_upgrade["models"], strict=True):
        # A baseline now freezes sooner, and leaves out a trouble that went unreported.
        grown, expected = now["baseline"], before.pop("baseline")
        assert grown["start"] == expected["start"]
        assert (grown["mcc"] or 0) > (expected["mcc"] or 0) - 0.005, now["model"]
        assert_holds(now, before, now["model"])
    assert upgraded.rig.model("awaited")["baseline"]["state"] == "pinned"


def test_a_drop_just_after_the_upgrade_is_measured_from_the_baseline_that_was_stored(upgraded):
    upgraded.rig.send(pairs([3 * n for n in story.BAD], at(0), "scored")).advance(at(0.5))
    (drop,) = [one for one in upgraded.commands.json("alerts", "--model", "scored") if one["rule"] == "drop"]
    assert drop["before"]["mcc"] == pytest.approx(0.8)


def test_alertmanager_goes_on_holding_its_alerts_without_a_break(upgraded):
    pages_before = len(upgraded.alertmanager.pages(upgraded.rig.now))
    for minutes in (0, 10, 20, 30):
        upgraded.rig.advance(at(0) + 60 * minutes)
        upgraded.drain()
    began = upgraded.alertmanager.pages(upgraded.now)[pages_before:]
    # The release had let the second pages of `pruned` and `relapsed` expire while they were firing.
    restored = sorted(["pruned", "relapsed", *UNDELIVERED])
    assert upgraded.names(labels["incident"] for labels in began) == restored
    assert upgraded.expired_in_alertmanager() in ([], EXPIRED_AND_OVER)


def test_a_rule_that_is_switched_on_reports_the_trouble_that_began_before_the_upgrade(upgraded):
    del upgraded.settings["models"]["unwatched"]
    upgraded.rig.restart(**upgraded.settings)
    story.play(upgraded.rig, 0.5)
    (alert,) = upgraded.commands.json("alerts", "--model", "unwatched")
    assert (alert["rule"], alert["began_at"]) == ("drop", rfc3339(at(-15)))


def test_the_rules_go_on_from_a_savepoint_that_the_release_left(upgraded, without_upgrade):
    rig = upgraded.rig
    rewound = upgraded.commands.json("rewind", "--to", rfc3339(at(SAVEPOINT) + 60), "--discard")
    assert (rewound["to"], rewound["held_by"]) == (rfc3339(at(SAVEPOINT)), None)
    rig.now = at(SAVEPOINT)
    rig.restart()
    story.play(rig, 0)
    upgraded.drain()

    # The request for a new baseline is carried out at the first step, which is now earlier.
    for now, before in zip(
        upgraded.commands.json("baseline"), upgraded.printed_before["baseline"], strict=True
    ):
        if now["model"] != "accepted":
            assert_holds(now, {name: before[name] for name in ("model", "state", "mcc", "pairs")}, "baseline")
    # Only `unsent` fired after the savepoint, so only it is taken back and fires again.
    assert set(upgraded.new_in_pagerduty()) == set(UNDELIVERED)
    assert set(upgraded.new_in_alertmanager()) == set(UNDELIVERED)

    upgraded.run(*AFTERWARDS)
    changed = ("accepted", "unsent")
    assert timeline(upgraded.alerts(), but=changed) == timeline(without_upgrade["alerts"], but=changed)
    assert upgraded.open_in_pagerduty() == []
    assert upgraded.open_in_alertmanager() == []
    assert upgraded.expired_in_alertmanager() in ([], EXPIRED_AND_OVER)

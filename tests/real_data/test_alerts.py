"""With no settings, healthy forecasts raise no model alert, and a real episode raises one, early."""

import gzip
import json
import subprocess
import sys
from datetime import datetime


def replayed(folder):
    files = [str(folder / f"{side}.jsonl.gz") for side in ("predictions", "outcomes")]
    done = subprocess.run(
        [sys.executable, "-m", "monitor", "replay", *files, "--json"], capture_output=True, check=True
    )
    return json.loads(done.stdout)["alerts"]


def whole(alerts, rule):
    return [alert for alert in alerts if alert["rule"] == rule and alert["segment"] is None]


def episode(folder):
    return json.loads((folder / "expected.json").read_text())["episodes"][0]["by_outcome_time"]


def pairs_until(folder, alert):
    """From the first degraded label."""
    first, fired = (datetime.fromisoformat(time) for time in (episode(folder)["first"], alert["fired_at"]))
    with gzip.open(folder / "outcomes.jsonl.gz") as lines:
        return sum(first <= datetime.fromisoformat(json.loads(line)["ts"]) < fired for line in lines)


def test_healthy_forecasts_raise_nothing_but_their_first_long_breaks(data):
    for name in ("nba", "nfl"):
        alerts = replayed(data / name)
        assert {alert["rule"] for alert in alerts} == {"no_predictions"}
        assert {alert["severity"] for alert in alerts} == {"ticket"}
        assert len(alerts) < 7  # there are seven seasons


def test_census_is_one_page(data):
    alerts = replayed(data / "census")
    (drop,) = whole(alerts, "drop")
    assert 0 < pairs_until(data / "census", drop) <= 600
    assert drop["resolved_at"] > episode(data / "census")["unmixed"]["last"]
    assert abs(drop["since"]["mcc"] - episode(data / "census")["unmixed"]["mcc"]) < 0.02
    assert {alert["incident"] for alert in alerts if alert["severity"] == "page"} == {drop["incident"]}
    assert not [alert for alert in alerts if alert["segment"] == "age_band=0-15"]
    for rule in ("prediction_shift", "estimated_drop"):
        assert [alert["incident"] for alert in whole(alerts, rule)] == [drop["incident"]]


def test_three_class_is_one_page(data):
    alerts = replayed(data / "three-class")
    (drop,) = whole(alerts, "drop")
    assert 0 < pairs_until(data / "three-class", drop) <= 400
    assert drop["state"] == "firing"
    assert {alert["incident"] for alert in alerts} == {drop["incident"]}


def test_california_is_undefined_inside_its_long_episode(data):
    folder = data / "california-housing"
    span = episode(folder)
    (inside,) = [
        a for a in whole(replayed(folder), "undefined") if span["first"] < a["fired_at"] < span["last"]
    ]
    assert (inside["severity"], inside["since"]["undefined"]) == ("page", "one_predicted_class")

"""Real forecasts, through a real broker and through `replay`, against scikit-learn's figures."""

import gzip
import json

import pytest
from confluent_kafka import Producer

from tests.support.daemon import Monitor, command


def check(report, name, expected):
    (model,) = report["models"]
    assert model["total"]["matrix"] == expected["confusion_matrix"]["matrix"]
    assert model["total"]["mcc"] == pytest.approx(expected["metrics"]["mcc"], abs=1e-12)
    assert (model["unlabelled"], report["events"]["rejected"]) == (
        len(expected["predictions_without_outcome"]),
        {},
    )
    whole = [alert for alert in report["alerts"] if alert["kind"] == "model" and alert["segment"] is None]
    if name == "census":
        assert [alert["rule"] for alert in whole].count("drop") == 1
    if name == "california-housing":
        episode = expected["episodes"][0]["by_outcome_time"]
        assert any(
            a["rule"] == "undefined" and episode["first"] <= a["fired_at"] <= episode["last"] for a in whole
        )
    return [(alert["rule"], alert["fired_at"]) for alert in whole]


def produce(kafka, path, partitions, partitioner):
    topic = kafka.topic(partitions)
    options = {"partitioner": partitioner, "queue.buffering.max.messages": 10**6, "linger.ms": 50}
    producer = Producer({"bootstrap.servers": kafka.address, **options})
    with gzip.open(path) as lines:
        for line in lines:
            producer.produce(topic, line, line.split(b'"')[3])
    assert producer.flush(60) == 0
    return {"topic": topic}


@pytest.mark.parametrize("name", ["nba", "nfl", "census", "california-housing", "three-class"])
def test_kafka_and_replay_give_the_expected_matrix_and_the_same_alerts(data, name, kafka, postgres, tmp_path):
    expected = json.loads((data / name / "expected.json").read_text())
    predictions, outcomes = data / name / "predictions.jsonl.gz", data / name / "outcomes.jsonl.gz"
    replayed = check(json.loads(command("replay", predictions, outcomes, "--json").stdout), name, expected)
    sources = [
        produce(kafka, predictions, 3, "consistent_random"),
        produce(kafka, outcomes, 4, "murmur2_random"),
    ]
    for database in (f"sqlite:///{tmp_path}/monitor.db", postgres):
        monitor = Monitor(tmp_path, database=database, kafka=kafka.options, sources=sources)
        assert check(monitor.catch_up(), name, expected)[: len(replayed)] == replayed

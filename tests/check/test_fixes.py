"""On a real broker: each fault is named, and pasting the fix gives the daemon the right counts."""

import json
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from monitor.check import topics
from monitor.config.load import load
from monitor.core.times import DAY
from monitor.daemon.worker import Worker
from monitor.store.database import Database


def renamed(**names):
    return lambda event: {names.get(key, key): value for key, value in event.items()}


def changed(**rules):
    return lambda event: event | {key: rule(event) for key, rule in rules.items()}


def same(event):
    return event


def local(zone, suffix=""):
    return changed(
        ts=lambda e: f"{datetime.fromtimestamp(e['ts'], ZoneInfo(zone)):%Y-%m-%dT%H:%M:%S}{suffix}"
    )


def words(field, no, yes):
    return changed(**{field: lambda event: yes if event[field] else no})


def debezium(event):
    return {"schema": None, "payload": {"op": "c", "before": None, "after": event, "source": {}}}


def cloud_event(event):
    return {"specversion": "1.0", "type": "scored", "source": "/risk", "id": f"e{event['ts']}", "data": event}


def kserve(event):
    output = {"name": "predict", "datatype": "INT64", "shape": [1], "data": [event["prediction"]]}
    return {"model_name": "fraud", "id": event["id"], "outputs": [output]}


def nested(event):
    return {"order": {"ref": event["id"]}, "ts": event["ts"], "review": {"isFraud": bool(event["actual"])}}


def send(kafka, events, reshape=same, stem="topic"):
    topic = kafka.topic(partitions=2, name=kafka.name(stem))
    for event in events:
        value = json.dumps(reshape(event)).encode()
        kafka.producer().send(topic, value, key=event["id"].encode(), timestamp_ms=event["ts"] * 1000)
    kafka.producer().flush()
    return topic


def set_up(user, kafka, *names, **settings):
    return user.check(kafka=kafka.options, sources=[{"topic": name} for name in names], **settings)


def counted(user):
    """What the daemon makes of the configuration: the pairs, and those in which the model was right."""
    config = load(user.path)
    Worker(config).run(until_caught_up=True)
    database = Database.existing(config.database)
    with database.read() as db:
        query = "SELECT sum(n), sum(n * (actual = predicted)) FROM mcc_counts WHERE clock = 'label'"
        found = db.exec_driver_sql(query + " AND model = 'fraud' AND segment IS NULL").one()
    database.close()
    return tuple(found)


def truth(said, actual):
    return len(said), sum(p["prediction"] == o["actual"] for p, o in zip(said, actual, strict=True))


FAULTS = {
    "label on both sides": (renamed(prediction="label"), renamed(actual="label"), {"field"}, "actual: label"),
    "nested fields": (renamed(model="model_name"), nested, {"field", "ids"}, "id: order.ref"),
    "score as label": (words("prediction", 0.2, 0.8), same, {"field"}, "score: prediction"),
    "id in the key": (same, renamed(id="note"), {"ids"}, "id: $key"),
    "id of the event": (same, changed(order_id=lambda e: e["id"], id=lambda e: e["ts"]), {"ids"}, "order_id"),
    "prefix": (changed(id=lambda e: f"tx-{e['id']}"), same, {"ids"}, "id_prefix: tx-"),
    "case": (same, changed(id=lambda e: e["id"].upper()), {"ids"}, "id_case: lower"),
    "yes and no": (same, words("actual", "N", "Y"), {"labels"}, "y: '1'"),
    "predicted words": (words("prediction", "negative", "positive"), same, {"labels"}, "positive: '1'"),
    "confidence": (changed(score=lambda e: 0.6 + e["ts"] % 7 / 20), same, {"field"}, "confidence: score"),
    "one word": (words("prediction", "ok", "bad"), words("actual", "fine", "bad"), {"labels"}, "fine: ok"),
    "zone ahead": (local("Asia/Tokyo"), same, {"timezone"}, "timezone: Asia/Tokyo"),
    "zone behind": (same, local("America/New_York"), {"timezone"}, "timezone: America/New_York"),
    "false Z": (local("Asia/Kolkata", "Z"), same, {"timezone"}, "ts: null"),
    "wrappings": (cloud_event, debezium, {"format"}, "format: debezium"),
    "kserve": (kserve, same, {"format"}, "format: kserve"),
    "many at once": (
        lambda event: cloud_event(local("Asia/Tokyo")(event) | {"id": f"ORDER:{event['id'].upper()}"}),
        lambda event: debezium(renamed(id="order_id", actual="outcome")(words("actual", "no", "yes")(event))),
        {"format", "field", "ids", "timezone", "labels"},
        "actual: outcome",
    ),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_pasting_the_fix_fixes_it(user, kafka, traffic, fault):
    reshape_prediction, reshape_outcome, kinds, line = FAULTS[fault]
    said, actual = traffic()
    names = send(kafka, said, reshape_prediction, "scored"), send(kafka, actual, reshape_outcome, "reviews")
    report = set_up(user, kafka, *names)
    assert set(user.kinds()) == kinds, report
    assert line in report.fix
    assert user.paste().ok, user.report
    assert not user.report.fix
    assert counted(user) == truth(said, actual)


def test_a_good_set_up_is_described_and_nothing_is_written(user, kafka, traffic, tmp_path):
    said, actual = traffic()
    assert set_up(user, kafka, send(kafka, said), send(kafka, actual)).ok
    assert user.kinds("warning") == []
    assert "200 predictions by fraud, labelled 0, 1" in user.said("events")
    assert "200 of the 200 ids" in user.said("ids")
    assert "half come within 10m" in user.said("horizon")
    assert "17,367 events a day" in user.said("disk")
    assert list(tmp_path.iterdir()) == [user.path]
    assert kafka.options["group_id"] not in str(kafka.admin.list_groups())


def test_a_servers_probabilities_and_time_need_no_fix(user, kafka, traffic):
    def logged(event):
        risk = 0.1 + 0.8 * event["prediction"]
        output = {"name": "output-0", "shape": [1, 2], "data": [1 - risk, risk]}
        return cloud_event(event) | {"id": event["id"], "time": event["ts"], "data": {"outputs": [output]}}

    said, actual = traffic()
    sources = [{"topic": send(kafka, said, logged), "format": "kserve"}, {"topic": send(kafka, actual)}]
    report = user.check(kafka=kafka.options, sources=sources)
    assert (report.ok, report.fix, user.kinds("warning")) == (True, "", [])


def test_a_misspelt_path_is_noticed_though_the_events_count(user, kafka, traffic):
    said, actual = traffic()
    topic = send(kafka, said + actual, changed(release=lambda _: 7))
    user.check(kafka=kafka.options, sources=[{"topic": topic, "fields": {"version": "relaese"}}])
    assert user.kinds("warning") == ["field"]
    assert "version: release" in user.said("field")


def test_a_missing_topic_gets_the_nearest(user, kafka, traffic):
    said, actual = traffic()
    names = send(kafka, said), send(kafka, actual)
    user.check(kafka=kafka.options, sources=[{"topic_pattern": names[0][:-2] + "*"}, {"topic": names[1][1:]}])
    assert user.kinds() == ["missing_topic"] * 2
    assert user.paste().ok
    assert counted(user) == truth(said, actual)
    set_up(user, kafka, "zzz")
    assert "it does not exist; the topics are" in user.said("missing_topic")


def test_labels_later_than_the_horizon(user, kafka, traffic):
    said, actual = traffic(delay=40 * DAY)
    report = set_up(user, kafka, send(kafka, said), send(kafka, actual))
    assert (user.kinds(), report.fix) == (["horizon"], "horizon: 50d")
    assert user.paste().ok


def test_labels_later_than_settle(user, kafka, traffic):
    said, actual = traffic(delay=10 * DAY)
    set_up(user, kafka, send(kafka, said), send(kafka, actual))
    assert user.check(models={"fr*": {"settle": "7d", "default_outcome": 0}}).ok
    assert "100% of its labels come after its `settle` of 7d" in user.said("settle")
    assert "settle: 10d" in user.said("settle")
    user.check(models={"fraud": {"settle": "10d"}})
    assert not user.said("settle")


def test_a_long_topic_is_sampled_through_its_past(user, kafka, traffic, monkeypatch):
    monkeypatch.setattr(topics, "RECENT", 200)
    said, actual = traffic(2000, delay=DAY)
    assert set_up(user, kafka, send(kafka, said), send(kafka, actual[:150])).ok
    assert "half come within 1d" in user.said("horizon")
    assert "400 sampled" in user.said("events")


def test_labels_for_older_predictions_are_no_fault_even_if_users_recur(user, kafka, traffic):
    with_user = changed(user_id=lambda event: f"u{int(event['id'], 16) % 5000}")
    said, actual = traffic(seed=1)[0], traffic(seed=2)[1]
    report = set_up(user, kafka, send(kafka, said, with_user), send(kafka, actual, with_user))
    assert (report.ok, report.fix, user.kinds("warning")) == (True, "", ["ids"])


def test_a_prefix_is_noticed_even_before_any_id_could_meet(user, kafka, traffic):
    said, actual = traffic(seed=1)[0], traffic(seed=2)[1]
    report = set_up(
        user, kafka, send(kafka, said), send(kafka, actual, changed(id=lambda e: f"tx_{e['id']}"))
    )
    assert "id_prefix: tx_" in report.fix


def test_ids_with_nothing_in_common_are_shown(user, kafka, traffic):
    said, actual = traffic(seed=1)[0], traffic(seed=2)[1]
    set_up(user, kafka, send(kafka, said), send(kafka, actual, changed(id=lambda event: event["ts"])))
    assert user.kinds() == ["ids"]
    assert f"such as {actual[0]['ts']}" in user.said("ids")


@pytest.mark.parametrize(
    ("predicted", "real"),
    [("00", "01"), ("01", "11"), ("00", "11"), ("aab", "abc"), ("abc", "abb")],
)
def test_a_class_that_one_side_lacks_is_no_misspelling(user, kafka, traffic, predicted, real):
    said, actual = traffic()
    for n, (prediction, outcome) in enumerate(zip(said, actual, strict=True)):
        prediction["prediction"], outcome["actual"] = predicted[n % len(predicted)], real[n % len(real)]
    assert set_up(user, kafka, send(kafka, said + actual)).ok


@pytest.mark.parametrize("predicted", [("pass", "block"), (1, -1)])
def test_labels_are_never_mapped_by_how_often_they_agree(user, kafka, traffic, predicted):
    said, actual = traffic()
    report = set_up(user, kafka, send(kafka, said, words("prediction", *predicted)), send(kafka, actual))
    assert (user.kinds(), report.fix) == (["labels"], "")
    assert user.said("labels").count("CLASS") == 2


def test_a_topic_of_predictions_is_not_offered_a_constant_outcome(user, kafka, traffic):
    set_up(user, kafka, send(kafka, traffic()[0], renamed(prediction="x")))
    assert "Say which is which" in user.said("field")
    assert "value: 1" not in user.said("field")


def test_events_that_are_sent_late_are_in_no_wrong_zone(user, kafka, traffic):
    said, actual = traffic()
    late = changed(ts=lambda event: event["ts"] - 3600)
    assert set_up(user, kafka, send(kafka, said, late), send(kafka, actual)).ok


def test_ready_joined_rows_under_other_names(user, kafka, traffic):
    said, actual = traffic()
    rows = [p | {"y_true": o["actual"]} for p, o in zip(said, actual, strict=True)]
    set_up(user, kafka, send(kafka, rows, renamed(prediction="y_pred")))
    assert user.paste().ok
    assert counted(user) == truth(said, actual)


def test_what_has_no_sure_fix_is_explained(user, kafka, traffic):
    framed, bare, filtered = kafka.topic(), kafka.topic(), send(kafka, traffic()[0])
    kafka.send(framed, [b"\0\0\0\0\x2a\x04a1\x02"] * 5)
    kafka.send(bare, [{"order": n, "amount": 9.5} for n in range(5)])
    sources = [{"topic": framed}, {"topic": bare}, {"topic": filtered, "where": {"model": "froud"}}]
    assert not user.check(kafka=kafka.options, sources=sources).fix
    assert "format: avro\n  registry: https://HOST:8081" in user.said("format")
    assert "its fields are amount, order" in user.said("field")
    assert "model is fraud" in user.said("where")

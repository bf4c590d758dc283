"""Brokers that are secured, unavailable or restarted."""

import gc
import logging
import socket
import threading
from pathlib import Path

import pytest

from monitor.config import Config
from monitor.core.errors import Unavailable, UsageError
from monitor.demo.broker import Broker, Login
from monitor.demo.server import free_ports
from monitor.sources.kafka.source import KafkaSource
from tests.support.feed import catch_up, predictions, reading
from tests.support.kafka import Kafka

PASSWORD = "correct-horse"


@pytest.fixture(scope="module")
def secured(java):
    with Broker(Login("monitor", PASSWORD)) as broker, Kafka(broker) as kafka:
        kafka.send(kafka.topic(name="predictions"), predictions(5000))
        yield broker


def config_for(broker, **changes):
    options = {
        "bootstrap_servers": broker.secure_address,
        "security_protocol": "SASL_SSL",
        "ssl_cafile": broker.ca_file,
        "sasl_mechanism": "SCRAM-SHA-256",
        "sasl_plain_username": "monitor",
        "sasl_plain_password": PASSWORD,
    }
    return Config(kafka=options | changes)


def failure(config, kind=Unavailable):
    with reading(config) as feed, pytest.raises(kind) as raised:
        feed.next(0)
    return str(raised.value)


@pytest.mark.parametrize("mechanism", ["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"])
def test_a_login_is_taken_or_refused_and_never_shown(secured, mechanism, caplog):
    caplog.set_level(logging.DEBUG)
    with reading(config_for(secured, sasl_mechanism=mechanism)) as feed:
        assert catch_up(feed).counters.read == 5000
    said = failure(config_for(secured, sasl_mechanism=mechanism, sasl_plain_password=f"in{PASSWORD}"))
    assert "wrong user name or password" in said
    assert PASSWORD not in said + caplog.text


def test_an_unknown_authority_or_host_name_is_named(secured):
    assert "not trusted (self" in failure(config_for(secured, ssl_cafile=None))
    by_name = secured.secure_address.replace("127.0.0.1", "localhost")
    assert "not trusted (Hostname mismatch" in failure(config_for(secured, bootstrap_servers=by_name))


def test_certificate_files_that_cannot_be_used_are_named(secured, tmp_path):
    path = tmp_path / "ca.pem"
    assert f"ssl_cafile is {path}, but there is no" in failure(
        config_for(secured, ssl_cafile=path), UsageError
    )
    path.write_text("not a certificate")
    assert "give a PEM file" in failure(config_for(secured, ssl_cafile=path), UsageError)
    assert "client certificate" in failure(config_for(secured, ssl_certfile=path), UsageError)


def test_the_wrong_protocol_is_named(secured):
    configs = [
        Config(kafka={"bootstrap_servers": secured.secure_address}),
        config_for(secured, bootstrap_servers=secured.address),
        config_for(secured, security_protocol="SSL", sasl_mechanism=None, sasl_plain_username=None),
        config_for(
            secured, bootstrap_servers=secured.address, security_protocol="SASL_PLAINTEXT", ssl_cafile=None
        ),
    ]
    for config in configs:
        assert f"security_protocol, which is {config.kafka.security_protocol}" in failure(config)


def test_one_bootstrap_server_that_answers_is_enough(secured):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        others = [f"127.0.0.1:{port}" for port in (*free_ports(1), silent.getsockname()[1])]
        with reading(config_for(secured, bootstrap_servers=[*others, secured.secure_address])) as feed:
            assert catch_up(feed).counters.read == 5000


@pytest.mark.parametrize("protocol", ["PLAINTEXT", "SSL"])
def test_a_server_that_never_answers(protocol):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        options = {"bootstrap_servers": f"127.0.0.1:{silent.getsockname()[1]}", "request_timeout_ms": 100}
        assert "did not answer within 0.1 s" in failure(
            Config(kafka=options | {"security_protocol": protocol})
        )


def test_waiting_for_a_broker_leaks_nothing_and_logs_nothing(secured, caplog, request):
    def held():
        return threading.active_count(), len(list(Path("/dev/fd").iterdir()))

    silent = socket.create_server(("127.0.0.1", 0))
    request.addfinalizer(silent.close)
    unanswered = {"bootstrap_servers": f"127.0.0.1:{silent.getsockname()[1]}", "request_timeout_ms": 10}
    failures = {
        "connection refused": {"bootstrap_servers": f"localhost:{free_ports(1)[0]}"},
        "did not answer": unanswered,
        "not trusted": {"ssl_cafile": None},
        "password": {"sasl_plain_password": "wrong"},
    }
    # An idle daemon may not collect for hours.
    gc.disable()
    request.addfinalizer(gc.enable)
    for message, changes in failures.items():
        source, before = KafkaSource(config_for(secured, **changes), {}), held()
        for _ in range(3):
            with pytest.raises(Unavailable, match=message):
                source.read()
        assert all(now <= then for now, then in zip(held(), before, strict=True)), message
    assert not caplog.records


@pytest.mark.slow
def test_a_restart_of_the_broker_loses_nothing(secured):
    with Kafka(secured) as kafka:
        topic = kafka.topic()
        kafka.send(topic, predictions(2))
        with reading(Config(kafka=kafka.options, sources=[{"topic": topic}])) as feed:
            last = catch_up(feed)
            kafka.send(topic, predictions(2))
            secured.stop()
            with pytest.raises(Unavailable, match="Cannot reach Kafka"):
                feed.next(1)
            feed.committed(last.batch)
            secured.start()
            after = catch_up(feed, patient=True)
    assert (after.offsets, after.gaps) == ({f"{topic}/0": [2, 3]}, [])

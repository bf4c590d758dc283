"""Brokers that are secured, unavailable or restarted."""

import base64
import gc
import json
import logging
import socket
import threading
import time
from contextlib import closing
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from urllib.parse import parse_qs

import pytest

from monitor.config import Config
from monitor.core.errors import Unavailable, UsageError
from monitor.demo.broker import Broker, Login
from monitor.demo.server import free_ports
from monitor.sources.kafka.group import Group
from monitor.sources.kafka.oauth import ClientCredentials
from monitor.sources.kafka.source import KafkaSource
from tests.support.feed import catch_up, predictions, reading
from tests.support.kafka import Kafka, eventually

PASSWORD = "correct-horse"
NO_PASSWORD = {"sasl_plain_username": None, "sasl_plain_password": None}
SETTINGS = {
    "group.min.session.timeout.ms": 10_000,
    "sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-256,SCRAM-SHA-512,OAUTHBEARER",
    # Kafka's own validator, which checks a token's subject, times and scope, but no signature.
    "listener.name.sasl_ssl.oauthbearer.sasl.jaas.config": (
        "org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginModule required "
        'unsecuredLoginStringClaim_sub="broker" unsecuredValidatorRequiredScope="kafka";'
    ),
    "listener.name.sasl_ssl.oauthbearer.connections.max.reauth.ms": 1000,
}


@pytest.fixture(scope="module")
def secured(java):
    with Broker(Login("monitor", PASSWORD), SETTINGS) as broker, Kafka(broker) as kafka:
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


class TokenEndpoint(BaseHTTPRequestHandler):
    def do_POST(self):
        form = parse_qs(self.rfile.read(int(self.headers["content-length"])).decode())
        login = base64.b64decode(self.headers["authorization"].removeprefix("Basic ")).decode()
        status, answer = 401, {"error": "invalid_client", "error_description": login}
        if (form["grant_type"], login) == (["client_credentials"], f"a%3Amonitor:{PASSWORD}"):
            claims = {"sub": "monitor", "scope": form["scope"], "exp": time.time() + 3600}
            parts = (
                base64.urlsafe_b64encode(json.dumps(each).encode()) for each in ({"alg": "none"}, claims)
            )
            token = "".join(f"{part.decode().rstrip('=')}." for part in parts)
            status, answer = 200, {"access_token": token, "expires_in": self.server.expires_in}
            self.server.tokens.append(token)
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(answer).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def issuer():
    with HTTPServer(("127.0.0.1", 0), TokenEndpoint) as server:
        server.tokens, server.expires_in = [], 0
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def with_token(broker, issuer, **changes):
    stated = {
        "token_endpoint_url": f"http://127.0.0.1:{issuer.server_port}/token",
        "client_id": "a:monitor",
        "client_secret": PASSWORD,
        "scope": "kafka",
        "extensions": {"logicalCluster": "one"},
    }
    options = {f"sasl_oauthbearer_{name}": value for name, value in (stated | changes).items()}
    return config_for(broker, sasl_mechanism="OAUTHBEARER", **NO_PASSWORD, **options)


def test_a_token_logs_in_and_is_renewed_on_the_open_connection(secured, issuer, caplog):
    caplog.set_level(logging.DEBUG)
    with reading(with_token(secured, issuer)) as feed:
        assert catch_up(feed).counters.read == 5000
        enough = len(issuer.tokens) + 3
        eventually(lambda: feed.next(1).stalls or time.sleep(0.1) or len(issuer.tokens) >= enough)
        assert len(issuer.tokens) >= enough
    assert not any(secret in caplog.text for secret in (PASSWORD, *issuer.tokens))


def test_a_token_is_used_for_most_of_its_life(secured, issuer):
    issuer.expires_in, now = "100", 0
    provider = ClientCredentials(with_token(secured, issuer).kafka, lambda: now)
    tokens = []
    for now in (0, 79, 81):  # noqa: B007
        tokens.append(provider.token())
    assert tokens == [issuer.tokens[0], *issuer.tokens]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"client_secret": f"in{PASSWORD}"}, "gave no token for Kafka (HTTP 401 invalid_client)"),
        ({"scope": "other"}, "refused the OAUTHBEARER login"),
        ({"token_endpoint_url": "closed"}, "Connection refused); check kafka.sasl_oauthbearer_token"),
    ],
)
def test_a_token_that_is_not_given_or_not_taken_is_explained(secured, issuer, changes, message):
    if "token_endpoint_url" in changes:
        changes = {"token_endpoint_url": f"http://127.0.0.1:{free_ports(1)[0]}/token"}
    said = failure(with_token(secured, issuer, **changes))
    assert message in said and PASSWORD not in said


def test_a_session_that_the_broker_refuses_is_lengthened_unless_it_was_stated(secured):
    group = Group(config_for(secured, session_timeout_ms=9000))
    with closing(group), pytest.raises(Unavailable, match=r"kafka\.session_timeout_ms between"):
        eventually(group.attend)
    for stated in ({}, {"session_timeout_ms": 10_000}):
        with closing(Group(config_for(secured, **stated))) as group:
            assert eventually(lambda group=group: group.attend() or group.shards) == {0}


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
        config_for(secured, security_protocol="SSL", sasl_mechanism=None, **NO_PASSWORD),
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
        source, before = KafkaSource(config_for(secured, reconnect_backoff_ms=0, **changes), {}), held()
        for _ in range(3):
            with pytest.raises(Unavailable, match=message):
                source.read()
        # The client's thread, with its selector and the pair of sockets that wakes it.
        eventually(lambda before=before: held()[0] <= before[0] + 1 and held()[1] <= before[1] + 3, 5)
        source.close()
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

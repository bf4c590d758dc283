import subprocess
import sys

import pytest
from kafka import KafkaConsumer
from pydantic import ValidationError

from monitor.config.kafka import KafkaOptions

LOGIN = {"security_protocol": "sasl_ssl", "sasl_mechanism": "plain", "sasl_plain_username": "u"}


def test_options_have_kafka_pythons_names_where_it_has_them():
    own = KafkaOptions.model_fields.keys() - KafkaConsumer.DEFAULT_CONFIG.keys()
    assert {name for name in own if not name.startswith("sasl_oauthbearer")} == {"start"}


@pytest.mark.parametrize("stated", ["a:1,b.c:2", " a:1, b.c:2,", ["a:1", "b.c:2"], "SASL_SSL://a:1 b.c:2"])
def test_brokers_as_people_list_them(stated):
    assert KafkaOptions(bootstrap_servers=stated).bootstrap_servers == ("a:1", "b.c:2")


def test_options_that_say_what_it_always_does_are_accepted():
    stated = {
        "fetch_min_bytes": 1,
        "enable_auto_commit": "False",
        "isolation_level": "read_committed",
    }
    assert KafkaOptions(**stated) == KafkaOptions()


@pytest.mark.parametrize(
    ("stated", "message"),
    [
        ({"bootstrap.servers": "a"}, "did you mean bootstrap_servers?"),
        ({"sasl.password": "hunter2"}, "did you mean sasl_plain_password?"),
        ({"auto_offset_reset": "latest"}, "auto_offset_reset cannot be changed"),
        ({"enable_auto_commit": True}, "enable_auto_commit cannot be changed"),
        ({"isolation_level": "read_uncommitted"}, "aborted transaction"),
        ({"allow_auto_create_topics": "true"}, "misspelt topic"),
        ({"max_poll_records": 500}, "max_poll_records cannot be changed"),
        ({"fetch_min_bytes": 1000}, "fetch_min_bytes cannot be changed"),
        ({"auto_commit_interval_ms": 5000}, "after each batch"),
        ({"heartbeat_interval_ms": 9000}, "less than session_timeout_ms"),
        ({"start": 7}, "earliest, latest, or how long ago"),
        ({"ssl_crlfile": "crl.pem"}, "TLS is off"),
        ({"security_protocol": "SSL", "ssl_keyfile": "key.pem"}, "give ssl_certfile"),
        ({"sasl_oauthbearer_client_secret": "hunter2"}, "only for the sasl_mechanism OAUTHBEARER"),
        ({"sasl_oauthbearer_token_endpoint_url": "https://u:hunter2@a/token"}, "https://HOST/PATH"),
        (LOGIN | {"sasl_mechanism": "oauthbearer"}, "OAUTHBEARER needs sasl_oauthbearer_token_endpoint_url"),
        ({"bootstrap_servers": "a:port"}, "HOST:PORT"),
        ({"bootstrap_servers": "a:99999"}, "HOST:PORT"),
        ({"bootstrap_servers": "u:hunter2@a:1"}, "HOST:PORT"),
        ({"bootstrap_servers": ""}, "HOST:PORT"),
        ({"proxy_url": "u:hunter2@a:1"}, "socks5://"),
        ({"ssl_cafile": "ca.pem"}, "TLS is off"),
        ({"sasl_plain_username": "u", "sasl_plain_password": "hunter2"}, "SASL is off"),
        ({"security_protocol": "SASL_SSL"}, "needs a sasl_mechanism"),
        (LOGIN, "PLAIN needs sasl_plain_username and sasl_plain_password"),
    ],
)
def test_mistakes(stated, message):
    with pytest.raises(ValidationError) as refusal:
        KafkaOptions(**stated)
    assert message in str(refusal.value)
    assert "hunter2" not in str(refusal.value)


def test_the_password_is_not_shown():
    assert "hunter2" not in repr(KafkaOptions(**LOGIN, sasl_plain_password="hunter2"))


def test_reading_the_options_does_not_import_kafka_python():
    code = "import sys, monitor.config.kafka as k; k.KafkaOptions(); sys.exit('kafka' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)

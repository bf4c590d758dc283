"""How to reach Kafka. The names are kafka-python's, or else librdkafka's."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, NonNegativeInt, SecretStr, field_validator, model_validator

from monitor.core.nearest import nearest
from monitor.core.settings import OneOrMore, Settings
from monitor.core.times import parse_duration

# What the monitor always does, and why.
_LOCKED = {
    "auto_offset_reset": ("none", "`start` says where a first run begins, and lost offsets are reported"),
    "enable_auto_commit": ("false", "offsets are stored with the counts, so that neither gets ahead"),
    "isolation_level": ("read_committed", "events of an aborted transaction must not be counted"),
    "allow_auto_create_topics": ("false", "a misspelt topic must not look like a quiet one"),
    "check_crcs": ("true", "damaged records must not be counted"),
    "key_deserializer": ("", "a source's `fields` say how keys are read"),
    "value_deserializer": ("", "a source's `format` says how values are read"),
    "fetch_min_bytes": ("1", "only records that are known to be there are fetched"),
    "max_poll_records": ("", "records are fetched in whole batches, of up to fetch_max_bytes"),
    "auto_commit_interval_ms": ("", "offsets are copied to Kafka after each batch"),
    "consumer_timeout_ms": ("", "the daemon runs until it is stopped, or with --until-caught-up"),
    "bootstrap_timeout_ms": ("", "request_timeout_ms limits each try, and the daemon keeps trying"),
}
_ADDRESS = re.compile(r"(?:\w+://)?((?:\[[\da-fA-F:.]+\]|[\w-]{1,63}(?:\.[\w-]{1,63})*\.?)(?::(\d{1,5}))?)")
_WITH_PASSWORD = ("PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512")
_USED_BY = {"sasl_plain": _WITH_PASSWORD, "sasl_oauthbearer": ("OAUTHBEARER",), "sasl_kerberos": ("GSSAPI",)}
_FOR_A_TOKEN = [f"sasl_oauthbearer_{name}" for name in ("token_endpoint_url", "client_id", "client_secret")]

Milliseconds = Annotated[int, Field(gt=0, lt=2**31)]
AnyCase = BeforeValidator(lambda value: value.strip().upper() if isinstance(value, str) else value)


def _start(value: object) -> object:
    if (word := str(value).strip().lower()) in ("earliest", "latest"):
        return word
    try:
        return parse_duration(word)
    except ValueError:
        raise ValueError(
            f"{value!r} is not a start; give earliest, latest, or how long ago, such as 7d"
        ) from None


class KafkaOptions(Settings):
    bootstrap_servers: Annotated[tuple[str, ...], OneOrMore] = ("localhost:9092",)
    group_id: str | None = "mcc-monitor"  # under which lag tools see the offsets
    client_id: str = "mcc-monitor"
    start: Annotated[Literal["earliest", "latest"] | int, BeforeValidator(_start)] = "earliest"
    request_timeout_ms: Milliseconds = 5000
    fetch_max_wait_ms: Milliseconds = 5000  # a read from remote storage must fit in it
    metadata_max_age_ms: Milliseconds = 10_000  # listing every topic of a large cluster is slow
    reconnect_backoff_ms: NonNegativeInt = 50
    reconnect_backoff_max_ms: NonNegativeInt = 500
    retry_backoff_ms: Milliseconds = 100
    session_timeout_ms: Milliseconds = 8000
    heartbeat_interval_ms: Milliseconds = 1000
    max_poll_interval_ms: Milliseconds | None = None  # by default, the session's timeout
    fetch_max_bytes: Annotated[int, Field(gt=0, le=1 << 30)] = 8 << 20
    # Kafka's usual 1 MB is also a large producer batch, so half of each fetch would be a batch cut short.
    max_partition_fetch_bytes: Annotated[int, Field(gt=0, le=1 << 30)] = 3 << 20
    client_dns_lookup: Literal["use_all_dns_ips", "resolve_canonical_bootstrap_servers_only"] = (
        "use_all_dns_ips"
    )
    proxy_url: SecretStr | None = None
    security_protocol: Annotated[Literal["PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"], AnyCase] = (
        "PLAINTEXT"
    )
    ssl_check_hostname: bool = True
    ssl_cafile: Path | None = None
    ssl_certfile: Path | None = None
    ssl_keyfile: Path | None = None
    ssl_crlfile: Path | None = None
    ssl_password: SecretStr | None = None
    sasl_mechanism: Annotated[
        Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "OAUTHBEARER", "GSSAPI", "AWS_MSK_IAM"] | None,
        AnyCase,
    ] = None
    sasl_plain_username: str | None = None
    sasl_plain_password: SecretStr | None = None
    sasl_oauthbearer_token_endpoint_url: SecretStr | None = None
    sasl_oauthbearer_client_id: str | None = None
    sasl_oauthbearer_client_secret: SecretStr | None = None
    sasl_oauthbearer_scope: str | None = None
    sasl_oauthbearer_extensions: dict[str, str] = Field(default_factory=dict)
    sasl_kerberos_name: str | None = None
    sasl_kerberos_service_name: str = "kafka"
    sasl_kerberos_domain_name: str | None = None

    @property
    def tls(self) -> bool:
        return self.security_protocol.endswith("SSL")

    @property
    def sasl(self) -> bool:
        return self.security_protocol.startswith("SASL")

    def revealed(self) -> dict[str, Any]:
        """Returns the options as kafka-python takes them, secrets included."""
        return {
            name: value.get_secret_value() if isinstance(value, SecretStr) else value for name, value in self
        }

    @model_validator(mode="before")
    @classmethod
    def _known_names(cls, stated: object) -> object:
        if not isinstance(stated, dict):
            return stated
        for name in sorted(stated.keys() - cls.model_fields.keys(), key=str):
            if name not in _LOCKED:
                normalised = re.sub(r"[.-]", "_", str(name).lower())
                normalised = re.sub(
                    "^sasl_(?=user|pass)", "sasl_plain_", normalised
                )  # as other clients name them
                meant = nearest(normalised, list(cls.model_fields))
                advice = f"did you mean {meant}?" if meant else "docs/kafka.md lists them"
                raise ValueError(f"{name!r} is not a Kafka option of the monitor; {advice}")
            value, reason = _LOCKED[name]
            if str(stated[name]).lower() != value:
                raise ValueError(f"{name} cannot be changed, as {reason}; remove it")
        return {name: value for name, value in stated.items() if name in cls.model_fields}

    @field_validator("bootstrap_servers")
    @classmethod
    def _addresses(cls, stated: tuple[str, ...]) -> tuple[str, ...]:
        found = [_ADDRESS.fullmatch(each) for each in re.findall(r"[^,\s]+", ",".join(stated))]
        addresses = tuple(match[1] for match in found if match and int(match[2] or 0) < 1 << 16)
        if not found or len(addresses) < len(found):
            raise ValueError("give each broker as HOST:PORT, such as kafka-1:9092,kafka-2:9092")
        return addresses

    @field_validator("proxy_url")
    @classmethod
    def _proxy(cls, url: SecretStr | None) -> SecretStr | None:
        if url and not re.fullmatch(r"(socks5h?|http)://[^/\s\[\]]+/?", url.get_secret_value()):
            raise ValueError("give the proxy as socks5://HOST:PORT or http://HOST:PORT")
        return url

    @field_validator("sasl_oauthbearer_token_endpoint_url")
    @classmethod
    def _endpoint(cls, url: SecretStr | None) -> SecretStr | None:
        if url and not re.fullmatch(rf"(?=https?://){_ADDRESS.pattern}(/[!-~]*)?", url.get_secret_value()):
            raise ValueError("give the token endpoint as https://HOST/PATH")
        return url

    @model_validator(mode="after")
    def _heartbeats_fit_the_session(self) -> Self:
        if self.heartbeat_interval_ms >= self.session_timeout_ms:
            raise ValueError("heartbeat_interval_ms must be less than session_timeout_ms; a third is usual")
        return self

    @model_validator(mode="after")
    def _security_is_whole(self) -> Self:
        # Ignoring these would connect in the clear for a user who believes otherwise.
        if not self.tls and (self.ssl_cafile or self.ssl_certfile or self.ssl_crlfile):
            raise ValueError("certificates are given but TLS is off; set security_protocol: SSL or SASL_SSL")
        if not self.sasl and (self.sasl_mechanism or self.sasl_plain_username):
            raise ValueError("a login is given but SASL is off; set security_protocol: SASL_SSL")
        if self.sasl and not self.sasl_mechanism:
            raise ValueError(f"SASL needs a sasl_mechanism, such as {', '.join(_WITH_PASSWORD)}")
        if self.sasl_mechanism in _WITH_PASSWORD and not (
            self.sasl_plain_username and self.sasl_plain_password
        ):
            raise ValueError(f"{self.sasl_mechanism} needs sasl_plain_username and sasl_plain_password")
        if (self.ssl_keyfile or self.ssl_password) and not self.ssl_certfile:
            raise ValueError("ssl_keyfile and ssl_password are for a client certificate; give ssl_certfile")
        if self.sasl_mechanism == "OAUTHBEARER" and not all(getattr(self, name) for name in _FOR_A_TOKEN):
            raise ValueError(f"OAUTHBEARER needs {', '.join(_FOR_A_TOKEN)}")
        for name in sorted(name for name in self.model_fields_set if getattr(self, name)):
            mechanisms = _USED_BY.get("_".join(name.split("_")[:2]))
            if mechanisms and self.sasl_mechanism not in mechanisms:
                raise ValueError(
                    f"{name} is only for the sasl_mechanism {' or '.join(mechanisms)}; remove it"
                )
        return self

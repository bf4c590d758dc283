"""The alert's JSON, written to a Kafka topic under its incident's key."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from typing import Any

from kafka import KafkaProducer, errors
from kafka.net.compat import KafkaNetClient
from msgspec import json

from monitor.config.channels import KafkaChannelSettings
from monitor.config.kafka import KafkaOptions
from monitor.core.errors import MonitorError
from monitor.notify.channels.base import Channel, Message, NotSent, mute_logs
from monitor.sources.kafka.oauth import ClientCredentials
from monitor.sources.kafka.security import tls_context

_CONNECTION = ("bootstrap_servers", "client_", "proxy_url", "security_protocol", "sasl_")
_REFUSALS = (errors.TopicAuthorizationFailedError, errors.MessageSizeTooLargeError, errors.InvalidTopicError)


class Kafka(Channel):
    def __init__(self, settings: KafkaChannelSettings, options: KafkaOptions) -> None:
        mute_logs("kafka")
        self._topic, self._options, self._login = settings.topic, options, ClientCredentials(options)
        self.takes_updates = settings.updates
        self.timeout = options.request_timeout_ms / 1000

    def send(self, message: Message) -> None:
        """Uses a producer for this message alone, so that none is left to resend it behind a later one."""
        notification = message.notification
        key, headers = notification.incident.encode(), [("id", notification.key.encode())]
        try:
            with self._producer() as producer:
                producer.send(self._topic, json.encode(message.body), key, headers).get(self.timeout)
        except errors.KafkaError as error:
            # The library's own text may quote a proxy's address.
            reason = (
                f"Kafka did not take it ({type(error).__name__}); "
                f"check the brokers, the login, and that the topic {self._topic} exists and may be written"
            )
            raise NotSent(reason, refused=isinstance(error, _REFUSALS)) from None
        except MonitorError as error:
            raise NotSent(str(error)) from None

    @contextmanager
    def _producer(self) -> Iterator[Any]:
        with ExitStack() as on_failure:

            def client(**settings: Any) -> Any:
                # A producer that finds no broker would leave its client open.
                made = on_failure.enter_context(closing(KafkaNetClient(**settings)))
                # The producer does not pass this on, and a misspelt topic must not look like a delivery.
                made.cluster.config["allow_auto_create_topics"] = False
                return made

            producer = KafkaProducer(kafka_client=client, **self._producer_settings())
            on_failure.pop_all()
        try:
            yield producer
        finally:
            # It can close only once its record is written or has expired.
            producer.close(timeout=3 * self.timeout)

    def _producer_settings(self) -> dict[str, Any]:
        given, wait = self._options.revealed(), self._options.request_timeout_ms
        return {
            **{
                name: given[name]
                for name in given.keys() & KafkaProducer.DEFAULT_CONFIG
                if name.startswith(_CONNECTION)
            },
            **dict.fromkeys(("bootstrap_timeout_ms", "max_block_ms", "request_timeout_ms"), wait),
            "ssl_context": tls_context(self._options),
            "sasl_oauth_token_provider": self._login,
            "delivery_timeout_ms": wait,
            "acks": "all",
            "retries": 0,  # The sender retries.
            "enable_idempotence": False,
        }

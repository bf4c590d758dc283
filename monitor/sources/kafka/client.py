"""kafka-python's connections, logins, table of brokers and consumer. Its private names are used here alone.

KafkaConsumer keeps the membership and commits the offsets. It does not fetch, since it makes several
objects for each record, and asks for a topic by name where only its id is safe.
"""

import logging
import socket
import ssl
import traceback
from collections.abc import Awaitable, Callable, Iterator, Mapping
from concurrent.futures import Future, as_completed
from functools import partial
from typing import Any

from kafka import KafkaConsumer, errors
from kafka.net.compat import KafkaNetClient
from kafka.net.manager import KafkaConnectionManager
from kafka.net.selector import NetworkSelector
from kafka.protocol.metadata import MetadataRequest

from monitor.config.kafka import KafkaOptions
from monitor.core.errors import Unavailable
from monitor.sources.kafka.oauth import ClientCredentials
from monitor.sources.kafka.security import explain, tls_context

# It logs each failed attempt several times over and, when debugging, the bytes of a login.
logging.getLogger("kafka").setLevel(logging.CRITICAL)

Node = int | str

_NO_TIMEOUT_MS = 2**31

# The latest metadata from each list of bootstrap servers. A new client needs none of those to be up.
_discovered: dict[tuple[str, ...], Any] = {}


class Client:
    """Connections to the brokers, served by a thread of kafka-python's. Any thread may use it."""

    def __init__(self, options: KafkaOptions):
        tls_context(options)  # files that cannot be used are a mistake, and no outage
        self._options = options
        self._net = NetworkSelector(client_id=options.client_id)
        self._manager = _Manager(self._net, options)
        if metadata := _discovered.get(options.bootstrap_servers):
            self.learn(metadata)
        self._net.start()

    @property
    def brokers(self) -> dict[int, str]:
        """The address of each known broker."""
        return {each.node_id: _address(each) for each in self._manager.cluster.brokers()}

    def learn(self, metadata: Any) -> None:
        self._manager.cluster.update_metadata(metadata)
        _discovered[self._options.bootstrap_servers] = metadata

    def bootstrap(self) -> None:
        """Learns the brokers from the first bootstrap server to answer.

        The library's own bootstrap tries one at a time until its time is up, and does not say why it failed.
        """
        servers = self._manager.cluster.bootstrap_brokers()
        failures = []
        for _, answer in self.ask({each.node_id: MetadataRequest(topics=[]) for each in servers}):
            if not isinstance(answer, Unavailable):
                return self.learn(answer)
            failures.append(answer)
        raise min(failures, key=str)

    def ask(self, requests: Mapping[Node, Any]) -> Iterator[tuple[Node, Any]]:
        """Sends each broker its request at once, and yields each response, or Unavailable, as it comes."""
        replies = {self._start(self._send, node, request): node for node, request in requests.items()}
        for reply in as_completed(replies):
            node, error = replies.pop(reply), reply.exception()
            yield node, self.failure(error, node) if error else reply.result()

    def failure(self, error: BaseException, node: Node | None = None) -> Unavailable:
        cluster = self._manager.cluster
        broker = cluster.broker_metadata(node)
        address = _address(broker) if broker else ",".join(self._options.bootstrap_servers)
        advertised = bool(broker) and not cluster.is_bootstrap(node)
        return Unavailable(explain(error, address, advertised, self._options))

    def consumer(self, **settings: Any) -> Any:
        """Returns a KafkaConsumer on these connections, which needs no closing of its own."""
        options = self._options
        return KafkaConsumer(
            kafka_client=lambda **_: KafkaNetClient(self._net, self._manager),
            group_id=options.group_id,
            enable_auto_commit=False,
            metrics_enabled=False,
            session_timeout_ms=options.session_timeout_ms,
            heartbeat_interval_ms=options.heartbeat_interval_ms,
            max_poll_interval_ms=options.max_poll_interval_ms or options.session_timeout_ms,
            retry_backoff_ms=options.retry_backoff_ms,
            **settings,
        )

    def poll_group(self, consumer: Any) -> "Future[Any]":
        """Does the group's part of `consumer.poll`, which ends once the consumer is a member.

        `poll` itself would also fetch, and it discards a join that completes between two calls.
        """

        async def poll() -> None:
            if consumer._coordinator.need_rejoin():
                await self._manager.cluster.refresh_metadata()
                await consumer._coordinator.ensure_active_group_async()
            consumer._coordinator.poll_heartbeat()

        return self._start(poll)

    def leave_group(self, consumer: Any, timeout_ms: int) -> None:
        # On a new connection, since the broker answers in order and a join may be waiting.
        self._net.run(self._manager.close, consumer._coordinator.coordinator_id or "")
        consumer._coordinator.close(autocommit=False, timeout_ms=timeout_ms)

    def close(self) -> None:
        self._net.stop()
        self._manager.close()
        self._net.close()

    def _start(self, task: Callable[..., Awaitable[Any]], *arguments: Any) -> "Future[Any]":
        done: Future[Any] = Future()
        self._manager.call_soon(task, *arguments).add_callback(done.set_result).add_errback(
            done.set_exception
        )
        return done

    async def _send(self, node: Node, request: Any) -> Any:
        """Gives up only when the broker falls silent, since a large response is slow on a slow link."""
        if self._manager.connection_delay(node):
            raise self._manager.failures[node].with_traceback(None)
        connection = await self._manager.get_connection(node, refresh_metadata_on_err=False)
        while connection.paused and connection.connected:  # throttled by a quota
            await self._net.sleep(0.02)
        transport, reply = connection.transport, connection.send_request(request, _NO_TIMEOUT_MS)
        silence_ms = self._options.request_timeout_ms + getattr(request, "max_wait_ms", 0)
        while not reply.is_done:
            heard_at = transport.last_read
            try:
                await self._manager.wait_for(reply, silence_ms)
            except errors.KafkaTimeoutError as timeout:
                if transport.last_read == heard_at:
                    connection.close(timeout)
        return await reply


class _Manager(KafkaConnectionManager):  # type: ignore[misc]
    bootstrapped = True  # by the Client

    def __init__(self, net: Any, options: KafkaOptions):
        super().__init__(
            net,
            **options.revealed(),
            sasl_oauth_token_provider=ClientCredentials(options),
            socket_connection_setup_timeout_ms=options.request_timeout_ms,
            socket_connection_setup_timeout_max_ms=options.request_timeout_ms,
            receive_message_max_bytes=2**31 - 1,
        )
        # KafkaConsumer does not pass this on, and would have the broker make a missing topic.
        self.cluster.config["allow_auto_create_topics"] = False
        self.failures: dict[Node, BaseException] = {}  # why each broker is in its back-off
        self._options = options

    async def _connect(self, node: Any, conn: Any, timeout_at: float, **rest: Any) -> None:
        """Also ends a TLS handshake that gets no answer, for which the library would wait for ever."""
        task = self._net._current

        def give_up() -> None:
            conn.close(errors.KafkaTimeoutError())
            self._net.cancel(task)

        timer = self._net.call_at(timeout_at, give_up)
        await super()._connect(node, conn, timeout_at=timeout_at, **rest)
        self._net.cancel(timer)
        self.failures[node.node_id] = conn.init_future.exception
        if conn.connected:  # KafkaConsumer would bootstrap anew unless it finds this
            self.broker_version_data = conn.broker_version_data

    async def _build_transport(self, node: Any, timeout_at: float | None = None) -> Any:
        self.config["ssl_context"] = tls_context(self._options)  # the files may have been renewed
        try:
            transport = await super()._build_transport(node, timeout_at)
        except BaseException as error:
            # The library does not close a socket that failed, and only these frames hold it.
            for each in filter(None, [error, error.__context__]):
                traceback.clear_frames(each.__traceback__)
            raise
        transport._sock_recv = partial(_receive, transport._sock)
        return transport


def _address(broker: Any) -> str:
    return f"[{broker.host}]:{broker.port}" if ":" in broker.host else f"{broker.host}:{broker.port}"


def _receive(connection: socket.socket) -> tuple[bytes, Exception | None]:
    """Reads all that has arrived.

    The library reads 4 kB at a time, and drops what a broker sends just before it closes the connection, such
    as why a login failed.
    """
    chunks, error = [], None
    try:
        while chunk := connection.recv(1 << 20):
            chunks.append(chunk)
        raise ConnectionResetError
    except (BlockingIOError, ssl.SSLWantReadError, ssl.SSLWantWriteError):
        pass
    except OSError as cause:
        error = errors.KafkaConnectionError()
        error.__context__ = cause
    return b"".join(chunks), None if chunks else error

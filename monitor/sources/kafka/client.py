"""kafka-python's connections, driven from the calling thread. Its private names are used here alone.

KafkaConsumer makes several objects for each record, hides why it cannot connect, fetches by a topic's name
where only its id is safe, and has the broker make a missing topic even when told not to. The layer under it
does none of that.
"""

import logging
import socket
import ssl
import time
import traceback
from collections.abc import Awaitable, Callable, Mapping
from functools import partial
from typing import Any
from weakref import WeakSet

from kafka.errors import KafkaConnectionError
from kafka.net.manager import KafkaConnectionManager
from kafka.net.selector import NetworkSelector
from kafka.protocol.metadata import FindCoordinatorRequest

from monitor.config.kafka import KafkaOptions
from monitor.core.errors import Unavailable
from monitor.sources.kafka.security import explain, tls_context

# It logs each failed attempt several times over and, when debugging, the bytes of a login.
logging.getLogger("kafka").setLevel(logging.CRITICAL)

Node = int | str


class Client:
    """Connections to the brokers. Once it has raised Unavailable, close it and make another."""

    def __init__(self, options: KafkaOptions):
        self._options = options
        context = tls_context(options)
        self._net = _Selector()
        self._manager = _Manager(
            self._net, **options.revealed(), ssl_context=context, receive_message_max_bytes=2**31 - 1
        )
        self._first: Node | None = None

    def ask(self, requests: Mapping[Node, Any]) -> list[Any]:
        """Sends each broker its request, all at once, and returns the responses."""
        replies = {node: self.start(partial(self.send, node, request)) for node, request in requests.items()}
        self.run_until(lambda: all(reply.is_done for reply in replies.values()))
        for node, reply in replies.items():
            if not reply.succeeded():
                raise self.failure(node, reply.exception)
        return [reply.value for reply in replies.values()]

    def any_node(self) -> Node:
        """Returns the first of the bootstrap servers to answer."""
        if self._first is None:
            servers = self._manager.cluster.bootstrap_brokers()
            tries = {server.node_id: self._connection(server.node_id).init_future for server in servers}
            self.run_until(
                lambda: (
                    any(each.succeeded() for each in tries.values())
                    or all(each.is_done for each in tries.values())
                )
            )
            node = max(tries, key=lambda node: (tries[node].succeeded(), tries[node].is_done))
            if not tries[node].succeeded():
                raise self.failure(node, tries[node].exception)
            self._first = node
        return self._first

    def learn_brokers(self, metadata: Any) -> None:
        self._manager.cluster.update_metadata(metadata)

    async def coordinator(self, asked: Node) -> Node:
        """Returns the broker that coordinates the group."""
        group = self._options.group_id
        found = await self.send(asked, FindCoordinatorRequest(key=group, key_type=0, max_version=3))
        return str(self._manager.cluster.add_coordinator(found, "group", group))

    async def send(self, node: Node, request: Any, timeout_ms: int | None = None) -> Any:
        connection = await self._connection(node)
        while connection.paused and connection.connected:  # throttled by a quota
            await self._net.sleep(0.02)
        return await connection.send_request(request, timeout_ms)

    def start(self, task: Callable[[], Awaitable[Any]]) -> Any:
        """Starts a task and returns its future. It advances whenever the client waits for anything."""
        return self._manager.call_soon(task)

    def run_until(self, done: Callable[[], bool], seconds: float | None = None) -> None:
        deadline = time.monotonic() + (seconds or self._options.request_timeout_ms / 1000)
        while not done() and (left := deadline - time.monotonic()) > 0:
            self._net.poll(timeout_ms=left * 1000)

    def close(self) -> None:
        self._manager.close()
        self._net.close()

    def _connection(self, node: Node) -> Any:
        return self._manager.get_connection(node, refresh_metadata_on_err=False)

    def failure(self, node: Node, error: BaseException | None) -> Unavailable:
        cluster = self._manager.cluster
        broker = cluster.broker_metadata(node)
        address = f"{broker.host}:{broker.port}" if broker else f"broker {node}"
        advertised = not cluster.is_bootstrap(node)
        return Unavailable(explain(error, address, advertised, self._options))


class _Selector(NetworkSelector):  # type: ignore[misc]
    """Closes the sockets of failed connections, which the library leaves to the garbage collector."""

    def __init__(self) -> None:
        super().__init__()
        self._sockets: WeakSet[socket.socket] = WeakSet()

    def register_event(self, fileobj: socket.socket, event: int, task: Any) -> None:
        self._sockets.add(fileobj)
        super().register_event(fileobj, event, task)

    def close(self) -> None:
        super().close()
        for each in list(self._sockets):
            each.close()


class _Manager(KafkaConnectionManager):  # type: ignore[misc]
    async def _build_transport(self, node: Any, timeout_at: float | None = None) -> Any:
        try:
            transport = await super()._build_transport(node, timeout_at)
        except BaseException as error:
            # A socket that failed at once never reached the selector. Only these frames hold it.
            for each in filter(None, [error, error.__context__]):
                traceback.clear_frames(each.__traceback__)
            raise
        transport._sock_recv = partial(_receive, transport._sock)
        return transport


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
        error = KafkaConnectionError()
        error.__context__ = cause
    return b"".join(chunks), None if chunks else error

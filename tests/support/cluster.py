"""Three real brokers, and links on loopback that can be cut or throttled."""

import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

from monitor.demo.broker import Broker
from monitor.demo.server import free_ports

_CLIENT_ID_AT = 14  # in a Kafka request, after its two-byte length


class Link:
    """A TCP proxy to a port on loopback. `cut` is asked of each connection's Kafka client id."""

    def __init__(self, target, bits_a_second=None):
        self.cut = lambda client_id: False
        self._target, self._rate = int(target.rpartition(":")[2]), bits_a_second
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._wire = threading.Lock()  # its connections share the rate
        self.address = f"127.0.0.1:{self._listener.getsockname()[1]}"

    def __enter__(self):
        threading.Thread(target=self._accept, daemon=True).start()
        return self

    def __exit__(self, *_):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _accept(self):
        with suppress(OSError):
            while True:
                threading.Thread(target=self._serve, args=self._listener.accept()[:1], daemon=True).start()

    def _serve(self, client):
        with suppress(OSError), client, socket.create_connection(("127.0.0.1", self._target)) as server:
            first = client.recv(1024, socket.MSG_PEEK)
            length = int.from_bytes(first[_CLIENT_ID_AT - 2 : _CLIENT_ID_AT])
            client_id = first[_CLIENT_ID_AT : _CLIENT_ID_AT + length].decode(errors="replace")
            threading.Thread(target=self._carry, args=(server, client, client_id), daemon=True).start()
            self._carry(client, server, client_id)

    def _carry(self, source, sink, client_id):
        sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        with suppress(OSError):
            while (data := source.recv(16_384)) and not self.cut(client_id):
                if self._rate:
                    with self._wire:
                        time.sleep(8 * len(data) / self._rate)
                sink.sendall(data)
        with suppress(OSError):
            sink.shutdown(socket.SHUT_RDWR)


class ThreeBrokers(ExitStack):
    """Brokers 1 to 3. The first is also the controller, and must stay up.

    Clients that begin at `slow_address` reach them over links of 10 Mbit/s in all.
    """

    replicas = 3

    def __enter__(self):
        with ExitStack() as started:
            controller = f"127.0.0.1:{free_ports(1)[0]}"
            self._control = started.enter_context(Link(controller))
            self.brokers = {node: self._broker(node, controller, started) for node in (1, 2, 3)}
            with ThreadPoolExecutor() as pool:
                list(pool.map(Broker.start, self.brokers.values()))
            self.push(started.pop_all())
        self.address = self.brokers[1].address
        return self

    def cut_off(self, node):
        """Cuts this broker, or with None no broker, off from the controller. Its clients still reach it."""
        self._control.cut = lambda client_id: client_id.rpartition("-")[2] == str(node)

    def _broker(self, node, controller, started):
        address, behind_link = (f"127.0.0.1:{port}" for port in free_ports(2))
        self.slow_address = started.enter_context(Link(behind_link, 10e6 / 3)).address
        listeners = f"PLAINTEXT://{address},SLOW://{behind_link}"
        advertised = f"PLAINTEXT://{address},SLOW://{self.slow_address}"
        if node == 1:
            listeners += f",CONTROLLER://{controller}"
            advertised += f",CONTROLLER://{self._control.address}"
        settings = {
            "node.id": node,
            "process.roles": "broker,controller" if node == 1 else "broker",
            "listeners": listeners,
            "advertised.listeners": advertised,
            "listener.security.protocol.map": "PLAINTEXT:PLAINTEXT,SLOW:PLAINTEXT,CONTROLLER:PLAINTEXT",
            "controller.quorum.voters": f"1@{self._control.address}",
            "offsets.topic.replication.factor": 3,
            "transaction.state.log.replication.factor": 3,
            "log.cleaner.enable": "false",
        }
        broker = Broker(settings=settings, heap_mb=256)
        broker.address = address
        started.callback(broker.close)
        return broker

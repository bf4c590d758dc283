"""A real Apache Kafka broker on loopback, for the demo, the tests and the benchmarks."""

import os
import secrets
import subprocess
from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple, Self

from monitor.core.errors import MonitorError
from monitor.demo.jars import NoJava, fetch_jars, find_java
from monitor.demo.server import Server, free_ports

__all__ = ["Broker", "Login", "NoJava"]

_JVM = ["-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData"]
_CLUSTER_ID = "mcc-monitor-loopback-A"  # the same for all, so that brokers can form a cluster
_SECURITY = "org.apache.kafka.common.security"
_SCRAM = ("SCRAM-SHA-256", "SCRAM-SHA-512")
_ONE_NODE = {
    "process.roles": "broker,controller",
    "node.id": 1,
    "controller.listener.names": "CONTROLLER",
    "group.initial.rebalance.delay.ms": 0,
    "log.retention.ms": -1,  # or records with old timestamps are deleted
    "log.cleaner.dedupe.buffer.size": 8 << 20,
    "offsets.topic.num.partitions": 1,
    "offsets.topic.replication.factor": 1,
    "transaction.state.log.num.partitions": 1,
    "transaction.state.log.replication.factor": 1,
    "transaction.state.log.min.isr": 1,
}


class Login(NamedTuple):
    user: str
    password: str


class Broker:
    """Runs for the length of a `with` block, at `address`, and keeps its data in a temporary folder.

    Given a login, it also listens at `secure_address` with TLS (trust `ca_file`) and SCRAM or PLAIN.
    """

    def __init__(
        self, login: Login | None = None, settings: Mapping[str, object] | None = None, heap_mb: int = 768
    ):
        self._java, self._heap_mb = find_java(), heap_mb
        self._classpath = os.pathsep.join(map(str, fetch_jars()))
        self._login, self._settings = login, settings or {}
        self._temporary = TemporaryDirectory(prefix="mcc-monitor-kafka-")
        self._server: Server | None = None
        self.folder = Path(self._temporary.name)
        self.ca_file = self.folder / "ca.pem"
        self._properties = self.folder / "server.properties"
        self.address, self.secure_address, self._controller = (f"127.0.0.1:{port}" for port in free_ports(3))

    def __enter__(self) -> Self:
        try:
            self.start()
        except BaseException:
            self.close()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def start(self) -> None:
        """Returns once it serves. After `stop`, it comes back at the same address with the same data."""
        if self._server:
            return
        if not self._properties.exists():
            self._format()
        self._server = Server(self._command("kafka.Kafka", self._properties), self.folder / "broker.log")
        self._server.wait_for("Kafka Server started")

    def stop(self) -> None:
        if self._server:
            self._server.stop()
            self._server = None

    def close(self) -> None:
        """Ends it at once, and deletes its data."""
        if self._server:
            self._server.kill()
            self._server = None
        self._temporary.cleanup()

    def _command(self, *arguments: str | Path) -> list[str | Path]:
        # Codecs unpack their native code into the temporary folder, and a killed JVM leaves it there.
        options = [*_JVM, f"-Xmx{self._heap_mb}m", f"-Djava.io.tmpdir={self.folder}"]
        return [self._java, *options, "-cp", self._classpath, *arguments]

    def _format(self) -> None:
        listeners = f"PLAINTEXT://{self.address},CONTROLLER://{self._controller}"
        settings = _ONE_NODE | {
            "listeners": listeners,
            "controller.quorum.voters": f"1@{self._controller}",
            "log.dirs": self.folder / "data",
        }
        users = []
        if self._login:
            settings |= self._secure(self._login)
            settings["listeners"] = f"{listeners},SASL_SSL://{self.secure_address}"
            user, password = self._login
            users = [f"--add-scram={scram}=[name={user},password={password}]" for scram in _SCRAM]
        lines = [f"{name}={value}\n" for name, value in {**settings, **self._settings}.items()]
        self._properties.write_text("".join(lines))
        tool = self._command("kafka.tools.StorageTool", "format", "-t", _CLUSTER_ID, "-c", self._properties)
        _run(*tool, *users)

    def _secure(self, login: Login) -> dict[str, object]:
        keys, secret = self.folder / "keys.p12", secrets.token_hex()
        keytool: list[str | Path] = [self._java.with_name("keytool"), "-keystore", keys, "-storepass", secret]
        _run(*keytool, "-genkeypair", "-keyalg", "EC", "-dname", "CN=broker", "-ext", "san=ip:127.0.0.1")
        _run(*keytool, "-exportcert", "-rfc", "-file", self.ca_file)
        modules = dict.fromkeys(_SCRAM, "scram.ScramLoginModule required")
        modules["PLAIN"] = f'plain.PlainLoginModule required user_{login.user}="{login.password}"'
        return {
            "listener.security.protocol.map": "PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,SASL_SSL:SASL_SSL",
            "ssl.keystore.location": keys,
            "ssl.keystore.password": secret,
            "sasl.enabled.mechanisms": ",".join(modules),
            **{
                f"listener.name.sasl_ssl.{mechanism.lower()}.sasl.jaas.config": f"{_SECURITY}.{module};"
                for mechanism, module in modules.items()
            },
        }


def _run(*command: str | Path) -> None:
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    if done.returncode:
        raise MonitorError(f"Kafka could not be set up: {done.stdout[-2000:]}")

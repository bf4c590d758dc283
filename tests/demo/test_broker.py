import hashlib
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from monitor.core.errors import MonitorError
from monitor.demo.broker import Broker, NoJava
from monitor.demo.jars import fetch_jars
from monitor.demo.server import Server
from tests.support.kafka import eventually
from tests.support.processes import ended


@pytest.mark.parametrize(
    ("said", "message"),
    [
        (None, "none on PATH; install Java 17"),
        ("Unable to locate a Java Runtime.", "none on PATH"),
        ('java version "1.8.0_402"', "is Java 8, too old"),
        ('openjdk version "11.0.22" 2024-01-16', "is Java 11, too old"),
    ],
)
def test_missing_or_old_java_is_named(tmp_path, monkeypatch, said, message):
    if said:
        (tmp_path / "java").write_text(f"#!/bin/sh\necho '{said}' >&2\n")
        (tmp_path / "java").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(NoJava, match=message):
        Broker()


@pytest.fixture
def mirror(tmp_path, monkeypatch):
    """A list of one jar, and the file that a local repository serves for it."""
    served = tmp_path / "maven2/a/b/c/1/c-1.jar"
    served.parent.mkdir(parents=True)
    served.write_bytes(b"jar")
    (tmp_path / "list").write_text(f"a.b:c:1 {hashlib.sha256(b'jar').hexdigest()}\n")
    with ThreadingHTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)
    ) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        monkeypatch.setenv("MCC_MONITOR_MAVEN_URL", f"http://127.0.0.1:{server.server_port}/maven2")
        monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
        yield tmp_path / "list", served
        server.shutdown()


def test_jars_are_fetched_by_many_at_once_then_kept_and_mended(mirror):
    listing, served = mirror
    with ThreadPoolExecutor() as pool:
        (jar,) = {jars[0] for jars in pool.map(fetch_jars, [listing] * 4)}
    jar.write_bytes(b"ja")
    assert fetch_jars(listing)[0].read_bytes() == b"jar"
    served.unlink()
    assert fetch_jars(listing) == list(jar.parent.iterdir())


def test_a_wrong_or_missing_jar_is_refused(mirror):
    listing, served = mirror
    served.write_bytes(b"other")
    with pytest.raises(MonitorError, match="SHA-256 sum is wrong"):
        fetch_jars(listing)
    served.unlink()
    with pytest.raises(MonitorError, match=r"HTTP 404.*MCC_MONITOR_MAVEN_URL"):
        fetch_jars(listing)


def test_a_server_that_fails_shows_its_log(tmp_path):
    with pytest.raises(MonitorError, match="port taken"):
        Server(["echo", "port taken"], tmp_path / "log").wait_for("ready")


def test_a_server_ends_with_a_killed_parent(tmp_path):
    code = """if True:
        import pathlib, sys
        from monitor.demo.server import Server
        server = Server(["sleep", "600"], pathlib.Path(sys.argv[1]))
        print(server.process.pid, flush=True)
        input()
    """
    command = [sys.executable, "-c", code, tmp_path / "log"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as parent:
        server = int(parent.stdout.readline())
        assert not ended(server)
        parent.kill()
    eventually(lambda: ended(server))

"""docker-compose.yml and the Dockerfile with no Docker engine: their commands and settings, run natively."""

import json
import os
import re
import shutil
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import httpx
import psycopg
import pytest
from sqlalchemy import make_url

from monitor.demo.broker import Broker
from monitor.demo.server import free_ports
from tests.support.daemon import COMMAND, Daemon
from tests.support.kafka import eventually

ROOT = Path(__file__).parents[2]
DOCKERFILE = (ROOT / "Dockerfile").read_text()


@pytest.fixture(scope="module")
def compose():
    for program in (["docker-compose"], ["docker", "compose"]):
        if (
            shutil.which(program[0])
            and not subprocess.run([*program, "version"], capture_output=True).returncode
        ):
            break
    else:
        pytest.skip("Docker Compose is not installed")

    def config(**secrets):
        arguments = ["--env-file", os.devnull, "--profile", "demo", "config", "--format", "json"]
        environment = {"PATH": os.environ["PATH"], "HOME": str(Path.home()), **secrets}
        return subprocess.run(
            [*program, *arguments], cwd=ROOT, env=environment, capture_output=True, text=True
        )

    return config


def instruction(name):
    return json.loads(re.search(rf"^{name} (\[.*\])$", DOCKERFILE, re.MULTILINE)[1])


def test_it_has_no_secret_of_its_own_no_open_port_and_no_root(compose):
    for missing, given in [("MONITOR_TOKEN", "POSTGRES_PASSWORD"), ("POSTGRES_PASSWORD", "MONITOR_TOKEN")]:
        assert missing in compose(**{given: "x"}).stderr
    services = json.loads(compose(MONITOR_TOKEN="x", POSTGRES_PASSWORD="y").stdout)["services"]
    assert {port["host_ip"] for each in services.values() for port in each.get("ports", [])} == {"127.0.0.1"}
    assert int(re.search(r"^USER (\d+)$", DOCKERFILE, re.MULTILINE)[1]) > 0


@pytest.mark.slow
def test_its_broker_monitor_and_traffic_work_together(compose, java, postgres_server, tmp_path):
    server = make_url(postgres_server.url("postgres"))
    with psycopg.connect(postgres_server.url("postgres"), autocommit=True) as db:
        db.execute("CREATE DATABASE monitor")
    stated = compose(MONITOR_TOKEN="token", POSTGRES_PASSWORD=server.password).stdout
    *ports, http = free_ports(4)
    for theirs, ours in zip((19092, 9092, 9093), ports, strict=True):
        stated = re.sub(rf"(kafka|127\.0\.0\.1)([:/]){theirs}\b", rf"127.0.0.1\g<2>{ours}", stated)
    services = json.loads(stated.replace('"/etc/mcc-monitor/', f'"{ROOT}/config/'))["services"]
    variables = services["kafka"]["environment"]
    settings = {
        name.removeprefix("KAFKA_").lower().replace("_", "."): value for name, value in variables.items()
    }
    del settings["log.dirs"]
    native = {
        "PGHOST": "127.0.0.1",
        "PGPORT": str(server.port),
        "MONITOR_LISTEN": f"127.0.0.1:{http}",
        "HEALTH_URL": re.search(r"HEALTH_URL=(\S+)", DOCKERFILE)[1].replace("8080", str(http)),
    }

    def is_healthy():
        return not subprocess.run([sys.executable, *instruction(" +CMD")[1:]], capture_output=True).returncode

    def models():
        status = httpx.get(
            f"http://127.0.0.1:{http}/api/v1/status", headers={"Authorization": "Bearer token"}
        )
        return [model for model in status.json().get("models", []) if model["total"]["n"]]

    with Broker(settings=settings), pytest.MonkeyPatch.context() as patch, ExitStack() as running:
        subprocess.run(services["kafka"]["healthcheck"]["test"][1:], check=True)
        for name, value in (services["monitor"]["environment"] | native).items():
            patch.setenv(name, value)
        assert instruction("ENTRYPOINT") == ["mcc-monitor"] and not is_healthy()
        monitor = Daemon([*COMMAND, *services["monitor"]["command"]], tmp_path / "monitor.log")
        traffic = Daemon([sys.executable, *services["traffic"]["entrypoint"][1:]], tmp_path / "traffic.log")
        for each in (monitor, traffic):
            running.callback(lambda each=each: each.kill() or each.wait())
        monitor.wait_to_say("The dashboard is at")
        assert is_healthy()
        eventually(lambda: time.sleep(0.5) or len(models()) == 4, 90)
        assert (traffic.stop(), monitor.stop()) == (0, 0), traffic.log + monitor.log

"""Databases that release 0.1.0 itself has written, opened by today's code."""

import json
import os
import shutil
import subprocess
import sys
import uuid
from contextlib import closing
from pathlib import Path

import psycopg
import pytest

from tests.support.postgres import find_postgres
from tests.support.receiver import Receiver
from tests.upgrade.upgraded import Upgraded

RELEASE = "3010b86"
HERE = Path(__file__).parent

collect_ignore = ["versions"]  # its scripts import the packages of earlier releases


@pytest.fixture(scope="session")
def release(tmp_path_factory):
    """The folder into which the release's code is unpacked."""
    archive = ["git", "archive", RELEASE, "monitor", "migrations", "tests/support"]
    packed = shutil.which("git") and subprocess.run(archive, cwd=HERE.parents[1], capture_output=True)
    if not packed or packed.returncode:
        pytest.skip(f"The upgrade tests need git, and a clone whose history holds commit {RELEASE}")
    folder = tmp_path_factory.mktemp("release")
    subprocess.run(["tar", "-x"], input=packed.stdout, cwd=folder, check=True)
    return folder


@pytest.fixture(scope="session")
def original_on_postgres(request):
    """The URL of the PostgreSQL database that the release writes, or None without a server."""
    return request.getfixturevalue("postgres_server").create_database() if find_postgres() else None


@pytest.fixture(scope="session")
def written(release, original_on_postgres, tmp_path_factory):
    """The folder of what the release wrote. One process writes both databases, to share its imports."""
    folder = tmp_path_factory.mktemp("written")
    urls = filter(None, [f"sqlite:///{folder / 'sqlite' / 'monitor.db'}", original_on_postgres])
    done = subprocess.run(
        [sys.executable, HERE / "versions" / "write_0_1_0.py", folder, *urls],
        cwd=release,
        env=os.environ | {"PYTHONPATH": os.pathsep.join([str(release), str(HERE)])},
        capture_output=True,
        text=True,
        timeout=180,
    )
    assert done.returncode == 0, done.stderr
    return folder


@pytest.fixture(params=["sqlite", "postgresql"])
def upgraded(request, written, original_on_postgres, tmp_path):
    """Today's code, on a copy of each database."""
    if request.param == "sqlite":
        # The folder also holds the join index that the release cached.
        url = f"sqlite:///{shutil.copytree(written / 'sqlite', tmp_path / 'sqlite') / 'monitor.db'}"
    else:
        url = _copy(request.getfixturevalue("postgres_server"), original_on_postgres)
    before = json.loads((written / f"{request.param}.json").read_text())
    with Receiver() as pagerduty, Receiver() as alertmanager:
        upgraded = Upgraded(url, tmp_path, before, pagerduty, alertmanager)
        with closing(upgraded.rig.database):
            yield upgraded


def _copy(server, url):
    name = f"test_{uuid.uuid4().hex}"
    with psycopg.connect(server.url("postgres"), autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {name} TEMPLATE {url.rpartition('/')[2]}")
    return server.url(name)

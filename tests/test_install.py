"""Installed outside the checkout, the command does its job."""

import os
import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

from tests.support.daemon import Monitor
from tests.support.rig import B_COUNTS, base_set

ROOT = Path(__file__).parents[1]
PIP = [sys.executable, "-m", "pip", "--quiet"]
OFFLINE = ["--no-deps", "--no-build-isolation", "--no-index"]


def run(*command, **options):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    done = subprocess.run(command, capture_output=True, text=True, env=environment, **options)
    assert done.returncode == 0, done.stderr


def wheel(folder):
    run(*PIP, "wheel", *OFFLINE, "--wheel-dir", folder, ROOT)
    return next(folder.glob("*.whl"))


def git_url(folder):
    for name in ("monitor", "migrations"):
        shutil.copytree(ROOT / name, folder / name)
    for name in ("pyproject.toml", "README.md", ".gitignore"):
        shutil.copy(ROOT / name, folder)
    for step in ("init", "add .", "-c user.name=test -c user.email=test@example.com commit -m test"):
        run("git", *step.split(), cwd=folder)
    return f"git+{folder.as_uri()}"


@pytest.mark.parametrize("source", [wheel, pytest.param(git_url, marks=pytest.mark.slow)])
def test_it_runs(source, tmp_path, kafka):
    environment, topic = tmp_path / "environment", kafka.topic()
    venv.create(environment, symlinks=True)
    # The libraries are borrowed, so nothing is downloaded. The checkout's link among them is not read.
    (packages,) = environment.glob("lib/python*/site-packages")
    (packages / "libraries.pth").write_text(sysconfig.get_path("purelib"))
    python = environment / "bin" / "python"
    run(
        python, *PIP[1:], "install", *OFFLINE, "--ignore-installed", source(tmp_path / "source"), cwd=tmp_path
    )
    run(python, "-c", f"import monitor; assert monitor.__file__.startswith({str(packages)!r})", cwd=tmp_path)

    kafka.send(topic, base_set())
    monitor = Monitor(tmp_path, kafka=kafka.options, sources=[{"topic": topic}])
    run(environment / "bin" / "mcc-monitor", "run", "--until-caught-up", "-c", monitor.path, cwd=tmp_path)
    assert monitor.counts() == B_COUNTS

"""Other stream processors on the same job: join by id, count per model and minute, keep the state durably."""

import json
import os
import subprocess
import sys
import uuid
from pathlib import Path

from benchmarks.process import timed
from monitor.demo.jars import fetch_jars, find_java

HERE = Path(__file__).parent
# Pathway and Quix Streams pin libraries that the monitor also uses, so they get an environment of their own.
ENVIRONMENT = HERE.parents[1] / ".venv" / "peers"


def kafka_streams(address, folder, pairs):
    """In its quickest durable form: exactly once, two threads, a heap store with its changelog."""
    classpath = os.pathsep.join(map(str, [folder, *fetch_jars(), *fetch_jars(HERE / "jars.txt")]))
    javac = [
        find_java().with_name("javac"),
        "-proc:none",
        "-cp",
        classpath,
        "-d",
        folder,
        HERE / "StreamsPeer.java",
    ]
    subprocess.run(javac, check=True)
    tuning = ["-XX:+UseParallelGC", "-Xms3g", "-Xmx3g", "-Dorg.slf4j.simpleLogger.defaultLogLevel=error"]
    job = [address, folder / "state", pairs, "heap", "exactly_once_v2", 2]
    return timed([find_java(), *tuning, "-cp", classpath, "StreamsPeer", *job])


def pathway(address, folder, pairs):
    tuning = {"PATHWAY_THREADS": str(os.cpu_count())}
    return timed([_python(), HERE / "pathway_peer.py", address, folder, pairs], env=os.environ | tuning)


def quix_streams(address, folder, pairs):
    return timed([_python(), HERE / "quix_peer.py", address, folder, pairs, uuid.uuid4().hex])


PEERS = {"Kafka Streams": kafka_streams, "Pathway": pathway, "Quix Streams": quix_streams}


def totals(run):
    """The pairs and true positives that a peer counted."""
    said = json.loads(run.output.strip().splitlines()[-1])
    return said["pairs"], said["tp"]


def _python():
    python, ready = ENVIRONMENT / "bin" / "python", ENVIRONMENT / "ready"
    if not ready.exists():
        subprocess.run([sys.executable, "-m", "venv", ENVIRONMENT], check=True)
        subprocess.run([python, "-m", "pip", "install", "-qr", HERE / "requirements.txt"], check=True)
        ready.touch()
    return python

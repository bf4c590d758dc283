"""A real Prometheus on loopback."""

import json
import shutil
from contextlib import contextmanager

import httpx
import pytest

from monitor.demo.server import Server, free_ports


def installed(program):
    return shutil.which(program) or pytest.skip(f"{program} is not installed (on Debian, prometheus)")


@contextmanager
def scraping(url, folder, **job):
    """Yields a function that asks its API, and returns nothing while it is starting."""
    (port,) = free_ports(1)
    job |= {"job_name": "mcc-monitor", "static_configs": [{"targets": [url.removeprefix("http://")]}]}
    (folder / "prometheus.yml").write_text(json.dumps({"scrape_configs": [job]}))
    command = [
        installed("prometheus"),
        f"--config.file={folder}/prometheus.yml",
        f"--storage.tsdb.path={folder}/data",
        f"--web.listen-address=127.0.0.1:{port}",
    ]

    def ask(path, **parameters):
        try:
            response = httpx.get(f"http://127.0.0.1:{port}/api/v1/{path}", params=parameters)
            return response.raise_for_status().json()["data"]
        except httpx.HTTPError:
            return {}

    server = Server(command, folder / "log")
    try:
        yield ask
    finally:
        server.kill()

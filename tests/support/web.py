"""The web app on a rig's database and clock."""

from contextlib import closing, contextmanager

from starlette.testclient import TestClient

from monitor.config.http import Http
from monitor.daemon.http import HttpServer
from monitor.query.view import View
from monitor.web.app import create_app
from monitor.web.site import Site


def app(rig, errors=list):
    return create_app(Site(lambda: rig.config, rig.database, errors, lambda: rig.now))


def client(rig, errors=list, **options):
    return TestClient(app(rig, errors), **{"base_url": "http://127.0.0.1:8080", **options})


@contextmanager
def serving(rig):
    """The address of a real server on loopback."""
    with closing(HttpServer(Http(listen="127.0.0.1:0"), lambda: app(rig))) as server:
        assert server.listening.wait(30)
        yield server.url


@contextmanager
def viewing(rig):
    rig.pipeline.apply_deltas(rig.now)
    with rig.database.read() as db:
        yield View.of(db, rig.config, rig.now)

"""Puts the routes together behind the guard."""

from importlib.metadata import version

from fastapi import FastAPI
from starlette.middleware.gzip import GZipMiddleware

from monitor.config.http import is_loopback
from monitor.web import access, alerts_api, api, metrics, probes
from monitor.web.answers import describe
from monitor.web.failures import handle_failures
from monitor.web.pages import routes as pages
from monitor.web.prefix import PathPrefix
from monitor.web.queueing import Queueing
from monitor.web.site import Site


def create_app(site: Site) -> FastAPI:
    # FastAPI's own documentation pages load their scripts from the internet.
    app = FastAPI(title="mcc-monitor", version=version("mcc-monitor"), docs_url=None, redoc_url=None)
    app.state.site = site
    for routes in (api, alerts_api, metrics, probes, access, pages):
        app.include_router(routes.router)
    describe(app)
    handle_failures(app)
    # On loopback, compressing would take longer than sending.
    if not is_loopback(site.config.http.address[0]):
        app.add_middleware(GZipMiddleware, compresslevel=1)
    app.add_middleware(Queueing)
    app.add_middleware(access.Guard, site=site)
    if prefix := site.config.http.prefix:
        app.servers = [{"url": prefix}]
        app.add_middleware(PathPrefix, prefix=prefix)
    return app

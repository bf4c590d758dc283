"""Puts the routes together behind the guard."""

from contextlib import suppress
from importlib.metadata import version

from fastapi import FastAPI
from starlette.middleware.gzip import GZipMiddleware

from monitor.web import alerts_api, api, metrics, probes, sessions
from monitor.web.answers import describe
from monitor.web.failures import handle_failures
from monitor.web.guard import Guard
from monitor.web.site import Site


def create_app(site: Site) -> FastAPI:
    # FastAPI's own documentation pages load their scripts from the internet.
    app = FastAPI(title="mcc-monitor", version=version("mcc-monitor"), docs_url=None, redoc_url=None)
    app.state.site = site
    for routes in (api, alerts_api, metrics, probes, sessions):
        app.include_router(routes.router)
    with suppress(ImportError):
        from monitor.web import pages

        if hasattr(pages, "router"):
            app.include_router(pages.router, include_in_schema=False)
        app.state.error_page = getattr(pages, "error_page", None)
    describe(app)
    handle_failures(app)
    app.add_middleware(GZipMiddleware, compresslevel=1)
    app.add_middleware(Guard, site=site)
    return app

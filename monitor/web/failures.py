"""How a request that fails is answered: `{"error": "…"}` for a program, and a page for a person."""

import logging

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException

from monitor.core.errors import MonitorError, Unavailable, UsageError
from monitor.query.view import NotFound
from monitor.web.pages.frame import error_page

log = logging.getLogger(__name__)

_FOR_PROGRAMS = ("/api/", "/metrics", "/openapi.json", "/healthz", "/readyz")
_STATUSES = {NotFound: 404, UsageError: 400, Unavailable: 503, MonitorError: 409}


def is_page(request: Request) -> bool:
    return not request.scope["path"].startswith(_FOR_PROGRAMS)


def failure(request: Request, status: int, message: str) -> Response:
    if is_page(request):
        return error_page(request, status, message)
    return JSONResponse({"error": message}, status)


def handle_failures(app: FastAPI) -> None:
    for kind in (MonitorError, HTTPException, RequestValidationError, Exception):
        app.add_exception_handler(kind, _answer)


def _answer(request: Request, error: Exception) -> Response:
    if isinstance(error, MonitorError):
        status = next(code for kind, code in _STATUSES.items() if isinstance(error, kind))
        return failure(request, status, str(error))
    if isinstance(error, HTTPException):
        response = failure(request, error.status_code, _explained(request, error))
        response.headers.update(error.headers or {})
        return response
    if isinstance(error, RequestValidationError) and isinstance(error.body, bytes):
        return failure(request, 400, "Send the body as JSON, with `Content-Type: application/json`")
    if isinstance(error, RequestValidationError):
        mistakes = (f"{mistake['loc'][-1]}: {mistake['msg']}" for mistake in error.errors())
        return failure(request, 400, "; ".join(mistakes))
    log.error(
        "A request for %r failed", request.scope["path"], exc_info=error, extra={"action": "request_failed"}
    )
    return failure(request, 500, "The monitor failed to answer. Its log says why")


def _explained(request: Request, error: HTTPException) -> str:
    if error.status_code == 404:
        return (
            "There is no such page" if is_page(request) else "There is no such path. /openapi.json lists them"
        )
    if allowed := (error.headers or {}).get("Allow"):
        return f"This path takes {allowed}, not {request.method}"
    return error.detail

"""JSON answers and their OpenAPI schemas. msgspec makes both, since it encodes a year in milliseconds."""

from typing import Any

import msgspec
from fastapi import FastAPI, Response

from monitor.web.shapes import Error

_schemas: dict[str, Any] = {}


def answer(value: object, status: int = 200) -> Response:
    return Response(msgspec.json.encode(value), status, media_type="application/json")


def answers(shape: object, *also: str) -> dict[int | str, dict[str, Any]]:
    """Returns a route's `responses`. `also` names its other media types."""
    (good, bad), named = msgspec.json.schema_components(
        [shape, Error], ref_template="#/components/schemas/{name}"
    )
    _schemas.update(named)
    return {
        200: {"content": {"application/json": {"schema": good}, **{kind: {} for kind in also}}},
        "4XX": {"description": "The cause and the way out", "content": {"application/json": {"schema": bad}}},
    }


def describe(app: FastAPI) -> None:
    """Completes the app's OpenAPI document, when that is first asked for."""
    generate = app.openapi

    def openapi() -> dict[str, Any]:
        document = generate()
        components = document.setdefault("components", {})
        components["schemas"] = _schemas | components.get("schemas", {})
        components["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
        return document | {"security": [{"token": []}, {}]}

    app.openapi = openapi  # type: ignore[method-assign]

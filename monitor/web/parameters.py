"""Refuses unknown parameters. FastAPI ignores them, so a typo would get another question's answer."""

from collections.abc import Iterator

from fastapi import Request
from fastapi.dependencies.models import Dependant

from monitor.core.errors import UsageError


async def only_known(request: Request) -> None:
    known = sorted(_names(request.scope["route"].dependant))
    for name in request.query_params:
        if name not in known:
            raise UsageError(
                f"{name[:60]!r} is not a parameter of this path, which takes {', '.join(known) or 'none'}"
            )
        if len(request.query_params.getlist(name)) > 1:
            raise UsageError(f"Give `{name}` only once")


def _names(dependant: Dependant) -> Iterator[str]:
    yield from (parameter.alias for parameter in dependant.query_params)
    for dependency in dependant.dependencies:
        yield from _names(dependency)

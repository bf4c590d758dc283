"""Probes for a supervisor. They need no token, but only a caller who has one is told what is wrong."""

from fastapi import APIRouter, Request, Response

from monitor.core.errors import MonitorError
from monitor.query.freshness import why_blind
from monitor.web import shapes
from monitor.web.answers import answer, answers
from monitor.web.site import CurrentSite

router = APIRouter()


@router.get("/healthz", responses=answers(shapes.Probe))
async def alive(request: Request, site: CurrentSite) -> Response:
    """200 while the process runs, even through an outage, which a restart would not fix."""
    return answer(_probe(request, site.errors()))


@router.get("/readyz", responses=answers(shapes.Probe))
def ready(request: Request, site: CurrentSite) -> Response:
    """503 while a job fails, a source or the database is away, or the counts are behind."""
    errors = site.errors()
    try:
        with site.read() as view:
            errors = errors or why_blind(view)
    except MonitorError as error:
        errors = errors or [str(error)]
    return answer(_probe(request, errors), 503 if errors else 200)


def _probe(request: Request, errors: list[str]) -> shapes.Probe:
    return {
        "status": "troubled" if errors else "ok",
        "troubles": [*map(str, errors)] if request.state.may_read else [],
    }

"""For a supervisor. These need no token, so what is wrong is told only to a caller who has one."""

from fastapi import APIRouter, Request, Response

from monitor.core.errors import MonitorError
from monitor.store import progress
from monitor.web import shapes
from monitor.web.answers import answer, answers
from monitor.web.site import CurrentSite

router = APIRouter()


@router.get("/healthz", responses=answers(shapes.Probe))
async def alive(request: Request, site: CurrentSite) -> Response:
    """200 while the process runs, even through an outage, which a restart would not mend."""
    return answer(_told(request, site.troubles()))


@router.get("/readyz", responses=answers(shapes.Probe))
def ready(request: Request, site: CurrentSite) -> Response:
    """503 while a job fails, a source or the database is away, or the first backlog is being read."""
    troubles = site.troubles()
    try:
        with site.read() as view:
            if progress.complete_to(view.db) is None:
                troubles = troubles or ["The sources have not been read to their end yet"]
    except MonitorError as error:
        troubles = troubles or [str(error)]
    return answer(_told(request, troubles), 503 if troubles else 200)


def _told(request: Request, troubles: list[str]) -> shapes.Probe:
    return {
        "status": "troubled" if troubles else "ok",
        "troubles": troubles if request.state.may_read else [],
    }

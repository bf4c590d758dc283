"""The API's questions about models and the feed."""

from typing import Annotated, Literal

from fastapi import APIRouter, Depends, Query, Response
from fastapi.routing import APIRoute
from starlette import types as asgi
from starlette.routing import Match

from monitor.query import compare, curves, history, rejects, status
from monitor.query.spreadsheet import as_csv
from monitor.query.track import RangeOptions, Track
from monitor.query.view import NotFound
from monitor.web import shapes
from monitor.web.answers import answer, answers
from monitor.web.parameters import only_known
from monitor.web.site import CurrentSite


class _RawPathRoute(APIRoute):
    """Matches the raw path, in which `a%2Fhistory` is a model and `a/history` is the history of `a`."""

    def matches(self, scope: asgi.Scope) -> tuple[Match, asgi.Scope]:
        if scope["raw_path"].endswith(self.path.rpartition("}")[2].encode()):
            return super().matches(scope)
        return Match.NONE, {}


router = APIRouter(prefix="/api/v1", route_class=_RawPathRoute, dependencies=[Depends(only_known)])


async def _range(
    start: Annotated[str | None, Query(alias="from", description="7d (ago), 2026-03-01 or RFC 3339")] = None,
    end: Annotated[str | None, Query(alias="to", description="Up to, and not including, this time")] = None,
    tz: Annotated[str, Query(description="The time zone of days and dates")] = "UTC",
    clock: Literal["prediction", "label"] = "prediction",
) -> RangeOptions:
    return {"start": start, "end": end, "tz": tz, "clock": clock}


Range = Annotated[RangeOptions, Depends(_range)]


@router.get("/status", responses=answers(shapes.Status))
def get_status(site: CurrentSite) -> Response:
    """Every model's MCC, the open alerts and the monitor's health."""
    with site.read() as view:
        return answer(status.status_of(view, own_errors=site.errors()))


@router.get("/history", responses=answers(list[history.Period], "text/csv"))
@router.get("/models/{model:path}/history", responses=answers(list[history.Period], "text/csv"))
def get_history(
    site: CurrentSite,
    model: str,
    within: Range,
    every: Annotated[str, Query(description="1h, 6h, day, week, month, quarter or year")] = "day",
    segment: Annotated[str | None, Query(description="NAME=VALUE")] = None,
    scores: Annotated[bool, Query(description="Quicker if false: no score metrics or estimates")] = True,
    csv: bool = False,
) -> Response:
    """A measure for each period, by default over all the model's data."""
    with site.read() as view:
        periods = history.history(view, model, every=every, segment=segment, scores=scores, **within)
    if not csv:
        return answer(periods)
    download = {"Content-Disposition": 'attachment; filename="history.csv"'}
    return Response(as_csv(periods, model, segment), headers=download, media_type="text/csv")


@router.get("/curves", responses=answers(curves.Curves))
@router.get("/models/{model:path}/curves", responses=answers(curves.Curves))
def get_curves(site: CurrentSite, model: str, within: Range) -> Response:
    """What each threshold would have given, the best by MCC and by cost, and the calibration curve."""
    with site.read() as view:
        return answer(curves.curves(view, model, **within))


@router.get("/model", responses=answers(status.ModelStatus))
@router.get("/models/{model:path}", responses=answers(status.ModelStatus))
def get_model(site: CurrentSite, model: str) -> Response:
    """One model's entry in the status."""
    with site.read() as view:
        entries = status.models(view, [Track.named(view, model).model])
    if not entries:
        raise NotFound(f"The model {model!r} has no counts yet")
    return answer(entries[0])


@router.get("/models", responses=answers(list[status.ModelStatus]))
def get_models(site: CurrentSite) -> Response:
    with site.read() as view:
        return answer(status.models(view))


@router.get("/compare", responses=answers(compare.Compared))
def get_comparison(site: CurrentSite, a: str, b: str, within: Range) -> Response:
    """b's MCC less a's, with its interval. Each is MODEL, MODEL@VERSION or MODEL@NAME=VALUE."""
    with site.read() as view:
        return answer(compare.compare(view, a, b, **within))


@router.get("/rejects", responses=answers(list[rejects.Rejects]))
def get_rejects(site: CurrentSite) -> Response:
    """What was set aside, by reason, with samples."""
    with site.read() as view:
        return answer(rejects.rejects(view.db))

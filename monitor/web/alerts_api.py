"""The API's alerts, and what can be done about them."""

from typing import Annotated

from fastapi import APIRouter, Depends, Query, Response
from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from monitor.alerts.requests import silence_seconds
from monitor.core.labels import UNSTORABLE, composed
from monitor.query import actions, alerts
from monitor.web import shapes
from monitor.web.answers import answer, answers
from monitor.web.parameters import only_known
from monitor.web.site import CurrentSite

router = APIRouter(prefix="/api/v1", dependencies=[Depends(only_known)])

_Line = Annotated[str, Field(max_length=1000), AfterValidator(lambda text: UNSTORABLE.sub(" ", text))]


class Signature(BaseModel):
    model_config = ConfigDict(extra="forbid")

    by: _Line | None = None


class SilenceRequest(Signature):
    length: str = Field("2h", alias="for", max_length=40)
    comment: _Line | None = None


@router.get("/alerts", responses=answers(list[shapes.Alert]))
def get_alerts(
    site: CurrentSite,
    everything: Annotated[bool, Query(alias="all", description="Include the resolved ones")] = False,
    model: _Line | None = None,
    rule: shapes.RuleName | None = None,
    limit: Annotated[int | None, Query(ge=1, le=10**9, description="Only the newest")] = None,
) -> Response:
    """The open alerts, oldest first."""
    with site.read() as view:
        found = alerts.alerts_in_full(
            view, open_only=not everything, model=composed(model) if model else None, rule=rule, limit=limit
        )
    return answer([alert.to_json() for alert in found])


@router.get("/alerts/{id}", responses=answers(shapes.AlertInFull))
def get_alert(site: CurrentSite, id: int) -> Response:
    with site.read() as view:
        return answer(alerts.with_history(view, id))


@router.post("/alerts/{id}/acknowledge", responses=answers(shapes.Alert))
def acknowledge(site: CurrentSite, id: int, body: Signature | None = None) -> Response:
    """Says that someone is looking at its incident, which is sent again if it gets worse."""
    with site.write() as view:
        alert = actions.acknowledge(view, id, body.by if body else None)
    return answer(alert.to_json())


@router.post("/alerts/{id}/silence", responses=answers(shapes.Silence))
def silence(site: CurrentSite, id: int, body: SilenceRequest | None = None) -> Response:
    """Sends nothing about its model for a time; or for an alert about no one model, nothing of its rule."""
    asked = body or SilenceRequest.model_validate({})
    with site.write() as view:
        seconds = silence_seconds(asked.length, "`for`")
        silenced = actions.silence_alert(view, id, seconds, asked.by, asked.comment)
    return answer(silenced.to_json())


@router.post("/alerts/{id}/accept", responses=answers(shapes.Alert))
def accept(site: CurrentSite, id: int, body: Signature | None = None) -> Response:
    """Accepts the new level: at the daemon's next step, the baseline is learnt afresh and the alert ends."""
    with site.write() as view:
        alert = actions.accept(view, id, body.by if body else None)
    return answer(alert.to_json())


@router.get("/silences", responses=answers(list[shapes.Silence]))
def get_silences(site: CurrentSite) -> Response:
    """Those in force."""
    with site.read() as view:
        return answer([each.to_json() for each in alerts.silences(view)])


@router.delete("/silences/{id}", responses=answers(list[shapes.Silence]))
def end_silence(site: CurrentSite, id: int) -> Response:
    """Ends one now, and lists those that are left."""
    with site.write() as view:
        actions.end_silence(view, id)
    return get_silences(site)

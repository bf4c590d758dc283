"""The API's alerts, and what can be done about them."""

import glob
from typing import Annotated

from fastapi import APIRouter, Depends, Query, Response
from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from monitor.alerts import actions
from monitor.alerts.alert import Alert, Rule
from monitor.alerts.requests import Silence, silence_seconds
from monitor.core.errors import UsageError
from monitor.core.labels import UNSTORABLE, composed
from monitor.query.incidents import listed_alerts
from monitor.query.view import NotFound, View
from monitor.store import alerts, requests
from monitor.web import shapes
from monitor.web.answers import answer, answers
from monitor.web.parameters import only_known
from monitor.web.site import CurrentSite

router = APIRouter(prefix="/api/v1", dependencies=[Depends(only_known)])

_Line = Annotated[str, Field(max_length=1000), AfterValidator(lambda text: UNSTORABLE.sub(" ", text))]


class Acknowledgement(BaseModel):
    model_config = ConfigDict(extra="forbid")

    by: _Line | None = None


class SilenceRequest(Acknowledgement):
    length: str = Field("2h", alias="for", max_length=40)
    comment: _Line | None = None


@router.get("/alerts", responses=answers(list[shapes.Alert]))
def get_alerts(
    site: CurrentSite,
    everything: Annotated[bool, Query(alias="all", description="Include the resolved ones")] = False,
    model: _Line | None = None,
    rule: Rule | None = None,
    limit: Annotated[int | None, Query(ge=1, le=10**9, description="Only the newest")] = None,
) -> Response:
    """The open alerts, oldest first."""
    with site.read() as view:
        found = listed_alerts(
            view, open_only=not everything, model=composed(model) if model else None, rule=rule, limit=limit
        )
    return answer([alert.to_json() for alert in found])


@router.get("/alerts/{id}", responses=answers(shapes.AlertInFull))
def get_alert(site: CurrentSite, id: int) -> Response:
    with site.read() as view:
        alert, history = _alert(view, id), alerts.history(view.db, id)
    return answer(actions.with_history(alert, history))


@router.post("/alerts/{id}/acknowledge", responses=answers(shapes.Alert))
def acknowledge(site: CurrentSite, id: int, body: Acknowledgement | None = None) -> Response:
    """Says that someone is looking at its incident, which is sent again if it gets worse."""
    with site.write() as view:
        alert = actions.acknowledge(view.db, _alert(view, id).id, view.now, body.by if body else None)
    return answer(alert.to_json())


@router.post("/alerts/{id}/silence", responses=answers(shapes.Silence))
def silence(site: CurrentSite, id: int, body: SilenceRequest | None = None) -> Response:
    """Sends nothing about its model for a time; or for an alert about no one model, nothing of its rule."""
    asked = body or SilenceRequest.model_validate({})
    with site.write() as view:
        alert = _alert(view, id)
        wanted = Silence(
            model=glob.escape(alert.model) if alert.model else "*",
            rule=None if alert.model else alert.rule,
            until=int(view.now) + silence_seconds(asked.length, "`for`"),
            by=asked.by,
            comment=asked.comment,
        )
        return answer(actions.silence(view.db, view.config, wanted).to_json())


@router.post("/alerts/{id}/accept", responses=answers(shapes.Alert))
def accept(site: CurrentSite, id: int) -> Response:
    """Accepts the new level: at the daemon's next step, the baseline is learnt afresh and the alert ends."""
    with site.write() as view:
        alert = _alert(view, id)
        if alert.model is None or alert.kind != "model" or alert.rule == Rule.FLOOR:
            raise UsageError(
                f"A {alert.rule} alert is not judged against a baseline, so there is none to move"
            )
        if alert.resolved_at is not None:
            raise UsageError(f"Alert {id} is resolved. `mcc-monitor baseline` moves a baseline at any time")
        actions.relearn(view.db, view.config, alert.model, alert.segment)
    return answer(alert.to_json())


@router.get("/silences", responses=answers(list[shapes.Silence]))
def get_silences(site: CurrentSite) -> Response:
    """Those in force."""
    with site.read() as view:
        return answer([each.to_json() for each in requests.silences_at(view.db, int(view.now))])


@router.delete("/silences/{id}", responses=answers(list[shapes.Silence]))
def end_silence(site: CurrentSite, id: int) -> Response:
    """Ends one now, and lists those that are left."""
    with site.write() as view:
        actions.end_silence(view.db, id, view.now)
    return get_silences(site)


def _alert(view: View, number: int) -> Alert:
    if found := alerts.get(view.db, number):
        return found
    raise NotFound(f"There is no alert {number}. /api/v1/alerts?all=true lists them")

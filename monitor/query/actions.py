"""What people do about alerts, from a command or the dashboard. The daemon follows at its next step."""

import glob

import numpy as np

from monitor.alerts.alert import Alert
from monitor.alerts.requests import BaselineRequest, Silence, can_be_silenced
from monitor.core.errors import UsageError
from monitor.core.nearest import nearest
from monitor.core.profile import Subject
from monitor.core.times import rfc3339
from monitor.query.alerts import alert, silences
from monitor.query.view import View
from monitor.rules import rule_named
from monitor.stats.mcc import Matrices, summarise
from monitor.stats.measure import Measure
from monitor.store import alerts, requests


def acknowledge(view: View, number: int, by: str | None = None) -> Alert:
    """Marks the alert, and the others of its incident, as being looked at until it gets worse."""
    found = alert(view, number)
    if found.resolved_at is not None:
        raise UsageError(
            f"Alert {number} was resolved at {rfc3339(found.resolved_at)}, and needs nothing more"
        )
    alerts.acknowledge(view.db, found.incident, int(view.now), by)
    return alert(view, number)


def silence(view: View, request: Silence) -> Silence:
    if request.rule is not None and not can_be_silenced(rule_named(request.rule).name):
        raise UsageError(
            f"`{request.rule}` cannot be silenced, since it says that no model is being watched. "
            f'To be rid of it, set `{request.rule}: off` under "*"'
        )
    covered = [model for model in _models(view) if request.covers_model(model)]
    if not covered and (request.model != "*" or request.segment):
        raise _unknown("model", request.model, _models(view))
    subjects = [Subject(model, request.segment) for model in covered]
    if request.segment and not any(subject in view.profiles.numbers for subject in subjects):
        series_of(view, subjects[0])
    return requests.add_silence(view.db, request, int(view.now))


def silence_alert(view: View, number: int, seconds: int, by: str | None, comment: str | None) -> Silence:
    """Silences an alert's model or, if it is about no one model, its rule."""
    found = alert(view, number)
    model, rule = (glob.escape(found.model), None) if found.model else ("*", found.rule)
    return silence(
        view, Silence(model=model, rule=rule, until=int(view.now) + seconds, by=by, comment=comment)
    )


def end_silence(view: View, number: int) -> None:
    if number not in (request.id for request in silences(view)):
        raise UsageError(f"No silence {number} is in force. `mcc-monitor silence` lists them")
    requests.remove_silence(view.db, number)


def retire(view: View, model: str) -> None:
    """Ends a model's alerts, and raises no more. Its counts are kept, and go on."""
    if model not in (known := _models(view)):
        raise _unknown("model", model, known)
    requests.retire(view.db, model, int(view.now))


def reinstate(view: View, model: str) -> None:
    if model not in (retired := requests.retired(view.db)):
        raise _unknown("retired model", model, sorted(retired))
    requests.reinstate(view.db, model)


def accept(view: View, number: int, by: str | None = None) -> Alert:
    """Accepts the level that an alert reports. Whoever does so first keeps the credit."""
    found = alert(view, number)
    if found.model is None or not found.definition.has_baseline:
        raise UsageError(f"A {found.rule} alert is not judged against a baseline, so there is none to move")
    if found.resolved_at is not None:
        raise UsageError(f"Alert {number} is resolved. `mcc-monitor baseline` moves a baseline at any time")
    if not found.has_level:
        raise UsageError(
            f"Alert {number} says that {found.model} has no MCC, which is no level to accept. "
            "It ends when that is fixed. Until then, silence the model, or retire it"
        )
    waiting = waiting_baseline(view, found)
    if not waiting or waiting.cells or waiting.period:
        relearn(view, found.model, found.segment, by)
    return found


def waiting_baseline(view: View, one: Alert) -> BaselineRequest | None:
    """Returns the request for a new baseline that will end an alert at the daemon's next step."""
    waiting = requests.waiting_baselines(view.db) if one.has_level else []
    return next((request for request in waiting if (request.model, request.segment) == one.subject), None)


def relearn(view: View, model: str, segment: str | None = None, by: str | None = None) -> None:
    """Has the baseline learnt afresh, which ends the alerts against the old one."""
    series_of(view, Subject(model, segment))
    requests.add_baseline(view.db, BaselineRequest(model=model, segment=segment, by=by))


def pin_period(
    view: View, model: str, start: int, end: int, segment: str | None = None, by: str | None = None
) -> None:
    cells = view.counts.pairs([series_of(view, Subject(model, segment))], start, end).total()
    matrix = Matrices(1, np.zeros_like(cells.n), cells.actual, cells.predicted, cells.n)
    if summarise(matrix).undefined[0]:
        raise UsageError(
            f"{model} has no MCC from {rfc3339(start)} to {rfc3339(end)}, on {cells.n.sum():,} pairs. "
            "Choose a period in which it had labels, with two or more classes on each side"
        )
    requests.add_baseline(view.db, BaselineRequest(model=model, segment=segment, period=(start, end), by=by))


def pin_matrix(
    view: View, model: str, measure: Measure, segment: str | None = None, by: str | None = None
) -> None:
    """Pins a baseline to a matrix. It may be for a configured model that has yet to appear."""
    if segment or model not in _models(view):
        series_of(view, Subject(model, segment))
    if measure["undefined"]:
        raise UsageError("A baseline needs an MCC: give a matrix with two or more classes on each side")
    labels, seen = measure["labels"], view.profiles[model].classes
    if len(set(labels) & set(seen)) < min(len(seen), 2):
        raise UsageError(
            f"The matrix has the labels {', '.join(labels[:10])}, and {model} has {', '.join(seen[:10])}. "
            "Name its rows with --labels"
        )
    rows = zip(labels, measure["matrix"], strict=True)
    cells = [
        (actual, predicted, n) for actual, row in rows for predicted, n in zip(labels, row, strict=True) if n
    ]
    requests.add_baseline(view.db, BaselineRequest(model=model, segment=segment, cells=cells, by=by))


def series_of(view: View, subject: Subject) -> int:
    if subject in view.profiles.numbers:
        return view.profiles.numbers[subject]
    if subject.model and subject.model in view.catalog.models:
        raise _unknown(
            f"segment of {subject.model}", subject.segment or "", list(view.segments(subject.model))
        )
    raise _unknown("model with events", subject.model or "", list(view.catalog.models))


def _models(view: View) -> list[str]:
    return sorted({*view.catalog.models, *view.config.named_models})


def _unknown(kind: str, name: str, known: list[str]) -> UsageError:
    advice = f"the nearest is {nearest(name, known, cutoff=0)!r}" if known else "there is none"
    return UsageError(f"No {kind} is called {name!r}; {advice}")

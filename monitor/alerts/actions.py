"""What people do about alerts, from a command or the dashboard. The daemon follows at its next step."""

from dataclasses import replace

import numpy as np

from monitor.alerts.alert import Alert, Json, Subject, Transition
from monitor.alerts.requests import BaselineRequest, Silence
from monitor.alerts.subjects import Subjects
from monitor.config import Config
from monitor.core.errors import UsageError
from monitor.core.nearest import nearest
from monitor.core.times import rfc3339
from monitor.stats.mcc import Matrices, summarise
from monitor.stats.measure import Measure
from monitor.store import alerts, counts, names, requests
from monitor.store.database import Connection


def alert(db: Connection, number: int) -> Alert:
    if found := alerts.get(db, number):
        return found
    raise UsageError(f"There is no alert {number}. `mcc-monitor alerts --all` lists them")


def with_history(alert: Alert, history: list[Transition]) -> Json:
    changes = [{"at": rfc3339(at), "reason": reason, "summary": text} for _, at, reason, text in history]
    return alert.to_json() | {"history": changes}


def acknowledge(db: Connection, number: int, now: float, by: str | None = None) -> Alert:
    """Marks the alert, and the others of its incident, as being looked at until it gets worse."""
    found = alert(db, number)
    if found.resolved_at is not None:
        raise UsageError(
            f"Alert {number} was resolved at {rfc3339(found.resolved_at)}, and needs nothing more"
        )
    alerts.acknowledge(db, found.incident, int(now), by)
    return alert(db, number)


def silence(db: Connection, config: Config, request: Silence) -> Silence:
    subjects = Subjects(config, names.load(db))
    covered = [model for model in _models(subjects) if request.covers_model(model)]
    if not covered and (request.model != "*" or request.segment):
        raise _unknown("model", request.model, _models(subjects))
    if request.segment and not any(Subject(model, request.segment) in subjects.numbers for model in covered):
        series_of(subjects, Subject(covered[0], request.segment))
    return replace(request, id=requests.add_silence(db, request))


def end_silence(db: Connection, number: int, now: float) -> None:
    if number not in (request.id for request in requests.silences_at(db, int(now))):
        raise UsageError(f"No silence {number} is in force. `mcc-monitor silence` lists them")
    requests.remove_silence(db, number)


def retire(db: Connection, config: Config, model: str, now: float) -> None:
    """Its alerts end, and it raises no more. Its counts are kept, and go on."""
    if model not in (known := _models(Subjects(config, names.load(db)))):
        raise _unknown("model", model, known)
    requests.retire(db, model, int(now))


def reinstate(db: Connection, model: str) -> None:
    if model not in (retired := requests.retired(db)):
        raise _unknown("retired model", model, sorted(retired))
    requests.reinstate(db, model)


def relearn(db: Connection, config: Config, model: str, segment: str | None = None) -> None:
    """Accepts the new level: the baseline is learnt afresh, and the alerts against the old one end."""
    series_of(Subjects(config, names.load(db)), Subject(model, segment))
    requests.add_baseline(db, BaselineRequest(model=model, segment=segment))


def pin_period(
    db: Connection, config: Config, model: str, start: int, end: int, segment: str | None = None
) -> None:
    subjects = Subjects(config, names.load(db))
    series = series_of(subjects, Subject(model, segment))
    cells = counts.between(db, subjects.clock(model), [series], start, max(start, end)).total()
    matrix = Matrices(1, np.zeros_like(cells.n), cells.actual, cells.predicted, cells.n)
    if summarise(matrix).undefined[0]:
        raise UsageError(
            f"{model} has no MCC from {rfc3339(start)} to {rfc3339(end)}, on {cells.n.sum():,} pairs. "
            "Choose a period in which it had labels, with two or more classes on each side"
        )
    requests.add_baseline(db, BaselineRequest(model=model, segment=segment, period=(start, end)))


def pin_matrix(
    db: Connection, config: Config, model: str, measure: Measure, segment: str | None = None
) -> None:
    """It waits for a model that the configuration names, and that has yet to appear."""
    subjects = Subjects(config, names.load(db))
    if segment or model not in _models(subjects):
        series_of(subjects, Subject(model, segment))
    if measure["undefined"]:
        raise UsageError("A baseline needs an MCC: give a matrix with two or more classes on each side")
    labels = measure["labels"]
    if (seen := subjects.classes(model)) and len(set(labels) & set(seen)) < min(len(seen), 2):
        raise UsageError(
            f"The matrix has the labels {', '.join(labels[:10])}, and {model} has {', '.join(seen[:10])}. "
            "Name its rows with --labels"
        )
    rows = zip(labels, measure["matrix"], strict=True)
    cells = [
        (actual, predicted, n) for actual, row in rows for predicted, n in zip(labels, row, strict=True) if n
    ]
    requests.add_baseline(db, BaselineRequest(model=model, segment=segment, cells=cells))


def _models(subjects: Subjects) -> list[str]:
    return sorted({*subjects.catalog.models, *subjects.named})


def series_of(subjects: Subjects, subject: Subject) -> int:
    if subject in subjects.numbers:
        return subjects.numbers[subject]
    if family := subjects.families[subject.model]:
        segments = [subjects[series].segment or "" for series in family[1:]]
        raise _unknown(f"segment of {subject.model}", subject.segment or "", segments)
    raise _unknown("model with events", subject.model or "", list(subjects.catalog.models))


def _unknown(kind: str, name: str, known: list[str]) -> UsageError:
    meant = nearest(name, known, cutoff=0)
    return UsageError(
        f"No {kind} is called {name!r}; " + (f"the nearest is {meant!r}" if known else "there is none")
    )

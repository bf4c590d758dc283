"""`baseline`: what a model is compared with, and how to change it."""

import json
from typing import TYPE_CHECKING, Annotated, Any

import typer

from monitor.cli import measures
from monitor.cli.alerts import By, Segment, login_name
from monitor.cli.options import AsJson, ConfigFile, DatabaseUrl, viewing
from monitor.cli.output import print_json, say, table
from monitor.core.errors import UsageError
from monitor.core.labels import composed

if TYPE_CHECKING:
    from monitor.query.view import View
    from monitor.stats.measure import Measure

_WHEN = "a date, a time or an age such as 7d"


def baseline(
    model: Annotated[
        str | None, typer.Argument(metavar="[MODEL]", parser=composed, help="Without one, all are shown.")
    ] = None,
    segment: Segment = None,
    relearn: Annotated[
        bool, typer.Option("--relearn", help="Accept the new level, and learn afresh.")
    ] = False,
    start: Annotated[
        str | None, typer.Option("--from", metavar="T", help=f"Pin to a period: {_WHEN}.")
    ] = None,
    end: Annotated[str | None, typer.Option("--to", metavar="T", help="Its end; by default, now.")] = None,
    matrix: Annotated[
        str | None,
        typer.Option(metavar="JSON", help="Pin to a validation matrix, with actual labels as rows."),
    ] = None,
    labels: Annotated[str | None, typer.Option(metavar="A,B", help="The names of its rows: 0,1,…")] = None,
    by: By = None,
    config: ConfigFile = None,
    db: DatabaseUrl = None,
    as_json: AsJson = False,
) -> None:
    """Show the baseline that drops are measured from, relearn it, or pin it."""
    from monitor.query import actions

    changes = relearn + (start is not None) + (matrix is not None)
    if changes > 1 or (end and not start) or (labels and not matrix):
        raise UsageError("Give only one of --relearn, --from with --to, and --matrix with --labels")
    if model is None and (changes or segment):
        raise UsageError("Name the model, as in `mcc-monitor baseline fraud --relearn`")
    if model is None or not changes:
        with viewing(config, db) as view:
            found = _baselines(view, model, segment)
        return print_json(found) if as_json else _print(found)
    by = by or login_name()
    with viewing(config, db, write=True) as view:
        if start is not None:
            actions.pin_period(
                view, model, _when(start, view.now), _when(end or "now", view.now), segment, by
            )
        elif matrix is not None:
            actions.pin_matrix(view, model, _measure(matrix, labels), segment, by)
        else:
            actions.relearn(view, model, segment, by)
    if as_json:
        return print_json({"model": model, "segment": segment, "pending": True})
    return say(f"{model} gets its new baseline at the daemon's next step.")


def _baselines(view: "View", model: str | None, segment: str | None) -> list[dict[str, Any]]:
    """Returns the baselines of every model, or of one with its segments, or of one segment."""
    from monitor.core.profile import Subject
    from monitor.query.actions import series_of
    from monitor.query.baselines import baselines

    if model is None:
        series = [number for _, number in sorted(view.catalog.models.items())]
    else:
        named = series_of(view, Subject(model, segment))
        series = [named] if segment else view.profiles.family(model)
    found = zip(series, baselines(view, series), strict=True)
    return [view.profiles.subjects[number]._asdict() | status for number, status in found]


def _print(found: list[dict[str, Any]]) -> None:
    if not found:
        return say("No model has appeared yet.")
    rows = [
        [
            f"{entry['model']} {entry['segment'] or ''}".strip(),
            entry["state"] + (", to be replaced" if entry["pending"] else ""),
            measures.figure(entry["mcc"]),
            f"{entry['pairs']:,}",
            f"{entry['start']} to {entry['end']}" if entry["start"] else "",
            ", ".join(entry["waits_for"]),
        ]
        for entry in found
    ]
    return table(["series", "baseline", "MCC", "pairs", "period", "waits for"], rows, left=6)


def _when(text: str, now: float) -> int:
    from monitor.query.periods import instant, time_zone

    return int(instant(text, now, time_zone("UTC")))


def _measure(matrix: str, labels: str | None) -> "Measure":
    from monitor.stats.measure import measure

    try:
        rows = json.loads(matrix)
    except (ValueError, RecursionError):
        raise UsageError("--matrix is not JSON; give its rows as in '[[900, 20], [30, 50]]'") from None
    return measure(rows, labels=labels.split(",") if labels else None)

"""`alerts`, `ack`, `silence` and `retire`: see what is wrong, and say what is being done about it."""

import getpass
from contextlib import suppress
from typing import TYPE_CHECKING, Annotated, cast

import typer

from monitor.cli import measures
from monitor.cli.options import AsJson, ConfigFile, DatabaseUrl, viewing
from monitor.cli.output import Cell, print_json, say, table
from monitor.core.errors import UsageError
from monitor.core.labels import composed
from monitor.core.times import rfc3339

if TYPE_CHECKING:
    from monitor.alerts.alert import Alert, Transition
    from monitor.stats.measure import Measure

By = Annotated[str | None, typer.Option(metavar="NAME", help="Who you are, if not your login name.")]
Segment = Annotated[
    str | None, typer.Option(metavar="NAME=VALUE", parser=composed, help="This segment only.")
]
OneRule = Annotated[str | None, typer.Option("--rule", metavar="RULE", help="This rule only.")]


def alerts(
    number: Annotated[int | None, typer.Argument(metavar="[ID]", help="Show this one in full.")] = None,
    everything: Annotated[bool, typer.Option("--all", help="Include those that are resolved.")] = False,
    model: Annotated[
        str | None, typer.Option(metavar="NAME", parser=composed, help="This model only.")
    ] = None,
    rule: OneRule = None,
    config: ConfigFile = None,
    db: DatabaseUrl = None,
    as_json: AsJson = False,
) -> None:
    """List the open alerts, or explain one."""
    from monitor.query import alerts as query

    with viewing(config, db) as view:
        if number is not None and as_json:
            return print_json(query.with_history(view, number))
        if number is not None:
            return _show(query.alert(view, number), query.history(view, number))
        found = query.alerts_in_full(view, open_only=not everything, model=model, rule=rule)
        silences = query.silences(view)
    if as_json:
        return print_json([alert.to_json() for alert in found])
    if not found:
        return say("No alerts." if everything else "No open alerts.")
    rows: list[list[Cell]] = [
        [str(a.id), _state(a, bool(query.silence_of(a, silences))), a.rule, rfc3339(a.fired_at), a.summary]
        for a in found
    ]
    return table(["id", "state", "rule", "fired", "summary"], rows, left=5)


def _state(alert: "Alert", silenced: bool) -> Cell:
    if alert.resolved_at is not None:
        return _ending(alert), "dim"
    marks = {"acked": alert.acknowledged_at, "silenced": silenced, "no data": alert.no_data}
    words = [alert.severity, *(word for word, applies in marks.items() if applies)]
    return ", ".join(words), "red" if words == ["page"] else "yellow"


def _ending(alert: "Alert") -> str:
    return f"{alert.ending} by {alert.accepted_by}" if alert.accepted_by else alert.ending


def _show(alert: "Alert", history: "list[Transition]") -> None:
    state = alert.state if alert.resolved_at is None else _ending(alert)
    say(f"{alert.rule} ({alert.severity}, {state}): {alert.summary}", "bold")
    for sentence in alert.details:
        say(f"  {sentence}")
    for title, measure in (("Before", alert.before), ("Since", alert.since)):
        if measure:
            say()
            say(title, "bold")
            measures.print_matrix(cast("Measure", measure), indent=2)
    say()
    return table(["", ""], _course(alert, history), left=2)


def _course(alert: "Alert", history: "list[Transition]") -> list[list[str]]:
    events = [
        (alert.began_at, "began"),
        *((change.at, change.reason.replace("_", " ")) for change in history),
    ]
    if alert.acknowledged_at:
        events.append((alert.acknowledged_at, f"acknowledged by {alert.acknowledged_by or 'someone'}"))
    links = [[name, url] for name, url in (("page", alert.url), ("runbook", alert.runbook)) if url]
    return [*([rfc3339(at), what] for at, what in sorted(events, key=lambda event: event[0])), *links]


def ack(
    number: Annotated[int, typer.Argument(metavar="ID")],
    by: By = None,
    config: ConfigFile = None,
    db: DatabaseUrl = None,
    as_json: AsJson = False,
) -> None:
    """Say that someone is looking at an alert. It is sent again if it gets worse."""
    from monitor.query import actions

    with viewing(config, db, write=True) as view:
        alert = actions.acknowledge(view, number, by or login_name())
    if as_json:
        return print_json(alert.to_json())
    who = f" by {alert.acknowledged_by}" if alert.acknowledged_by else ""
    return say(f"Acknowledged {alert.id}{who}: {alert.summary}")


def silence(
    model: Annotated[
        str | None,
        typer.Argument(metavar="[MODEL]", parser=composed, help="A name or a pattern; '*' is everything."),
    ] = None,
    length: Annotated[
        str | None, typer.Option("--for", metavar="DURATION", help="How long; by default, 2h.")
    ] = None,
    rule: OneRule = None,
    segment: Segment = None,
    comment: Annotated[str | None, typer.Option(metavar="TEXT", help="Why.")] = None,
    by: By = None,
    end: Annotated[int | None, typer.Option(metavar="ID", help="End this silence now.")] = None,
    config: ConfigFile = None,
    db: DatabaseUrl = None,
    as_json: AsJson = False,
) -> None:
    """Send nothing about a model for a time, and list the silences. Alerts are still recorded."""
    from monitor.alerts.requests import Silence, silence_seconds
    from monitor.query import actions
    from monitor.query.alerts import silences

    if model is None and (length or rule or segment or comment):
        raise UsageError("Name the model, as in `mcc-monitor silence fraud --for 4h`; '*' is everything")
    with viewing(config, db, write=model is not None or end is not None) as view:
        if end is not None:
            actions.end_silence(view, end)
        if model is not None:
            until = int(view.now) + silence_seconds("2h" if length is None else length, "--for")
            by = by or login_name()
            actions.silence(
                view, Silence(model=model, segment=segment, rule=rule, until=until, by=by, comment=comment)
            )
        found = [each.to_json() | ({} if as_json else {"model": each.name}) for each in silences(view)]
    if as_json:
        return print_json(found)
    rows = [[str(value or "") for value in entry.values()] for entry in found]
    return table(list(found[0]), rows, left=len(rows[0])) if found else say("No silence is in force.")


def login_name() -> str | None:
    with suppress(KeyError, OSError):  # A container's user may have no name.
        return getpass.getuser()
    return None


def retire(
    model: Annotated[str, typer.Argument(metavar="MODEL", parser=composed)],
    undo: Annotated[bool, typer.Option("--undo", help="Watch it again, learning afresh.")] = False,
    config: ConfigFile = None,
    db: DatabaseUrl = None,
) -> None:
    """Stop watching a model. Its alerts end, and its history is kept."""
    from monitor.query import actions

    with viewing(config, db, write=True) as view:
        if undo:
            actions.reinstate(view, model)
        else:
            actions.retire(view, model)
    say(f"{model} is {'watched again' if undo else 'retired'} from the daemon's next step.")

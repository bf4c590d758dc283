"""The report of `status` and `replay`, for people."""

from collections.abc import Iterator, Sequence
from typing import Any

from monitor.cli import measures
from monitor.cli.output import Cell, say, table

Json = dict[str, Any]

# With more models than this, each gets one line.
_MOST_IN_FULL = 6
_MOST_PLACES = 3


def print_daemon(report: Json) -> None:
    daemon = report["daemon"]
    state = "is running" if daemon["running"] else "is not running"
    complete = f"complete to {report['complete_to']}" if report["complete_to"] else "not complete yet"
    if report["lag"] is None:
        lag = ", and the lag is unknown"
    else:
        lag = f", with {report['lag']:,} events still to read" if report["lag"] else ""
    say(f"The daemon {state}. Counts are {complete}{lag}.", "yellow" if daemon["stale"] else None)
    if daemon["running"] and daemon["stale"]:
        say("It cannot see the present, so the figures and alerts below may be out of date.", "red")
    for trouble in daemon["troubles"]:
        say(trouble, "red")
    for name, channel in report["channels"].items():
        if channel["last_error"]:
            queue = f"{channel['waiting']} waiting, {channel['parked']} parked"
            say(f"Channel {name}: {queue}. {channel['last_error']}", "red")


def print_report(report: Json, *, alerts_title: str = "Open alerts") -> None:
    _print_events(report["events"], report["rejects"])
    for warning in report["warnings"]:
        say(warning, "yellow")
    models = report["models"]
    if len(models) > _MOST_IN_FULL:
        _print_briefly(models)
    else:
        for model in models:
            _print_in_full(model)
    if not models:
        say("No model has appeared yet. `mcc-monitor check` says what the sources hold.")
    say()
    _print_incidents(report["alerts"], alerts_title)


def _print_incidents(alerts: Sequence[Json], title: str) -> None:
    """Prints each incident as its leading alert, with the others in one line."""
    from monitor.alerts.alert import precedence_of

    incidents: dict[str, list[Json]] = {}
    for alert in alerts:
        incidents.setdefault(alert["incident"], []).append(alert)
    say(f"{title}: {len(incidents) or 'none'}", "bold")
    for members in incidents.values():
        alert, *others = sorted(members, key=precedence_of)
        ended = f", resolved {alert['resolved_at']}" if alert["resolved_at"] else ""
        colour = "dim" if ended else "red" if alert["severity"] == "page" else "yellow"
        say(
            f"  {alert['id']}  {alert['rule']} ({alert['severity']}), fired {alert['fired_at']}{ended}",
            colour,
        )
        say(f"     {alert['summary']}")
        if others:
            say(f"     with {_grouped(alert, others)}", "dim")


def _grouped(leader: Json, others: Sequence[Json]) -> str:
    """Returns the other alerts of an incident in a line: each rule, and where it fired."""
    places: dict[str, list[str]] = {}
    for alert in others:
        place = alert["segment"] or (alert["model"] if alert["model"] != leader["model"] else None)
        own = places.setdefault(alert["rule"], [])
        if place and place not in own:
            own.append(place)
    return "; ".join(f"{rule} in {_first_few(own)}" if own else rule for rule, own in places.items())


def _first_few(places: list[str]) -> str:
    named, more = ", ".join(places[:_MOST_PLACES]), len(places) - _MOST_PLACES
    return f"{named} and {more} more" if more > 0 else named


def _print_events(events: Json, rejects: Sequence[Json]) -> None:
    parts = [f"{events['read']:,} events read"]
    for name, n in events.items():
        if name not in ("read", "rejected", "conflicting_labels") and n:
            parts.append(f"{n:,} {name.replace('_', ' ')}")
    if events["rejected"]:
        parts.append(f"{sum(events['rejected'].values()):,} rejected")
    say(", ".join(parts) + ".")
    for entry in rejects:
        example = next((f"{s['detail']} ({s['source']} at {s['offset']})" for s in entry["samples"]), "")
        say(f"  {entry['n']:,} {entry['reason']}: {example}", "yellow")


def _print_in_full(model: Json) -> None:
    say()
    spans = {"total": model["total"], **model["windows"]}
    table(
        [model["model"], *measures.HEADERS], [[f"  {name}", *measures.cells(m)] for name, m in spans.items()]
    )
    say()
    measures.print_matrix(model["total"], indent=2)
    for remark in _remarks(model):
        say(f"  {remark}", "dim")


def _print_briefly(models: Sequence[Json]) -> None:
    from monitor.query.baselines import has_baseline

    windows = list(dict.fromkeys(name for model in models for name in model["windows"]))

    def row(model: Json) -> list[Cell]:
        recent = [
            measures.mcc(model["windows"][name]) if name in model["windows"] else "" for name in windows
        ]
        return [model["model"], *measures.cells(model["total"]), *recent, f"{model['unlabelled']:,}"]

    say()
    table(["model", *measures.HEADERS, *(f"MCC {name}" for name in windows), "unlabelled"], map(row, models))
    for model in models:
        baseline_notes = [] if has_baseline(model["baseline"]) else [model["baseline"]["note"]]
        for note in baseline_notes + model["notes"]:
            say(f"{model['model']}: {note}", "dim")


def _remarks(model: Json) -> Iterator[str]:
    if model["total"]["matrix_omitted"]:
        yield "Its matrix is too large to show beside the others. `history --every year --json` has it."
    if waiting := model["unlabelled"] - model["settled_unlabelled"]:
        yield f"{waiting:,} predictions have no label yet."
    if model["settled_unlabelled"]:
        yield f"{model['settled_unlabelled']:,} predictions settled with no label."
    yield model["baseline"]["note"]
    yield from model["notes"]

"""`history`: a model's MCC, period by period."""

import sys
from collections.abc import Sequence
from fnmatch import fnmatchcase
from typing import TYPE_CHECKING, Annotated, Any

import typer

from monitor.cli import measures
from monitor.cli.options import AsJson, ConfigFile, DatabaseUrl, viewing
from monitor.cli.output import Cell, print_json, say, table
from monitor.cli.report_file import ReportFile, save
from monitor.core.errors import UsageError
from monitor.core.figures import percent
from monitor.core.times import format_duration, rfc3339

if TYPE_CHECKING:
    from monitor.query.history import Period
    from monitor.query.track import Track
    from monitor.query.view import View

Start = Annotated[
    str | None, typer.Option("--from", metavar="TIME", help="7d (ago), 2026-03-01 or RFC 3339.")
]
End = Annotated[str | None, typer.Option("--to", metavar="TIME", help="Up to, and not including, this time.")]
Zone = Annotated[str, typer.Option("--tz", metavar="ZONE", help="The time zone of days and dates.")]
Clock = Annotated[
    str, typer.Option("--clock", metavar="prediction|label", help="Which of its two times places a pair.")
]

_BARS = "▁▂▃▄▅▆▇█"
_MARKS = {"?": "undefined", "·": "no data", "~": "provisional"}
_BARS_A_LINE = 96
_LEAST_SPAN = 0.1  # of MCC, so that a steady model is not drawn as a wild one


def history(
    model: Annotated[
        str, typer.Argument(metavar="MODEL", help="With --report, also a pattern such as 'fraud-*'.")
    ],
    start: Start = None,
    end: End = None,
    every: Annotated[
        str, typer.Option(metavar="PERIOD", help="1h, 6h, day, week, month, quarter or year.")
    ] = "day",
    tz: Zone = "UTC",
    clock: Clock = "prediction",
    segments: Annotated[
        list[str] | None, typer.Option("--segment", metavar="NAME=VALUE", help="This segment only.")
    ] = None,
    csv: Annotated[bool, typer.Option("--csv", help="Print CSV.")] = False,
    report_file: ReportFile = None,
    config: ConfigFile = None,
    db: DatabaseUrl = None,
    as_json: AsJson = False,
) -> None:
    """Show a model's MCC period by period, by default over all its data."""
    from monitor.query import history as query
    from monitor.query.spreadsheet import as_csv
    from monitor.query.track import Track

    if csv and as_json:
        raise UsageError("Give --csv or --json, not both")
    if segments and len(segments) > 1:
        raise UsageError("Give one --segment: each is counted alone, so they cannot be combined")
    segment = segments[0] if segments else None
    scope: dict[str, Any] = {"tz": tz, "clock": clock, "segment": segment}
    with viewing(config, db) as view:
        matches = _matching(view, model, segment)
        if matches and (csv or as_json or not report_file):
            raise UsageError(
                f"{model!r} is a pattern, which needs --report and no --csv or --json; "
                f"or give one model, such as {matches[0]!r}"
            )
        periods = [] if matches else query.history(view, model, start=start, end=end, every=every, **scope)
        if report_file:
            from monitor.web.pages.report import history_report

            save(
                history_report(view, *matches or [model], start=start, end=end, every=every, **scope),
                report_file,
            )
        if matches:
            print_periods(
                "model",
                [(name, query.overall(view, name, start=start, end=end, **scope)) for name in matches],
            )
        elif as_json:
            print_json(periods)
        elif csv:
            sys.stdout.buffer.write(as_csv(periods, model, segment))
        elif any(period["n"] or period["predictions"] for period in periods):
            span: dict[str, Any] = {"start": periods[0]["start"], "end": periods[-1]["end"]}
            say(f"{' '.join(filter(None, [model, segment]))}, on the {clock} clock, in {tz}", "bold")
            _print(periods, query.overall(view, model, **span, **scope))
        else:
            say(_why_empty(Track.named(view, model, segment), clock))


def _matching(view: "View", pattern: str, segment: str | None) -> list[str]:
    """Returns the models that match a pattern and have the segment, or none if it is a model's name."""
    from monitor.config.models import is_pattern
    from monitor.core.labels import composed
    from monitor.stats.measure import natural_order

    pattern = composed(pattern)
    if pattern in view.catalog.models or not is_pattern(pattern):
        return []
    names = [name for name in view.catalog.models if fnmatchcase(name, pattern)]
    if found := [name for name in names if not segment or composed(segment) in view.segments(name)]:
        return sorted(found, key=natural_order)
    having = f" and has the segment {segment!r}" if names else ""
    raise UsageError(f"No model matches {pattern!r}{having}; `mcc-monitor status` lists them")


def _why_empty(track: "Track", clock: str) -> str:
    if not (extent := track.extent()):
        return "It has no predictions of its own. Shadow ones count under --segment version=NAME."
    settle = track.profile.settings.settle
    counted = "its label has come" if settle is None else f"it is {format_duration(settle)} old"
    text = (
        f"Nothing lies in this range. Its predictions run from {rfc3339(extent[0])} to {rfc3339(extent[1])}."
    )
    return f"{text} Each counts on the label clock once {counted}." if clock == "label" else text


def _print(periods: Sequence["Period"], overall: "Period") -> None:
    if len(periods) > 1:
        _print_sparkline(periods)
    say()
    print_periods("period", [(period["period"], period) for period in (*periods, overall)])


def print_periods(title: str, periods: Sequence[tuple[str, "Period"]]) -> None:
    """Prints a row for each period, without the columns that none of them fills."""
    from monitor.query.caveats import ADJUSTING, defaulting

    headers = [title, *measures.HEADERS, "ROC-AUC", "labelled", "adjusted MCC", "estimated MCC", "note"]
    rows = [[name, *_measured_cells(period), *_more_cells(period)] for name, period in periods]
    used = [i for i in range(len(headers)) if any(row[i] not in ("", "-", ("", "dim")) for row in rows)]
    table([headers[i] for i in used], ([row[i] for i in used] for row in rows))
    if any(period["adjusted"] for _, period in periods):
        say(ADJUSTING, "dim")
    for sentence in dict.fromkeys(filter(None, (defaulting(period) for _, period in periods))):
        say(sentence, "dim")
    if "estimated MCC" in (headers[i] for i in used):
        say("An estimate fills in the missing labels from the scores. It cannot see every drop.", "dim")
    if any(period["provisional"] and period["n"] for _, period in periods):
        say("A provisional period still lacks labels, so a low MCC there need not be a drop.", "dim")


def _measured_cells(period: "Period") -> list[Cell]:
    cells = measures.cells(period)
    if period["provisional"] and period["n"]:
        cells[:2] = (measures.figure(period["mcc"]), "dim"), ("so far", "dim")
    return cells


def _more_cells(period: "Period") -> list[Cell]:
    share, estimate = period["labelled_share"], period["estimate"]
    notes = {"partial": period["partial"], "provisional": period["provisional"]}
    return [
        measures.figure(period["metrics"].get("roc_auc")) if period["n"] else "",
        "" if share is None else percent(share),
        measures.adjusted(period),
        f"~{estimate['mcc']:.3f}" if estimate else "",
        (", ".join(note for note, applies in notes.items() if applies), "dim"),
    ]


def _print_sparkline(periods: Sequence["Period"]) -> None:
    if not (values := [p["mcc"] for p in periods if p["mcc"] is not None and not p["provisional"]]):
        return
    low, high = min(values), max(values)
    span = max(high - low, _LEAST_SPAN)

    def bar(period: "Period") -> str:
        if period["provisional"]:
            return "~"
        if period["mcc"] is None:
            return "?" if period["n"] else "·"
        height = 0.5 + (period["mcc"] - (low + high) / 2) / span
        return _BARS[round(height * (len(_BARS) - 1))]

    bars = "".join(map(bar, periods))
    for first in range(0, len(bars), _BARS_A_LINE):
        say(bars[first : first + _BARS_A_LINE])
    key = [f"{mark} is {meaning}" for mark, meaning in _MARKS.items() if mark in bars]
    say("; ".join([f"MCC from {low:.3f} to {high:.3f}", *key]), "dim")

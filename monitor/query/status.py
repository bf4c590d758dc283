"""The report: every model's total and windows, the open alerts, and the health of the feed and the daemon."""

from collections.abc import Collection, Sequence
from dataclasses import asdict
from typing import Any, TypedDict

import numpy as np

from monitor.config import Config
from monitor.core.columns import Ints, Mask
from monitor.core.counts import UNLABELLED, Cells, Clock
from monitor.core.matrix_limits import largest_omitted
from monitor.core.times import HOUR, format_duration, rfc3339
from monitor.query import alerts, feed
from monitor.query.baselines import BaselineStatus, baselines
from monitor.query.caveats import caveats
from monitor.query.freshness import Daemon as Daemon
from monitor.query.freshness import freshness
from monitor.query.measuring import BoundedMeasure, bounded
from monitor.query.rejects import rejects
from monitor.query.view import View
from monitor.stats.labelled_scores import histograms
from monitor.stats.mcc import sums
from monitor.stats.measure import Measure, natural_order
from monitor.stats.score_metrics import add_score_metrics
from monitor.store.database import Connection

Json = dict[str, Any]


class ModelStatus(TypedDict):
    model: str
    tags: dict[str, str]
    unlabelled: int
    settled_unlabelled: int  # those of them that are past `settle`, so that no label is awaited
    provisional: int
    total: BoundedMeasure
    windows: dict[str, BoundedMeasure]
    baseline: BaselineStatus
    notes: list[str]


def status(db: Connection, config: Config, now: float, *, all_alerts: bool = False) -> Json:
    """Returns the report with every matrix, for a replay, whose database is then gone."""
    return status_of(View.of(db, config, now), all_alerts=all_alerts, every_matrix=True)


def status_of(
    view: View, *, all_alerts: bool = False, every_matrix: bool = False, own_errors: Sequence[str] = ()
) -> Json:
    daemon, watermark, lag, _ = freshness(view, own_errors)
    counters = feed.counters(view)
    return {
        "complete_to": None if watermark is None else rfc3339(watermark),
        "evaluated_to": None if view.evaluated_to is None else rfc3339(view.evaluated_to),
        "lag": lag,
        "daemon": daemon,
        "channels": alerts.channel_health(view),
        "events": asdict(counters),
        "warnings": feed.warnings(counters),
        "rejects": [entry | {"samples": entry["samples"][-1:]} for entry in rejects(view.db)],
        "models": models(view, every_matrix=every_matrix),
        "alerts": [alert.to_json() for alert in alerts.alerts_in_full(view, open_only=not all_alerts)],
    }


def prediction_totals(view: View) -> tuple[Ints, Ints]:
    """Returns for each series how many predictions it has had, and how many of them have no label."""
    totals = view.counts.totals()
    return sums(totals.series, totals.n, len(view.catalog.series)), _unlabelled(view, totals)


def models(
    view: View, only: Collection[str] | None = None, *, every_matrix: bool = False
) -> list[ModelStatus]:
    """Returns an entry for each model that has predictions, in the order of their names."""
    catalog, everything = view.catalog, view.counts.totals()
    counted = {catalog.series[number].model for number in np.unique(everything.series).tolist()}
    chosen = sorted(counted if only is None else counted & set(only), key=natural_order)
    series, settings = (
        [catalog.models[name] for name in chosen],
        [view.profiles[name].settings for name in chosen],
    )

    omit = _none_omitted if every_matrix else largest_omitted
    settled, young = view.counts.split_settled(everything.of(series))
    judged = view.profiles.with_defaults(settled)
    provisional = sums(young.series, young.n, len(catalog.series))
    totals = bounded(view, judged.replace(series=view.places(series)[judged.series]), chosen, omit)
    _add_scores(view, totals, series)
    window_names = {window.name for own in settings for window in own.windows}
    windows = {name: bounded(view, view.window(name, series), chosen, omit) for name in window_names}
    unlabelled = _unlabelled(view, everything)
    settled_unlabelled = _unlabelled(view, settled) * view.profiles.settles
    statuses = baselines(view, series)

    entries = [
        ModelStatus(
            model=name,
            tags=own.tags,
            unlabelled=int(unlabelled[number]),
            settled_unlabelled=int(settled_unlabelled[number]),
            provisional=int(provisional[number]),
            baseline=statuses[i],
            total=totals[i],
            windows={window.name: windows[window.name][i] for window in own.windows},
            notes=[],
        )
        for i, (name, number, own) in enumerate(zip(chosen, series, settings, strict=True))
    ]
    return [entry | {"notes": _notes(view, entry)} for entry in entries]


def _none_omitted(classes: Ints) -> Mask:
    return np.zeros(len(classes), bool)


def _unlabelled(view: View, totals: Cells) -> Ints:
    return sums(totals.series, totals.n * (totals.actual == UNLABELLED), len(view.catalog.series))


def _add_scores(view: View, totals: Sequence[Measure], series: list[int]) -> None:
    """Adds score metrics, but not under `settle`, since a total of scores includes the young ones."""
    numbers = view.catalog.labels.numbers
    positive = np.array([numbers.get(total["positive"] or "", -1) for total in totals], np.int64)
    scored = [
        number
        for number, total in zip(series, totals, strict=True)
        if total["positive"] and not view.profiles.settles[number]
    ]
    bins = view.counts.total_scores(scored)
    bins = bins.replace(series=view.places(series)[bins.series])[bins.actual != UNLABELLED]
    add_score_metrics(totals, histograms(bins, positive[bins.series], len(totals)))


def _notes(view: View, entry: ModelStatus) -> list[str]:
    """Returns what to doubt in its figures, and why some that a reader would expect are missing."""
    total, profile = entry["total"], view.profiles[entry["model"]]
    settle = profile.settings.settle
    evaluated_to = view.evaluated_to
    notes = caveats(total)
    if len(total["labels"]) > 1 and total["positive"] not in (None, *total["labels"]):
        notes.append(f"Its `positive` is {total['positive']!r}, which is none of its classes so far.")
    if settle is not None and entry["provisional"]:
        notes.append(
            f"{entry['provisional']:,} predictions are not {format_duration(settle)} old, so not judged yet."
        )
    elif not total["n"] and not entry["unlabelled"]:
        notes.append("It has only shadow predictions, which count under their version.")
    elif total["n"] and evaluated_to and not any(window["n"] for window in entry["windows"].values()):
        _, newest = view.counts.extent(profile.series, Clock.LABEL) or (0, HOUR)
        if newest < evaluated_to:
            age = format_duration(evaluated_to - newest)
            notes.append(
                f"Its windows are empty because its newest pair is stamped {age} ago. "
                "The rules still see each pair as it arrives."
            )
        else:
            notes.append(
                "Its windows are empty because no pair lies in them yet; they move at the end of each step."
            )
    return notes

"""The report: every model's total and windows, the open alerts, and the health of the feed and the daemon."""

from collections.abc import Collection, Sequence
from dataclasses import asdict
from typing import Any, TypedDict

import numpy as np

from monitor.alerts.baseline_status import BaselineStatus, baseline_statuses
from monitor.config import Config
from monitor.core.counts import UNLABELLED, Clock
from monitor.core.times import HOUR, format_duration, rfc3339
from monitor.query.measuring import measured
from monitor.query.rejects import rejects
from monitor.query.view import View
from monitor.stats.mcc import sums
from monitor.stats.measure import Measure, natural_order
from monitor.stats.score_metrics import Histograms, add_score_metrics
from monitor.store import alerts, leases, outbox, progress
from monitor.store.database import Connection

Json = dict[str, Any]

_OFF_SCALE = "Some scores lie outside 0 to 1, so they are no probabilities and give no score metrics."


class ModelStatus(TypedDict):
    model: str
    tags: dict[str, str]
    unlabelled: int
    provisional: int
    total: Measure
    windows: dict[str, Measure]
    baseline: BaselineStatus
    notes: list[str]


class Daemon(TypedDict):
    running: bool
    worker: str | None
    seen_at: str | None
    troubles: list[str]


def status(db: Connection, config: Config, now: float, *, all_alerts: bool = False) -> Json:
    watermark, evaluated_to = progress.watermark(db), progress.evaluated_to(db)
    return {
        "complete_to": None if watermark is None else rfc3339(watermark),
        "evaluated_to": None if evaluated_to is None else rfc3339(evaluated_to),
        "lag": progress.lag(db),
        "daemon": daemon(db, now),
        "channels": outbox.health(db, config.channels),
        "events": asdict(progress.counters(db)),
        "rejects": [entry | {"samples": entry["samples"][-1:]} for entry in rejects(db)],
        "models": models(View.of(db, config, now)),
        "alerts": [alert.to_json() for alert in alerts.find(db, open_only=not all_alerts)],
    }


def daemon(db: Connection, now: float) -> Daemon:
    lease = leases.look(db, leases.LEADER)
    running = lease.is_alive(now)
    return {
        "running": running,
        "worker": lease.holder,
        "seen_at": rfc3339(lease.seen_at) if lease.seen_at else None,
        "troubles": (lease.errors or []) if running else [],
    }


def models(view: View, only: Collection[str] | None = None) -> list[ModelStatus]:
    """An entry for each model that has predictions, in the order of their names."""
    catalog, everything = view.catalog, view.counts.totals()
    counted = {catalog.series[number].model for number in np.unique(everything.series).tolist()}
    chosen = sorted(counted if only is None else counted & set(only), key=natural_order)
    series, settings = (
        [catalog.models[name] for name in chosen],
        [view.profiles[name].settings for name in chosen],
    )

    judged, young = view.counts.split_settled(everything.of(series))
    provisional = sums(young.series, young.n, len(catalog.series))
    totals = measured(view, judged.replace(series=view.places(series)[judged.series]), chosen)
    _add_scores(view, totals, series)
    window_names = {window.name for own in settings for window in own.windows}
    windows = {name: measured(view, view.window(name, series), chosen) for name in window_names}
    unlabelled = sums(
        everything.series, everything.n * (everything.actual == UNLABELLED), len(catalog.series)
    )
    baselines = baseline_statuses(view.db, catalog, series)

    entries = [
        ModelStatus(
            model=name,
            tags=own.tags,
            unlabelled=int(unlabelled[number]),
            provisional=int(provisional[number]),
            baseline=baselines[i],
            total=totals[i],
            windows={window.name: windows[window.name][i] for window in own.windows},
            notes=[],
        )
        for i, (name, number, own) in enumerate(zip(chosen, series, settings, strict=True))
    ]
    return [entry | {"notes": _notes(view, entry)} for entry in entries]


def _add_scores(view: View, totals: Sequence[Measure], series: list[int]) -> None:
    """Not under `settle`, since a model's total of scores takes in the young ones."""
    plain = [n for n in series if not view.profiles.settles[n]]
    bins, numbers = view.counts.total_scores(plain), view.catalog.labels.numbers
    bins = bins.replace(series=view.places(series)[bins.series])
    positive = np.array(
        [numbers.get(m["positive"], -1) if m["positive"] else UNLABELLED for m in totals], int
    )
    bins = bins[(bins.actual != UNLABELLED) & (positive[bins.series] != UNLABELLED)]
    is_positive = bins.actual == positive[bins.series]
    add_score_metrics(
        totals, Histograms(len(totals), bins.series, bins.bin, is_positive, bins.n, bins.excess)
    )


def _notes(view: View, entry: ModelStatus) -> list[str]:
    """Why figures that a reader would expect are missing."""
    total, profile = entry["total"], view.profiles[entry["model"]]
    settle = profile.settings.settle
    evaluated_to = view.evaluated_to
    notes = [_OFF_SCALE] if total.get("scores_undefined") else []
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

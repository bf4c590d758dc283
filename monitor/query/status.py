"""The report: every model's total and windows, the open alerts, and the health of the feed and the daemon."""

from collections.abc import Collection
from dataclasses import asdict
from typing import Any

import numpy as np

from monitor.alerts.baseline_status import baseline_statuses
from monitor.catalog import Catalog
from monitor.columns import Ints
from monitor.config import Config
from monitor.counts import UNLABELLED, Cells, Clock
from monitor.evaluate.roster import Roster
from monitor.evaluate.settling import settled_to, with_defaults
from monitor.query.measuring import add_scores, measured, places
from monitor.query.rejects import rejects
from monitor.stats.measure import Measure, natural_order
from monitor.store import alerts, counts, leases, ledgers, names, outbox, progress, scores
from monitor.store.database import Connection
from monitor.times import HOUR, format_duration, rfc3339

Json = dict[str, Any]

_OFF_SCALE = "Some scores lie outside 0 to 1, so they are no probabilities and give no score metrics."


def status(db: Connection, config: Config, now: float, *, all_alerts: bool = False) -> Json:
    complete_to, evaluated_to = progress.complete_to(db), progress.evaluated_to(db)
    return {
        "complete_to": None if complete_to is None else rfc3339(complete_to),
        "evaluated_to": None if evaluated_to is None else rfc3339(evaluated_to),
        "lag": progress.lag(db),
        "daemon": daemon(db, now),
        "channels": outbox.health(db, config.channels),
        "events": asdict(progress.tally(db)),
        "rejects": [entry | {"samples": entry["samples"][-1:]} for entry in rejects(db)],
        "models": models(db, config, names.load(db)),
        "alerts": [alert.to_json() for alert in alerts.find(db, open_only=not all_alerts)],
    }


def daemon(db: Connection, now: float) -> Json:
    lease = leases.look(db, leases.LEADER)
    running = lease.is_alive(now)
    return {
        "running": running,
        "worker": lease.holder,
        "seen_at": lease.seen_at and rfc3339(lease.seen_at),
        "troubles": (lease.troubles or []) if running else [],
    }


def models(
    db: Connection, config: Config, catalog: Catalog, only: Collection[str] | None = None
) -> list[Json]:
    """An entry for each model that has predictions, in the order of their names."""
    everything = counts.totals(db)
    counted = {catalog.series[number].model for number in np.unique(everything.series).tolist()}
    chosen = sorted(counted if only is None else counted & set(only), key=natural_order)
    series = np.array([catalog.models[name] for name in chosen], np.int64)
    place = places(series, catalog)

    def measures_of(cells: Cells) -> list[Measure]:
        own = cells.of(series)
        return measured(own.but(series=place[own.series]), chosen, config, catalog)

    evaluated_to = progress.evaluated_to(db)
    judged, provisional = _settled(db, config, catalog, everything.of(series), evaluated_to)
    totals = measures_of(judged)
    plain = [number for number, name in zip(series, chosen, strict=True) if config.model(name).settle is None]
    bins = scores.totals(db, np.array(plain, np.int64))
    add_scores(totals, bins.but(series=place[bins.series]), catalog)
    window_names = {window.name for name in chosen for window in config.model(name).windows}
    windows = {name: measures_of(ledgers.window(name).read(db)) for name in window_names}
    unlabelled = _sum_by_series(everything[everything.actual == UNLABELLED], catalog)
    baselines = baseline_statuses(db, catalog, series.tolist())

    entries = [
        {
            "model": name,
            "tags": config.model(name).tags,
            "unlabelled": int(unlabelled[number]),
            "provisional": int(provisional[number]),
            "baseline": baselines[i],
            "total": totals[i],
            "windows": {window.name: windows[window.name][i] for window in config.model(name).windows},
        }
        for i, (name, number) in enumerate(zip(chosen, series.tolist(), strict=True))
    ]
    return [entry | {"notes": _notes(db, entry, config, catalog, evaluated_to)} for entry in entries]


def _settled(
    db: Connection, config: Config, catalog: Catalog, totals: Cells, at: int | None
) -> tuple[Cells, Ints]:
    """The totals as models are judged, and for each series the predictions that are too young for that."""
    if all(config.model(name).settle is None for name in catalog.models):
        return totals, np.zeros(len(catalog.series), np.int64)
    roster = Roster(config, catalog)
    young = Cells.concat(
        counts.hours(db, Clock.PREDICTION, np.intersect1d(series, totals.series), settled_to(at or 0, age))
        for age, series in roster.settling.items()
    )
    old = Cells.concat([totals, young.but(n=-young.n)]).total()
    return with_defaults(old, roster.default_outcome), _sum_by_series(young, catalog)


def _sum_by_series(cells: Cells, catalog: Catalog) -> Ints:
    sums = np.zeros(len(catalog.series), np.int64)
    np.add.at(sums, cells.series, cells.n)
    return sums


def _notes(
    db: Connection, entry: Json, config: Config, catalog: Catalog, evaluated_to: int | None
) -> list[str]:
    """Why figures that a reader would expect are missing."""
    total, settle = entry["total"], config.model(entry["model"]).settle
    notes = [_OFF_SCALE] if total.get("scores_undefined") else []
    if settle is not None and entry["provisional"]:
        notes.append(
            f"{entry['provisional']:,} predictions are not {format_duration(settle)} old, so not judged yet."
        )
    elif not total["n"] and not entry["unlabelled"]:
        notes.append("It has only shadow predictions, which count under their version.")
    elif total["n"] and evaluated_to and not any(window["n"] for window in entry["windows"].values()):
        newest = counts.newest_hour(db, Clock.LABEL, catalog.models[entry["model"]]) or 0
        if newest + HOUR < evaluated_to:
            age = format_duration(evaluated_to - newest - HOUR)
            notes.append(
                f"Its windows are empty because its newest pair is stamped {age} ago. "
                "The rules still see each pair as it arrives."
            )
        else:
            notes.append(
                "Its windows are empty because no pair lies in them yet; they move at the end of each step."
            )
    return notes

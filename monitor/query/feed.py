"""The health of what comes in, and of the monitor that reads it."""

from typing import NamedTuple

import numpy as np

from monitor.core.columns import Ints
from monitor.core.counts import Flow
from monitor.core.times import HOUR, MINUTE
from monitor.query.periods import WIDTHS, edges_of
from monitor.query.status import Daemon, daemon
from monitor.query.view import View
from monitor.stats.mcc import sums
from monitor.store import outbox, progress
from monitor.store.outbox import Health

_MOST_BARS, _STEPS_SHOWN = 100, 1_440


class Pulse(NamedTuple):
    """Whether what the pages show is the present."""

    daemon: Daemon
    watermark: int | None
    lag: int
    behind: bool
    channels: dict[str, Health]

    @property
    def is_fresh(self) -> bool:
        return self.daemon["running"] and not self.behind


def pulse(view: View) -> Pulse:
    watermark = progress.watermark(view.db)
    judged_to = min(watermark or 0, (view.evaluated_to or 0) + view.config.step)
    return Pulse(
        daemon(view.db, view.now),
        watermark,
        progress.lag(view.db),
        view.now - judged_to > MINUTE,
        outbox.health(view.db, view.config.channels),
    )


class Inflow(NamedTuple):
    width: str
    edges: Ints
    accepted: Ints
    rejected: Ints
    unmatched: Ints


def inflow(view: View) -> Inflow | None:
    """The latest events, by period: with the usual step, a day's."""
    end = view.evaluated_to or 0
    traffic = view.counts.traffic(end - _STEPS_SHOWN * view.config.step, end)
    if not len(traffic):
        return None
    start = int(traffic.at.min())
    fitting = (name for name, seconds in WIDTHS.items() if end - start <= _MOST_BARS * seconds)
    width = next(name for name in fitting if WIDTHS[name] % view.config.step == 0)
    edges = edges_of(start, end, width)
    period = np.searchsorted(edges, traffic.at, "right") - 1
    flows = Flow.ACCEPTED, Flow.REJECTED, Flow.UNMATCHED
    return Inflow(
        width, edges, *(sums(period, traffic.n * (traffic.flow == f), len(edges) - 1).clip(0) for f in flows)
    )


class Delay(NamedTuple):
    """How long a model's labels took, in seconds, to within a tenth."""

    model: str
    n: int
    median: float
    p90: float
    p99: float


def label_delays(view: View) -> list[Delay]:
    """Of the labels that came in the last day, the slowest model first."""
    since = (view.evaluated_to or 0) - 24 * HOUR
    delays = view.counts.delays(list(view.catalog.models.values()), since).total()
    delays = delays[delays.n > 0]
    series, first = np.unique(delays.series, return_index=True)
    running, totals = np.cumsum(delays.n), sums(delays.series, delays.n, len(view.catalog.series))[series]
    ranks = (running - delays.n)[first, None] + totals[:, None] * np.array([0.5, 0.9, 0.99])
    seconds = 2 ** ((delays.delay[np.searchsorted(running, ranks)] + 0.5) / 4) - 1
    rows = zip(series.tolist(), totals.tolist(), seconds.tolist(), strict=True)
    found = [Delay(view.catalog.series[number].model, n, *quantiles) for number, n, quantiles in rows]
    return sorted(found, key=lambda delay: (-delay.p90, delay.model))

"""What comes in: how many events, and how late their labels are."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from monitor.core.columns import Ints
from monitor.core.counts import Flow
from monitor.core.events import IngestCounters
from monitor.core.times import DAY
from monitor.join.id_samples import IdSample
from monitor.query.periods import choose_width, edges_of, period_of
from monitor.query.view import View
from monitor.stats.mcc import sums
from monitor.store import progress

_MOST_BARS = 100
_STEPS_SHOWN = 1_440
_QUANTILES = np.array([0.5, 0.9, 0.99])
_REUSED_IDS = (
    "and only an id's earliest prediction counts. The ids may restart each day or each file: map `id` to a "
    "field that is unique, or set `fields: {id: null}` if each row holds both its prediction and its label. "
    "If the rows are of several models or versions, map `model` or `version`."
)
_VOTES = (
    "and only an id's latest label counts. That is right for corrections. If these are several reviewers' "
    "votes, send one agreed label for each id, or keep one reviewer's with `where`. If the ids restart each "
    "day, map `id` to a field that is unique."
)


def counters(view: View) -> IngestCounters:
    return progress.counters(view.db)


def warnings(counted: IngestCounters) -> list[str]:
    """Returns what the counters show to be wrong with every figure, with its likely cause and the way out."""
    conflicts, again = counted.conflicts, counted.conflicts + counted.duplicates
    # Rows of a rare class mostly agree by chance, so a few conflicts among many repeats are also many.
    are_many = conflicts >= 0.05 * counted.read or (
        again >= 0.25 * counted.read and conflicts >= 0.01 * again
    )
    if conflicts < 2 or not are_many:
        return []
    are_votes = counted.conflicting_labels > 0.9 * conflicts
    found = f"{conflicts:,} of {counted.read:,} events share an id with an earlier one but disagree with it"
    return [f"{found}, {_VOTES if are_votes else _REUSED_IDS}"]


class Inflow(NamedTuple):
    width: str
    edges: Ints
    accepted: Ints
    rejected: Ints
    unmatched: Ints


def inflow(view: View) -> Inflow | None:
    """Returns the latest events by period. With the default step, they cover a day."""
    end = view.evaluated_to or 0
    traffic = view.counts.traffic(end - _STEPS_SHOWN * view.config.step, end)
    if not len(traffic):
        return None
    start = int(traffic.at.min())
    width = choose_width(start, end, most=_MOST_BARS, resolution=view.config.step)
    edges = edges_of(start, end, width)
    period = period_of(traffic.at, edges)

    def counted(flow: Flow) -> Ints:
        return sums(period, traffic.n * (traffic.flow == flow), len(edges) - 1).clip(0)

    return Inflow(width, edges, counted(Flow.ACCEPTED), counted(Flow.REJECTED), counted(Flow.UNMATCHED))


class IdShape(NamedTuple):
    source: str
    shape: str
    first: int
    last: int


class UnmatchedOutcomes(NamedTuple):
    """Which outcomes have met no prediction."""

    recent: int  # among the latest outcomes
    among: int
    most_since: int | None  # since when most have met none, if that is still so
    outcomes: list[IdShape]
    predictions: list[IdShape]


def unmatched(view: View) -> UnmatchedOutcomes:
    """Explains the unmatched outcomes. The counts are exact, and the shapes come from a sample."""
    end = view.evaluated_to or 0
    traffic = view.counts.traffic(end - _STEPS_SHOWN * view.config.step, end)
    steps, step = np.unique(traffic.at, return_inverse=True)
    lost, labelled = (
        sums(step, traffic.n * (traffic.flow == flow), len(steps)).clip(0)
        for flow in (Flow.UNMATCHED, Flow.LABELLED)
    )
    # The trouble began at the step from which the unmatched outnumber the matched by most.
    lead = np.cumsum((2 * lost - labelled)[::-1])
    since = int(steps[::-1][lead.argmax()]) if len(lead) and lead.max() > 0 else None
    samples = progress.id_samples(view.db)
    outcomes, predictions = (_shapes(s for s in samples if s.is_outcome == side) for side in (True, False))
    return UnmatchedOutcomes(int(lost.sum()), int(labelled.sum()), since, outcomes, predictions)


def _shapes(samples: Iterable[IdSample]) -> list[IdShape]:
    """Returns each source's shapes, the most recently seen first."""
    times: dict[tuple[str, str], list[int]] = {}
    for sample in samples:
        times.setdefault((sample.source, sample.shape), []).append(sample.at)
    found = [IdShape(*key, min(own), max(own)) for key, own in times.items()]
    return sorted(found, key=lambda each: (-each.last, each))


class Delay(NamedTuple):
    """How long a model's labels took, in seconds, to within a tenth."""

    model: str
    n: int
    median: float
    p90: float
    p99: float


def label_delays(view: View) -> list[Delay]:
    """Returns the delays of the labels that came in the last day, the slowest model first."""
    since = (view.evaluated_to or 0) - DAY
    delays = view.counts.delays(list(view.catalog.models.values()), since).total()
    delays = delays[delays.n > 0]
    series, first = np.unique(delays.series, return_index=True)
    running, totals = np.cumsum(delays.n), sums(delays.series, delays.n, len(view.catalog.series))[series]
    # The rows are sorted by model and delay, so a quantile is a rank in the running sum.
    ranks = (running - delays.n)[first, None] + totals[:, None] * _QUANTILES
    seconds = 2 ** ((delays.delay[np.searchsorted(running, ranks)] + 0.5) / 4) - 1
    rows = zip(series.tolist(), totals.tolist(), seconds.tolist(), strict=True)
    found = [Delay(view.catalog.series[number].model, n, *quantiles) for number, n, quantiles in rows]
    return sorted(found, key=lambda delay: (-delay.p90, delay.model))

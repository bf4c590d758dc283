"""The MCC to expect of a period once its missing labels have come."""

from functools import cached_property
from typing import TypedDict

import numpy as np

from monitor.core.columns import Ints, distinct
from monitor.core.counts import UNLABELLED, Cells, Scores
from monitor.query.track import Track
from monitor.stats.estimate import Calibration, Unlabelled, estimate_from_bins
from monitor.stats.labelled_scores import learn_calibration
from monitor.stats.mcc import sums
from monitor.stats.measure import records
from monitor.stats.scores import BINS

# Two levels past the bins, for pairs whose label is known.
_SURELY_NEGATIVE, _SURELY_POSITIVE = BINS, BINS + 1
_FEWEST_OF_A_CLASS = 30


class Estimate(TypedDict):
    """An MCC from scores in place of labels. It holds only while scores mean what they used to."""

    mcc: float
    low: float
    high: float


class ScoreEstimator:
    """Estimates one model's periods. It learns the calibration once, when a period first needs it."""

    def __init__(self, track: Track) -> None:
        self._track = track

    def estimates(self, cells: Cells, scores: Scores, edges: Ints) -> dict[int, Estimate]:
        """Returns an estimate for each period that waits for labels, if all that waits has a score."""
        track, count = self._track, len(edges) - 1
        open_cells, open_scores = cells.actual == UNLABELLED, scores.actual == UNLABELLED
        if track.profile.default_label != UNLABELLED:
            # The labels that have come are of one class, so they are no fair sample of a young period.
            young = edges[1:] > track.settled_to
            open_cells, open_scores = young[cells.series], young[scores.series]
        if not open_cells.any() or self._calibration is None:
            return {}
        waiting, known, scores = cells[open_cells], cells[~open_cells], scores[open_scores]
        wanted = sums(waiting.series, waiting.n, count)
        flagged = sums(waiting.series, waiting.n * (waiting.predicted == track.profile.positive_label), count)
        settled = (
            known.series,
            np.where(known.actual == track.profile.positive_label, _SURELY_POSITIVE, _SURELY_NEGATIVE),
            known.predicted == track.profile.positive_label,
            known.n,
        )
        columns = map(np.concatenate, zip(settled, *_split(scores, flagged), strict=True))
        found = estimate_from_bins(self._calibration, Unlabelled(count, *columns))
        usable = (wanted > 0) & (wanted == sums(scores.series, scores.n, count)) & ~np.isnan(found.mcc)
        rows = records({"mcc": found.mcc, "low": found.low, "high": found.high})
        return {place: rows[place] for place in np.flatnonzero(usable).tolist()}

    @cached_property
    def _calibration(self) -> Calibration | None:
        """What all the model's settled labels have shown, with the two levels of certainty added."""
        track, positive = self._track, self._track.profile.positive_label
        scores = track.view.counts.total_scores([track.series])
        if (extent := track.extent()) and extent[1] > track.settled_to:
            young = track.scores(np.array([max(track.settled_to, extent[0]), extent[1]]))
            scores = Scores.concat([scores, young.replace(n=-young.n, excess=-young.excess)])
        scores = scores.replace(actual=track.profile.with_default(scores.actual))
        learnt = None if positive is None else learn_calibration(scores, positive, _FEWEST_OF_A_CLASS)
        return learnt and Calibration(np.append(learnt.n, [0, 0]), np.append(learnt.chance, [0, 1]))


def _split(scores: Scores, flagged: Ints) -> list[tuple[Ints, ...]]:
    """Splits each bin into its flagged predictions and the rest, as columns of `Unlabelled`."""
    # Bins do not record the predicted class, so the flagged ones are taken to have a period's top scores.
    first, index = distinct(scores.series, -scores.bin)
    period, level, n = scores.series[first], scores.bin[first], sums(index, scores.n, len(first))
    totals = sums(period, n, len(flagged))
    above = np.cumsum(n) - n - (np.cumsum(totals) - totals)[period]
    on_top = np.clip(flagged[period] - above, 0, n)
    return [
        (period, level, np.full(len(n), side), part) for side, part in ((True, on_top), (False, n - on_top))
    ]

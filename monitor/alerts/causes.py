"""Where a loss of MCC comes from: which class, which segment, the class mix or a threshold."""

from typing import NamedTuple

import numpy as np

from monitor.core.columns import Floats, Ints
from monitor.core.counts import Cells, Predictions
from monitor.stats.mcc import TINY, influence_of_square, mcc_of_square, sums
from monitor.stats.scores import BAND_OF_BIN, EDGES

_MOST = 0.6  # of the loss
_CLEAR = 4  # standard errors
_PRIOR_PAIRS = 30
_FEWEST_PAIRS = 20
_MUCH = 1 / 3  # of the loss
_UNLIKELY = 6  # minus the log of a chance
_SURE = 15  # predictions that would have been expected of a class, had nothing changed


class SegmentLosses(NamedTuple):
    """By series, how much more loss each segment has had than it usually would."""

    excess: Floats
    n: Floats
    # These are of the whole model.
    total_excess: float
    total_n: float
    spread: float

    def culprit(self) -> tuple[int, float] | None:
        """Returns the segment that has most of the loss, far beyond its share of the pairs, and how much."""
        if self.total_excess <= 0:
            return None
        share, part = self.excess / self.total_excess, (self.n / self.total_n).clip(max=1)
        noise = self.spread * np.sqrt(self.total_n * part * (1 - part)) / self.total_excess
        surplus = np.where((share >= _MOST) & (part < 1) & (share - part >= 2.5 * noise), share - part, 0)
        worst = int(surplus.argmax())
        return (worst, min(float(share[worst]), 1)) if surplus[worst] > 0 else None

    def clearly_hit(self) -> list[int]:
        """Returns the segments whose loss is beyond noise, the largest first."""
        hit = np.flatnonzero(self.excess > _CLEAR / 2 * self.spread * np.sqrt(self.n))
        return [int(series) for series in hit[np.argsort(-self.excess[hit], kind="stable")]]


class Contrast:
    """Two periods of one series, as square matrices over the labels that either holds."""

    def __init__(self, before: Cells, since: Cells) -> None:
        self.labels = np.unique(
            np.concatenate([before.actual, before.predicted, since.actual, since.predicted])
        )
        self.before, self.since = self._square(before), self._square(since)
        self.rates = self.before / np.maximum(self.before.sum(axis=1, keepdims=True), 1)
        # What the model as it was would have made of the cases that it has had since.
        self.expected = self.rates * self.since.sum(axis=1, keepdims=True)
        # How far a pair in each cell pulls the earlier MCC down. Without an MCC, every error weighs the same.
        self._loss = -influence_of_square(self.before)
        if np.isnan(self._loss).any():
            self._loss = 1 - np.eye(len(self.labels))

    def worst_class(self) -> int:
        """Returns the row whose mistakes have cost the most."""
        return int(((self.since - self.expected) * self._loss).sum(axis=1).argmax())

    def is_to_blame(self, row: int) -> bool:
        """Returns whether a class has much of the loss, and is got wrong more than chance explains."""
        losses = ((self.since - self.expected) * self._loss).sum(axis=1)
        cases = self.since[row].sum()
        if not cases or losses[row] < _MUCH * losses.clip(0).sum():
            return False
        # Half a case each way keeps a class that was always right, or never seen, from being certain.
        usual = (self.before[row, row] + 0.5) / (self.before[row].sum() + 1)
        now = self.since[row, row] / cases
        surprise = cases * sum(p * np.log(p / q) for p, q in ((now, usual), (1 - now, 1 - usual)) if p)
        return bool(now < usual and surprise >= _UNLIKELY and cases >= _FEWEST_PAIRS / 2)

    def shows_loss(self) -> bool:
        """Returns whether the later period is clearly worse, going by its own pairs alone."""
        return bool((self.since * self._loss).sum() > _CLEAR * self._spread() * np.sqrt(self.since.sum()))

    def clearest_start(self, since: Cells, latest: int) -> int:
        """Returns the time, no later than `latest`, from which these pairs show a loss most clearly."""
        times, bucket = np.unique(since.at, return_inverse=True)
        loss = self._loss[self._places(since)]
        n, total, squares = (np.bincount(bucket, since.n * loss**k)[::-1].cumsum()[::-1] for k in range(3))
        allowed = (times <= latest) & (n >= _FEWEST_PAIRS)
        evidence = np.where(allowed, total / np.sqrt(squares.clip(TINY)), -np.inf)
        return min(int(times[evidence.argmax()]), latest)

    def most_changed_class(self) -> int:
        """Returns the row whose share has moved the most, and of two, the rarer."""
        before, since = (np.sqrt(m.sum(axis=1) / m.sum()) for m in (self.before, self.since))
        return int(np.abs(since - before).argmax())

    def lost_to_mix(self) -> float | None:
        lost = mcc_of_square(self.before) - mcc_of_square(self.expected)
        return None if np.isnan(lost) else lost

    def latest_worsening(self, since: Cells) -> int | None:
        """Returns when the loss last stepped up, clearly and by a quarter of itself, among these pairs."""
        times, bucket = np.unique(since.at, return_inverse=True)
        loss, n = np.bincount(bucket, since.n * self._loss[self._places(since)]), np.bincount(bucket, since.n)
        first = 0
        while first < len(times) - 1:
            loss_before, n_before = loss[first:].cumsum()[:-1], n[first:].cumsum()[:-1]
            n_after = n[first:].sum() - n_before
            after = (loss[first:].sum() - loss_before) / n_after
            rise = after - loss_before / n_before
            evidence = rise / np.sqrt(1 / n_before + 1 / n_after)
            split = int(evidence.argmax())
            if evidence[split] <= _CLEAR * self._spread() or rise[split] < after[split] / 4:
                break
            first += split + 1
        return int(times[first]) if first else None

    def losses_by_segment(self, model: int, usual: Cells, since: Cells) -> SegmentLosses:
        """Returns each segment's loss against its own `usual` pairs. Those hold the whole model's too."""
        size = int(max(model, usual.series.max(initial=0), since.series.max(initial=0))) + 1
        (usual_loss, usual_n), (loss, n) = (self._by_series(cells, size) for cells in (usual, since))
        # The whole is measured from the same period as its parts, or they would not add up to it.
        model_rate = usual_loss[model] / max(usual_n[model], 1)
        total = float((self.since * self._loss).sum() - self.since.sum() * model_rate)
        # A segment with little past of its own is taken to have been like its model.
        rate = (usual_loss + _PRIOR_PAIRS * model_rate) / (usual_n + _PRIOR_PAIRS)
        return SegmentLosses(loss - n * rate, n, total, float(self.since.sum()), self._spread())

    def _spread(self) -> float:
        """Returns the root mean square of one pair's loss."""
        return float(np.sqrt((self.since * self._loss**2).sum() / self.since.sum()))

    def _square(self, cells: Cells) -> Floats:
        square = np.zeros((len(self.labels),) * 2)
        np.add.at(square, self._places(cells), cells.n)
        return square

    def _places(self, cells: Cells) -> tuple[Ints, Ints]:
        return np.searchsorted(self.labels, cells.actual), np.searchsorted(self.labels, cells.predicted)

    def _by_series(self, cells: Cells, size: int) -> tuple[Floats, Floats]:
        cells = cells[np.isin(cells.actual, self.labels) & np.isin(cells.predicted, self.labels)]
        losses = cells.n * self._loss[self._places(cells)]
        return sums(cells.series, losses, size), sums(cells.series, cells.n, size)


class Switch(NamedTuple):
    """Scores in this range have begun to give this class."""

    low: float
    high: float
    label: int
    at: int


def threshold_change(predictions: Predictions) -> Switch | None:
    scored = predictions[predictions.band > 0]
    labels = np.unique(scored.predicted).tolist()
    for label in labels if len(labels) == 2 else ():
        firsts = {band: _first_given(scored[scored.band == band], label) for band in np.unique(scored.band)}
        if bands := [band for band, at in firsts.items() if at]:
            edges = EDGES[np.searchsorted(BAND_OF_BIN, [bands[0], bands[-1] + 1])]
            low, high = (float(f"{edge:.2g}") for edge in edges)
            return Switch(low, high, label, min(firsts[band] for band in bands))
    return None


def _first_given(band: Predictions, label: int) -> int:
    """Returns when a band began to give a class that it had not given before, or 0."""
    given = band[band.predicted == label]
    if not len(given):
        return 0
    first = int(given.at.min())
    earlier = band.n[band.at < first].sum()
    return first if earlier * given.n.sum() / (band.n.sum() - earlier) >= _SURE <= given.n.sum() else 0

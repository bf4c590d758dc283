"""Where a loss of MCC comes from: which class, which segment, the class mix, a release or a threshold."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from monitor.core.columns import Floats, Ints
from monitor.core.counts import Cells, Predictions
from monitor.stats.mcc import sums
from monitor.stats.scores import BAND_OF_BIN, EDGES

_MOST = 0.6
_SURE = 15  # predictions that would have been expected of a class, had nothing changed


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
        self._loss = _loss_by_cell(self.before)

    def worst_class(self) -> int:
        """The row whose mistakes have cost the most."""
        return int(((self.since - self.expected) * self._loss).sum(axis=1).argmax())

    def most_changed_class(self) -> int:
        """The row whose share has moved the most, and of two, the rarer."""
        before, since = (np.sqrt(m.sum(axis=1) / m.sum()) for m in (self.before, self.since))
        return int(np.abs(since - before).argmax())

    def lost_to_mix(self) -> float | None:
        lost = _mcc(self.before) - _mcc(self.expected)
        return None if np.isnan(lost) else lost

    def culprit(self, before: Cells, since: Cells) -> tuple[int, float] | None:
        """The segment that accounts for most of the loss, far beyond its share of the pairs, and how much."""
        total, n = float((self.since * self._loss).sum()), self.since.sum()
        if total <= 0 or not len(since):
            return None
        size = int(max(before.series.max(initial=0), since.series.max())) + 1
        (usual_loss, usual_n), (loss, own_n) = (self._by_series(cells, size) for cells in (before, since))
        # A segment with little past of its own is taken to have been like its model.
        share = (loss - own_n * usual_loss / (usual_n + 30)) / total
        part = (own_n / n).clip(max=1)
        noise = np.sqrt((self.since * self._loss**2).sum() * part * (1 - part)) / total
        surplus = np.where((share >= _MOST) & (part < 1) & (share - part >= 2.5 * noise), share - part, 0)
        worst = int(surplus.argmax())
        return (worst, min(float(share[worst]), 1)) if surplus[worst] > 0 else None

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


def _mcc(square: Floats) -> float:
    """Of a matrix that may hold fractions. NaN where it is undefined."""
    rows, columns, n = square.sum(axis=1), square.sum(axis=0), square.sum()
    if min(np.count_nonzero(rows), np.count_nonzero(columns)) < 2:
        return np.nan
    return float(
        (square.trace() * n - rows @ columns) / np.sqrt((rows @ (n - rows)) * (columns @ (n - columns)))
    )


def _loss_by_cell(square: Floats) -> Floats:
    """How far a pair in each cell pulls this matrix's MCC down: the negative of its influence."""
    if np.isnan(mcc := _mcc(square)):
        return 1 - np.eye(len(square))
    p = square / square.sum()
    rows, columns = p.sum(axis=1), p.sum(axis=0)
    u, v = rows @ (1 - rows), columns @ (1 - columns)
    influence = (np.eye(len(p)) - columns[:, None] - rows) / np.sqrt(u * v)
    influence += mcc * (rows[:, None] / u + columns / v)
    loss: Floats = (p * influence).sum() - influence
    return loss


class Release(NamedTuple):
    version: int
    seen_at: int
    replaced: int | None


def release(versions: Sequence[int], before: Cells, since: Cells) -> Release | None:
    """A version that has a far larger share of the pairs than it had just before."""
    before, since = (cells[np.isin(cells.series, versions)] for cells in (before, since))
    if not len(since):
        return None
    was, now = (np.bincount(c.series, c.n, max(versions) + 1) / max(c.n.sum(), 1) for c in (before, since))
    new, old = int((now - was).argmax()), int((now - was).argmin())
    if was[new] >= now[new] / 3:
        return None
    both = Cells.concat([before, since])
    return Release(new, int(both.at[both.series == new].min()), old if was[old] > now[old] else None)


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
    """When a band began to give a class that it had not given before, or 0."""
    given = band[band.predicted == label]
    if not len(given):
        return 0
    first = int(given.at.min())
    earlier = band.n[band.at < first].sum()
    return first if earlier * given.n.sum() / (band.n.sum() - earlier) >= _SURE <= given.n.sum() else 0

"""The product's detector and its peers, behind one interface.

`watch(counts)` gives a function from a threshold and some runs to the step of each one's first page, or
NEVER. A higher threshold, within `limits`, pages less.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from river.drift import ADWIN

from benchmarks.detection.streams import DAY, STEP, mcc_of
from monitor.stats.drift import Change, Detector

NEVER = np.iinfo(np.int64).max
PRODUCT = ("mcc-monitor",)


class Product:
    """The threshold is minus the log of `false_pages`. All else is at its default."""

    limits, halvings = (-12.0, 4.0), 6

    def __init__(self, reference):
        detector = Detector(STEP)
        detector.observe(reference.cells(np.arange(len(reference.n))))
        self._learnt = detector.dump()

    def watch(self, counts):
        def first_pages(threshold, runs):
            detector = Detector(STEP)
            detector.load(self._learnt)
            detector.configure(runs, false_pages=np.exp(-threshold))
            pages = np.full(len(counts.n), NEVER)
            for day in range(0, counts.n.shape[1], 2 * DAY):
                quiet = runs[pages[runs] == NEVER]
                for finding in detector.observe(counts.between(day, day + 2 * DAY)[quiet].cells(quiet)):
                    if finding.change is not Change.RESOLVED:
                        step = finding.at // STEP - 1 - counts.start
                        pages[finding.series] = min(pages[finding.series], step)
            return pages[runs]

        return first_pages


class Sliding:
    """The MCC of sliding windows over the reference and what follows it, shared by the peers that use it."""

    def __init__(self, reference):
        self._reference = reference.margins()
        self.steps = self._reference.shape[-1]
        self.overall = mcc_of(self._reference.sum(axis=-1, keepdims=True))
        self._counts = None

    def mcc(self, counts, window):
        if counts is not self._counts:
            margins = np.concatenate([self._reference[:, :, : len(counts.n)], counts.margins()], axis=-1)
            self._counts, self._sums, self._windows = counts, margins.cumsum(axis=-1, dtype=float), {}
        if window not in self._windows:
            inside = self._sums.copy()
            inside[..., window:] -= self._sums[..., :-window]
            self._windows[window] = mcc_of(inside)
        return self._windows[window]


def _above(scores):
    record = np.fmax.accumulate(np.nan_to_num(scores, nan=-np.inf), axis=1)

    def first_pages(threshold, runs):
        steps = np.array([np.searchsorted(record[run], threshold, "right") for run in runs])
        return np.where(steps < scores.shape[1], steps, NEVER)

    return first_pages


class FixedThreshold:
    """Prometheus style: a window's MCC has been so far below the reference's for five minutes."""

    limits, halvings = (0.0, 2.0), 20

    def __init__(self, sliding, window):
        self._sliding, self._window = sliding, window

    def watch(self, counts):
        drop = self._sliding.overall[: len(counts.n)] - self._sliding.mcc(counts, self._window)
        recent = drop[:, self._sliding.steps - 4 :]
        return _above(sliding_window_view(recent, counts.n.shape[1], axis=1).min(axis=1))


class Chunks:
    """NannyML style: a chunk's MCC is so many standard deviations below the reference chunks' mean."""

    limits, halvings = (0.0, 128.0), 20

    def __init__(self, sliding, window, clock):
        self._sliding, self._window, self._clock = sliding, window, clock

    def watch(self, counts):
        mcc = self._sliding.mcc(counts, self._window)
        ends = (self._clock[: len(mcc)] + np.arange(mcc.shape[1]) + 1) % self._window == 0
        chunks = np.ma.masked_invalid(np.where(ends, mcc, np.nan))
        reference = chunks[:, self._window - 1 : self._sliding.steps]
        mean, spread = reference.mean(axis=1, keepdims=True), reference.std(axis=1, keepdims=True)
        return _above(((mean - chunks[:, self._sliding.steps :]) / spread).filled(np.nan))


class Adwin:
    """River's own, on each step's excess of errors, scaled to unit variance. Only a rise pages.

    The threshold is the log of minus the log of `delta`.
    """

    limits, halvings = (-2.0, 6.5), 6

    def __init__(self, reference, balanced):
        hits, actual, _ = reference.margins().sum(axis=-1, keepdims=True)
        if balanced:  # every class weighs the same, however rare
            self._weight, self._usual = 1 / np.maximum(actual, 1), 1 - hits / np.maximum(actual, 1)
        else:
            self._weight, self._usual = np.ones_like(actual), 1 - hits.sum(0, keepdims=True) / actual.sum(0)
        self._reference = self._excess(reference)

    def _excess(self, counts):
        """Returns, for each run, the steps that have pairs, and their values."""
        hits, actual, _ = counts.margins()
        runs = len(counts.n)
        excess = ((actual - hits - self._usual[:, :runs] * actual) * self._weight[:, :runs]).sum(axis=0)
        n = actual.sum(axis=0)
        return [
            (np.flatnonzero(n[run]), (excess[run] / np.sqrt(np.maximum(n[run], 1)))[n[run] > 0])
            for run in range(runs)
        ]

    def watch(self, counts):
        watched = self._excess(counts)

        def first_page(threshold, run):
            (_, reference), (steps, values) = self._reference[run], watched[run]
            adwin = ADWIN(delta=np.exp(-np.exp(threshold)), clock=4 if len(reference) > DAY else 1)
            for index, value in enumerate(
                (np.append(reference, values) / reference.std()).tolist(), -len(reference)
            ):
                adwin.update(value)
                if adwin.drift_detected and index >= 0 and adwin.estimation > 0:
                    return steps[index]
            return NEVER

        return lambda threshold, runs: np.array([first_page(threshold, run) for run in runs])


WINDOWS = {"5 min": 5, "15 min": 15, "1 h": 60, "4 h": 240, "1 day": DAY}


def lineup(reference, clock):
    """Returns every detector, by peer and setting, having learnt from the reference."""
    sliding = Sliding(reference)
    detectors = {PRODUCT: Product(reference)}
    for name, window in WINDOWS.items():
        detectors["Fixed threshold", name] = FixedThreshold(sliding, window)
        detectors["Chunks", name] = Chunks(sliding, window, clock)
    for name, balanced in {"errors": False, "balanced errors": True}.items():
        detectors["ADWIN", name] = Adwin(reference, balanced)
    return detectors

"""The delay of each detector, with its threshold set to one false page a year."""

import numpy as np

from benchmarks.detection.detectors import NEVER, lineup
from benchmarks.detection.streams import CHANGES, WEEK, Runs, true_drop

RUNS_A_YEAR = 13  # of four weeks each
CHANGED_RUNS = 10
LEAST_DROP = 0.045  # a change that lowers MCC by less is not one to page for


def delays(kind, years, seed):
    """Returns, by detector and change, the mean pairs up to the page and the share of runs with none."""
    runs = Runs(kind, RUNS_A_YEAR * years, 5 * WEEK, seed)
    detectors = lineup(runs.draw(0, WEEK), runs.clock)
    healthy = runs.draw(WEEK, 5 * WEEK)
    thresholds = {name: _calibrate(detector, healthy, years) for name, detector in detectors.items()}
    results = {}
    chosen = np.arange(CHANGED_RUNS)
    for change_name, change in CHANGES.items():
        if true_drop(kind, change) < LEAST_DROP:
            continue
        counts = runs.draw(WEEK, 2 * WEEK, change, CHANGED_RUNS)
        pairs = counts.n.sum(axis=(2, 3)).cumsum(axis=1)
        for name, detector in detectors.items():
            pages = detector.watch(counts)(thresholds[name], chosen)
            results[name, change_name] = (
                pairs[chosen, np.minimum(pages, WEEK - 1)].mean(),
                (pages == NEVER).mean(),
            )
    return results


def _calibrate(detector, healthy, allowed):
    """Returns the lowest threshold at which no more than `allowed` healthy runs page, by bisection."""
    first_pages = detector.watch(healthy)
    low, high = detector.limits
    undecided = np.arange(len(healthy.n))
    for _ in range(detector.halvings):
        middle = (low + high) / 2
        paged = first_pages(middle, undecided) != NEVER
        if paged.sum() > allowed:
            low, undecided = middle, undecided[paged]
        else:
            high, undecided, allowed = middle, undecided[~paged], allowed - paged.sum()
    return high

"""False findings of the product at its defaults, from a model's first pair on."""

import numpy as np

from benchmarks.detection.streams import STEP, WEEK, Counts, Runs
from monitor.stats.drift import Change, Detector

SEGMENTS = (0.6, 0.3, 0.1)  # shares of the traffic
WEEKS = 13  # a model's life, so a year holds four first weeks


def false_findings(kind, years, seed):
    """Returns the findings a model-year of the whole model, and of its segments, which share a budget."""
    models = 4 * years
    runs = Runs(kind, models, WEEKS * WEEK, seed)
    detector = Detector(STEP)
    series = np.arange(models * (1 + len(SEGMENTS)))
    detector.configure(series[models:], false_pages=1 / len(SEGMENTS))
    began = []
    for start in range(0, WEEKS * WEEK, WEEK):
        segments = [runs.draw(start, start + WEEK, share=share).n for share in SEGMENTS]
        findings = detector.observe(Counts(np.concatenate([sum(segments), *segments]), start).cells(series))
        began += [finding for finding in findings if finding.change is Change.BEGAN]
    whole = sum(finding.series < models for finding in began)
    return whole / years, (len(began) - whole) / years

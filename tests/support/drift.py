"""Simulated steps for the drift detector."""

import numpy as np

from monitor.core.counts import Cells
from monitor.stats.drift import Detector

START = 1_767_225_600


def model(mcc, mix=(0.5, 0.5)):
    """Returns the shares of a confusion matrix with exactly this MCC."""
    mix = np.asarray(mix)
    return mcc * np.diag(mix) + (1 - mcc) * np.outer(mix, mix)


def stuck(mix=(0.5, 0.5), on=0):
    """Returns the shares of a model that predicts only one class."""
    return np.outer(mix, np.eye(len(mix))[on])


def draw(*phases, volume=100, seed=0):
    """Draws matrices, one a step, from phases of (steps, shares)."""
    random = np.random.default_rng(seed)
    return np.concatenate(
        [random.poisson(volume * shares, (steps, *shares.shape)) for steps, shares in phases]
    )


def cells(matrices, *, step=60, series=0, labels=None):
    at, actual, predicted = np.nonzero(matrices)
    labels = np.arange(1, matrices.shape[1] + 1) if labels is None else np.asarray(labels)
    n = matrices[at, actual, predicted]
    return Cells(START + at * step, np.full_like(at, series), labels[actual], labels[predicted], n)


def watch(matrices, *, step=60):
    return Detector(step).observe(cells(matrices, step=step))


def story(findings):
    return [f"{finding.rule} {finding.change}" for finding in findings]


def steps_to(time, *, step=60):
    return (time - START) // step

import numpy as np
import pytest
from sklearn.isotonic import IsotonicRegression

from monitor.stats.estimate import Unlabelled, calibrate, estimate_from_bands, estimate_from_bins
from monitor.stats.score_metrics import Histograms
from monitor.stats.scores import band, quantise
from tests.support.scores import estimated, simulated, true_mcc

either_level = pytest.mark.parametrize("by", ["bins", "bands"])


def calibrated(scores, positive):
    return calibrate(Histograms.from_scores(scores, positive))


def test_calibration_is_isotonic_regression():
    scores, positive = simulated(5000, 0.3)
    bins, _ = quantise(scores)
    expected = IsotonicRegression().fit_transform(bins.astype(float), positive)
    assert calibrated(scores, positive).chance[bins] == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize(("scores", "positive"), [([], []), ([0.1, 0.9], [1, 1]), ([0.1, 4], [0, 1])])
def test_nothing_is_learnt_without_probabilities_of_both_classes(scores, positive):
    assert calibrated(np.float32(scores), np.array(positive, bool)) is None


@either_level
@pytest.mark.parametrize(("prevalence", "threshold"), [(0.4, 0.5), (0.4, 0.14), (0.002, 0.014)])
def test_finds_the_mcc_of_miscalibrated_scores_at_any_threshold(by, prevalence, threshold):
    scores, positive = simulated(1_000_000, prevalence)
    scores **= 2
    calibration = calibrated(scores[::2], positive[::2])
    scores, positive, group = scores[1::2], positive[1::2], np.zeros(500_000, int)
    found = estimated(by, calibration, scores, scores >= threshold, group)
    assert found.tp + found.fp == pytest.approx(np.sum(scores >= threshold))
    assert found.tp + found.fn + found.fp + found.tn == pytest.approx(len(scores))
    assert found.low < true_mcc(positive, scores >= threshold, group) < found.high
    assert found.high - found.low < (0.01 if prevalence > 0.1 else 0.1)


@either_level
def test_sees_a_shift_towards_harder_cases(by):
    scores, positive = simulated(400_000, 0.4)
    calibration = calibrated(scores[::2], positive[::2])
    scores, positive = scores[1::2], positive[1::2]
    group = (abs(scores - 0.5) < 0.4).astype(int)
    found = estimated(by, calibration, scores, scores >= 0.5, group)
    assert found.mcc == pytest.approx(true_mcc(positive, scores >= 0.5, group), abs=0.015)
    assert found.mcc[1] < found.mcc[0] - 0.3


@either_level
def test_the_noise_and_the_limits_are_those_of_repeated_samples(by):
    scores, positive = simulated(1_000_000, 0.3, seed=1)
    group = np.arange(len(scores)) // 1000
    found = estimated(by, calibrated(*simulated(100_000, 0.3)), scores, scores >= 0.5, group)
    actual = true_mcc(positive, scores >= 0.5, group)
    assert found.noise.mean() == pytest.approx(found.mcc.std(), rel=0.1)
    assert np.mean((found.low <= actual) & (actual <= found.high)) == pytest.approx(0.95, abs=0.02)


@pytest.mark.parametrize(
    ("estimate", "level"), [(estimate_from_bands, band), (estimate_from_bins, lambda s: quantise(s)[0])]
)
def test_no_estimate_for_one_predicted_class_or_without_scores(estimate, level):
    levels = level(np.float32([0.1, 0.3, 0.9, 7, -7]))
    flagged, n = np.array([0, 0, 1, 1, 0], bool), np.array([5, 5, 0, 5, 5])
    found = estimate(
        calibrated(*simulated(1000, 0.5)), Unlabelled(3, np.array([0, 0, 0, 1, 1]), levels, flagged, n)
    )
    assert np.isnan([found.mcc, found.low, found.high]).all()
    assert found.fn + found.tn == pytest.approx([10, 0, 0])

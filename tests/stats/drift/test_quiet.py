"""Healthy models, on traffic that fools simpler rules."""

import numpy as np
import pytest

from monitor.stats.drift import Detector
from tests.support.drift import cells, draw, model, steps_to, watch

DAY = 1_440
SEEDS = range(6)


@pytest.mark.parametrize("volume", [0.1, 2, 100, 10**5])
@pytest.mark.parametrize("mix", [(0.5, 0.5), (0.995, 0.005), (0.5, 0.3, 0.2)])
@pytest.mark.parametrize("mcc", [0.3, 0.98])
def test_steady_traffic(volume, mix, mcc):
    assert watch(draw((10 * DAY, model(mcc, mix)), volume=volume)) == []


@pytest.mark.parametrize("volume", [200, 10**5])
def test_one_file_a_day(volume):
    assert Detector(60).observe(cells(draw((365, model(0.6, (0.9, 0.1))), volume=volume), step=86_400)) == []


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize(("volume", "streak"), [(1, 50), (10, 20), (100, 3)])
def test_classes_in_streaks(seed, volume, streak):
    lengths = np.random.default_rng(seed).geometric(1 / streak, 10 * DAY // streak)
    only = [model(0.7) * [[2], [0]], model(0.7) * [[0], [2]]]
    phases = [(length, only[index % 2]) for index, length in enumerate(lengths)]
    assert watch(draw(*phases, volume=volume, seed=seed)) == []


@pytest.mark.parametrize("seed", SEEDS)
def test_positives_by_day_and_all_negatives_at_night(seed):
    healthy = model(0.7, (0.95, 0.05))
    day = [(DAY - 1, healthy * [[0], [1]]), (1, healthy * [[DAY], [0]])]
    assert watch(draw(*day * 20, volume=10, seed=seed)) == []


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("volume", [1, 20])
def test_a_near_perfect_model_whose_pairs_come_in_bursts(seed, volume):
    assert watch(5 * draw((7 * DAY, model(0.98)), volume=volume, seed=seed)) == []


def test_the_first_burst_of_errors_that_a_model_ever_makes():
    assert watch(5 * np.concatenate([draw((3 * DAY, model(1)), volume=1), [[[0, 1], [0, 0]]]])) == []


@pytest.mark.parametrize("mcc", [1, 0.98])
def test_but_a_steady_near_perfect_model_that_slips_is_reported(mcc):
    (began,) = watch(draw((8 * DAY, model(mcc)), (DAY, model(mcc - 0.1))))
    assert began.rule == "drop"
    assert steps_to(began.at) < 8 * DAY + 60


@pytest.mark.parametrize("seed", SEEDS)
def test_a_near_perfect_model_whose_errors_vary_by_a_factor(seed):
    factors = np.random.default_rng(seed).lognormal(0, 0.6, 24 * 15)
    assert watch(draw(*[(120, model(1 - 0.02 * factor)) for factor in factors], volume=1_000)) == []

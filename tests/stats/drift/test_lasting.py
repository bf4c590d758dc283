"""Weeks and months of traffic: what a baseline may learn from them, and when a lasting drop is over."""

import numpy as np
import pytest

from monitor.stats.drift import Detector, Stage
from tests.support.drift import START, cells, draw, model, steps_to, story, stuck, watch

DAY = 1_440
WEEK = 7 * DAY
SEEDS = range(3)
BUSY = 800 / DAY


def observed(matrices):
    detector = Detector(60)
    return detector.observe(cells(matrices)), detector.status(0)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_fall_from_a_level_held_for_seven_weeks_pages_within_two_days(seed):
    usual = WEEK + seed * 9 * DAY
    phases = (usual, model(0.53)), (7 * WEEK, model(0.88)), (2 * DAY, model(0.55))
    (began,), status = observed(draw(*phases, volume=BUSY, seed=seed))
    assert story([began]) == ["drop began"]
    assert abs(steps_to(began.onset) - usual - 7 * WEEK) < DAY / 4
    assert 0.75 < began.baseline_mcc < 0.88
    assert steps_to(status.learnt_from) > usual


@pytest.mark.parametrize("a_day", [50, 800])
@pytest.mark.parametrize(("after", "days"), [(8, 7), (30, 7), (30, 25)])
def test_a_leaked_label_does_not_make_the_usual_level_page(a_day, after, days):
    phases = (after * DAY, model(0.53)), (days * DAY, model(0.99)), (4 * WEEK, model(0.53))
    findings, status = observed(draw(*phases, volume=a_day / DAY))
    assert findings == []
    assert status.mcc < 0.6


def test_an_easier_class_mix_does_not_raise_the_baseline():
    usual = model(0.53, (0.9, 0.1))
    findings, status = observed(
        draw((5 * WEEK, usual), (7 * WEEK, usual * [[0.5], [5]]), (WEEK, usual), volume=BUSY)
    )
    assert findings == []
    assert status.mcc == pytest.approx(0.53, abs=0.02)


def test_a_baseline_rises_at_its_own_class_mix():
    _, status = observed(draw((3 * WEEK, model(0.5, (0.8, 0.2))), (6 * WEEK, model(0.85)), volume=BUSY))
    assert status.classes[2][1] / status.pairs == pytest.approx(0.2, abs=0.01)
    assert 0.7 < status.mcc < 0.85


def test_a_pinned_baseline_never_rises():
    detector = Detector(60)
    detector.pin(0, cells(np.array([[[750, 250], [250, 750]]])))
    assert detector.observe(cells(draw((7 * WEEK, model(0.88)), (WEEK, model(0.5)), volume=BUSY))) == []
    assert detector.status(0).mcc == pytest.approx(0.5)


def test_relearning_never_brings_an_earlier_level_back():
    detector = Detector(60)
    pairs = cells(draw((WEEK, model(0.53)), (7 * WEEK, model(0.88)), (7 * WEEK, model(0.55)), volume=BUSY))
    accepted = START + 60 * (8 * WEEK + 2 * DAY)
    assert story(detector.observe(pairs.between(START, accepted))) == ["drop began"]
    detector.relearn(0)
    assert detector.observe(pairs.between(accepted, accepted + 10**8)) == []
    assert detector.status(0).mcc == pytest.approx(0.55, abs=0.02)


def test_restarts_do_not_change_a_rise():
    pairs = cells(draw((WEEK, model(0.53)), (6 * WEEK, model(0.88)), (DAY, model(0.55)), volume=BUSY))
    whole, stored, findings = Detector(60), {}, []
    (expected,) = whole.observe(pairs)
    for start in range(START, START + 60 * 8 * WEEK, 200_000):
        detector = Detector(60)
        detector.load(stored)
        findings += detector.observe(pairs.between(start, start + 200_000))
        stored |= detector.dump()
    assert [(found.at, found.onset, found.baseline_mcc) for found in findings] == [
        (expected.at, expected.onset, pytest.approx(expected.baseline_mcc))
    ]


@pytest.mark.parametrize("seed", range(6))
def test_a_slow_decay_at_fifty_pairs_a_day_pages_within_six_months_and_stays_open(seed):
    decay = [(DAY, model(0.7 - 0.04 * day / 30)) for day in range(365)]
    findings, status = observed(draw(*decay, volume=50 / DAY, seed=seed))
    assert steps_to(findings[0].at) < 180 * DAY
    assert story(findings)[0] == "drop began"
    assert "drop resolved" not in story(findings)
    assert status.mcc > 0.6


def test_however_unsteady_a_model_has_been_losing_half_its_mcc_for_days_pages():
    levels = np.random.default_rng(0).permutation(np.linspace(0.3, 1, 400))
    findings = watch(draw(*[(360, model(level)) for level in levels], (4 * DAY, model(0.2)), volume=BUSY))
    assert story(findings) == ["drop began"]
    assert steps_to(findings[0].at) > 400 * 360


def test_runs_of_one_class_that_did_harm_do_not_excuse_a_longer_one():
    creeping = [phase for steps in (10, 15, 25, 40) for phase in ((DAY, model(0.3)), (steps, stuck()))]
    findings, status = observed(draw((3 * WEEK, model(0.3)), *creeping, volume=2))
    assert status.stage == Stage.FROZEN
    assert "undefined began" in story(findings)


def test_a_daily_file_has_only_one_chance_a_day_to_be_wrong():
    files = np.array([[[85, 15], [15, 85]]] * 60 + [[[78, 22], [22, 78]]] * 4)
    assert story(Detector(60).observe(cells(files, step=86_400))) == ["drop began"]


def test_a_shift_of_the_predictions_confirms_a_small_loss_but_is_none_itself():
    usual, worse = [[85, 15], [15, 85]], [[81, 19], [19, 81]]
    moved, harmless = [[96, 4], [37, 63]], [[96, 4], [29, 71]]

    def days_to_a_page(later):
        findings = Detector(60).observe(cells(np.array([usual] * 60 + [later] * 60), step=86_400))
        return steps_to(findings[0].at, step=86_400) - 60 if findings else None

    assert days_to_a_page(moved) < days_to_a_page(worse)  # The MCCs are 0.625 and 0.62.
    assert days_to_a_page(harmless) is None


# The model has never known the third class, which is usually rare.
BLIND_SPOT = np.array([[0.47, 0.02, 0], [0.02, 0.47, 0], [0.01, 0.01, 0]])
BROKEN = np.array([[0.32, 0.17, 0], [0.17, 0.32, 0], [0.01, 0.01, 0]])


def test_a_class_mix_that_costs_half_the_mcc_for_a_day_becomes_a_drop():
    findings = watch(
        draw((WEEK, BLIND_SPOT), (2 * DAY, BLIND_SPOT * [[1], [1], [100]]), (DAY, BLIND_SPOT), volume=10)
    )
    assert story(findings)[0] == "class_mix began"
    assert story(findings)[-3:] == ["class_mix resolved", "drop began", "drop resolved"]
    assert DAY <= steps_to(findings[-2].at) - WEEK < DAY + 60
    assert abs(steps_to(findings[-2].onset) - WEEK) < 10


def test_a_drop_does_not_recover_when_only_a_class_that_is_always_wrong_is_left():
    findings = watch(
        draw((WEEK, BLIND_SPOT), (DAY, BROKEN), (2 * DAY, BLIND_SPOT * [[0], [0], [50]]), volume=10)
    )
    assert story(findings)[0] == "drop began"
    assert "drop resolved" not in story(findings)


def test_once_the_model_is_mended_a_modest_loss_to_the_class_mix_is_a_class_mix_again():
    mix = [[1], [1], [8]]
    findings = watch(draw((WEEK, BLIND_SPOT), (DAY, BROKEN * mix), (3 * DAY, BLIND_SPOT * mix), volume=10))
    assert story(findings)[-3:] == ["drop began", "drop resolved", "class_mix began"]
    assert steps_to(findings[-1].at) > WEEK + DAY


def test_what_a_recovery_has_left_pages_only_after_as_long_again():
    phases = (2 * WEEK, model(0.8)), (WEEK, model(0.3)), (2 * WEEK, model(0.74))
    findings = watch(draw(*phases, volume=10))
    assert story(findings) == ["drop began", "drop resolved", "drop began"]
    assert steps_to(findings[2].at) > 4 * WEEK


@pytest.mark.parametrize("seed", range(20))
def test_a_drop_that_stays_as_it_is_does_not_page_again(seed):
    findings = watch(draw((WEEK, BLIND_SPOT), (DAY, BROKEN), volume=10, seed=seed))
    assert story(findings) == ["drop began"]

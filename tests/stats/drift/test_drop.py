import numpy as np
import pytest
from sklearn.metrics import matthews_corrcoef

from monitor.core.counts import Cells
from monitor.stats.drift import Detector
from tests.support.drift import START, cells, draw, model, steps_to, story, stuck, watch

DAY = 1_440
SEEDS = range(5)
MIXES = [(0.5, 0.5), (0.95, 0.05), (0.5, 0.3, 0.2), np.full(20, 0.05)]


def reference_mcc(shares):
    actual, predicted = np.indices(shares.shape).reshape(2, -1)
    return matthews_corrcoef(actual, predicted, sample_weight=shares.ravel())


@pytest.mark.parametrize("mix", MIXES)
def test_a_drop_pages_once_tells_its_onset_and_resolves(mix):
    healthy = model(0.7, mix)
    findings = watch(draw((3 * DAY, healthy), (300, model(0.5, mix)), (400, healthy)))
    assert story(findings) == ["drop began", "drop resolved"]
    began, resolved = findings
    assert 0 < steps_to(began.at) - 3 * DAY < 80
    assert abs(steps_to(began.onset) - 3 * DAY) < 20
    assert began.baseline_mcc == pytest.approx(0.7, abs=0.01)
    assert steps_to(resolved.at) > 3 * DAY + 300


@pytest.mark.parametrize("mix", MIXES)
def test_a_busy_step_is_reported_with_its_exact_mcc(mix):
    classes = len(mix)
    worse = model(0.7, mix) + np.random.default_rng(0).uniform(1, 3, (classes, classes)) / classes**2
    matrices = draw((100, model(0.7, mix)), (1, worse), volume=10**7)
    (began,) = watch(matrices)
    assert began.mcc == pytest.approx(reference_mcc(matrices[-1]), abs=1e-4)
    assert began.baseline_mcc == pytest.approx(reference_mcc(matrices[:-1].sum(axis=0)), abs=1e-4)


def test_mcc_lost_to_the_class_mix_is_not_blamed_on_the_model():
    healthy = model(0.7, (0.8, 0.2))
    rarer = healthy * [[1], [0.1]]
    findings = watch(draw((3 * DAY, healthy), (100, rarer), (100, rarer * [[1, 1], [3, 0.2]]), volume=5_000))
    assert story(findings)[:3] == ["class_mix began", "class_mix resolved", "drop began"]
    assert abs(findings[0].model_drop) < 0.05 < findings[0].drop
    assert findings[1].at == findings[2].at > START + 60 * (3 * DAY + 100)


@pytest.mark.parametrize("seed", SEEDS)
def test_an_open_small_drop_hides_neither_a_large_one_nor_a_collapse(seed):
    phases = (3 * DAY, model(0.7)), (600, model(0.6)), (60, model(0.3)), (5, stuck())
    findings = watch(draw(*phases, seed=seed))
    assert story(findings)[:2] == ["drop began", "drop worsened"]
    assert 0 < steps_to(findings[1].at) - 3 * DAY - 600 <= 60
    assert "undefined began" in story(findings)
    assert "drop resolved" not in story(findings)


def test_a_drop_below_the_least_that_matters_is_left_alone():
    matrices = draw((3 * DAY, model(0.7)), (DAY, model(0.6)), volume=10_000)
    detector = Detector(60)
    detector.configure(1, min_drop=0.15)
    findings = detector.observe(Cells.concat(cells(matrices, series=series) for series in (0, 1)))
    assert [finding.series for finding in findings] == [0]


def test_a_smaller_budget_pages_later():
    matrices = draw((3 * DAY, model(0.7)), (DAY, model(0.6)), volume=10)
    detector = Detector(60)
    detector.configure([0, 1], false_pages=[1, 1e-4])
    usual, strict = detector.observe(Cells.concat(cells(matrices, series=series) for series in (0, 1)))
    assert (usual.series, strict.series) == (0, 1)
    assert usual.at < strict.at


@pytest.mark.parametrize("seed", SEEDS)
def test_after_a_minute_of_one_second_steps_a_large_drop_pages_within_seconds(seed):
    phases = (50, model(0.7, (0.7, 0.3))), (20, model(0.3, (0.7, 0.3))), (30, model(0.7, (0.7, 0.3)))
    findings = watch(draw(*phases, volume=300, seed=seed), step=1)
    assert story(findings) == ["drop began", "drop resolved"]
    assert steps_to(findings[0].at, step=1) <= 55
    assert steps_to(findings[1].at, step=1) <= 85


def test_a_plain_recovery_ends_a_long_incident_within_the_hour():
    _, resolved = watch(draw((3 * DAY, model(0.7)), (2 * DAY, model(0.4)), (DAY, model(0.7))))
    assert 0 < steps_to(resolved.at) - 5 * DAY < 60


def test_after_an_incident_a_daily_swing_is_as_normal_as_before():
    day = [(60, model(0.7 + 0.06 * np.sin(hour / 24 * 2 * np.pi))) for hour in range(24)]
    findings = watch(draw(*day * 8, *day[:9], (60, model(0.1)), *day[10:], *day * 3, volume=1_000))
    assert story(findings) == ["drop began", "drop resolved"]


def test_hourly_steps():
    findings = watch(draw((200, model(0.7)), (30, model(0.55)), (30, model(0.7)), volume=2_000), step=3_600)
    assert story(findings) == ["drop began", "drop resolved"]


def test_daily_files_show_a_drop_and_its_end():
    pairs = cells(draw((20, model(0.7)), (5, model(0.5)), (3, model(0.7)), volume=5_000), step=86_400)
    findings = Detector(60).observe(pairs)
    assert story(findings) == ["drop began", "drop resolved"]
    assert [steps_to(finding.at, step=86_400) for finding in findings] == [20, 26]


def test_a_frozen_baseline_does_not_absorb_a_slow_decay():
    decay = [(DAY, model(0.7 - 0.004 * day)) for day in range(20)]
    *_, last = watch(draw((8 * DAY, model(0.7)), *decay))
    assert story([last]) == ["drop began"]
    assert last.baseline_mcc == pytest.approx(0.7, abs=0.003)


def test_a_new_class_that_the_model_never_predicts_is_a_drop():
    healthy = np.pad(model(0.7), (0, 1))
    surprised = healthy.copy()
    surprised[2, :2] = 0.2
    assert story(watch(draw((DAY, healthy), (30, surprised))))[0] == "drop began"


def test_a_thousand_classes():
    random = np.random.default_rng(0)
    at = np.repeat(np.arange(420), 500)
    actual, guess = random.integers(1_000, size=(2, len(at)))
    predicted = np.where(random.random(len(at)) < np.where(at < 400, 0.7, 0.4), actual, guess)
    detector = Detector(60)
    (began,) = detector.observe(Cells(START + 60 * at, 0 * at, actual, predicted, 0 * at + 1).summed())
    assert 400 < steps_to(began.at) < 405
    assert len(detector.dump()[0]) < 300_000

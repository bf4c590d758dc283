import numpy as np
import pytest

from monitor.stats.drift import Detector
from tests.support.drift import START, cells, draw, model, steps_to, story, stuck, watch


def undefined(findings):
    return [finding for finding in findings if finding.rule == "undefined"]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("history", [8, 15, 30, 300])
@pytest.mark.parametrize("mix", [(0.5, 0.5), (0.9, 0.1), (0.5, 0.3, 0.2)])
def test_a_collapse_is_reported_within_three_seconds_however_short_the_history(mix, history, seed):
    healthy = model(0.7, mix)
    phases = (history, healthy), (1, (healthy + stuck(mix)) / 2), (20, stuck(mix)), (100, healthy)
    findings = watch(draw(*phases, volume=300, seed=seed), step=1)
    began, resolved = undefined(findings)
    assert (began.reason, began.label, began.always) == ("one_predicted_class", 1, False)
    assert steps_to(began.onset, step=1) == history + 1
    assert steps_to(began.at, step=1) <= history + 3
    assert steps_to(resolved.at, step=1) == history + 22
    assert story(findings).count("drop began") == story(findings).count("drop resolved")
    assert steps_to(findings[-1].at, step=1) <= history + 40


def test_one_collapse_does_not_excuse_the_next():
    phases = [(100, model(0.7)), (50, stuck()), (100, model(0.7)), (3, stuck(on=1))]
    findings = undefined(watch(draw(*phases)))
    assert story(findings) == ["undefined began", "undefined resolved", "undefined began"]
    assert findings[-1].label == 2


def test_a_collapse_is_seen_one_pair_at_a_time():
    began, *_ = undefined(watch(draw((20_000, model(0.7)), (2_000, stuck()), volume=0.2)))
    assert began.pairs < 60


def test_outcomes_of_one_class_and_then_predictions_too():
    negatives = model(0.7) * [[1], [0]]
    findings = undefined(watch(draw((200, model(0.7)), (20, negatives), (20, negatives * [1, 0]))))
    assert story(findings) == ["undefined began", "undefined worsened"]
    assert [finding.reason for finding in findings] == ["one_actual_class", "one_class"]


@pytest.mark.parametrize(
    ("shares", "reason", "pairs"),
    [
        (stuck(), "one_predicted_class", 60),
        (model(0.7) * [[0], [2]], "one_actual_class", 1_000),
        (np.diag([1.0, 0]), "one_class", 10_000),
    ],
)
def test_a_series_that_never_varied_is_told_from_a_collapse(shares, reason, pairs):
    (began,) = watch(draw((2_000, shares), volume=10))
    assert (began.reason, began.always, began.baseline_mcc) == (reason, True, None)
    assert began.pairs == pytest.approx(pairs, rel=0.3)


def test_a_model_that_is_fixed_after_a_stuck_start_learns_its_healthy_level():
    detector = Detector(60)
    findings = detector.observe(cells(draw((500, stuck()), (500, model(0.7)))))
    assert story(findings) == ["undefined began", "undefined resolved"]
    assert detector.status(0).mcc == pytest.approx(0.7, abs=0.02)


def test_labels_that_the_two_sides_spell_differently():
    matrices = np.zeros((60, 4, 4), int)
    matrices[:50, [0, 1], [2, 3]] = matrices[50:, [0, 1], [0, 1]] = 1
    began, resolved = watch(matrices)
    assert (began.reason, began.pairs, steps_to(began.at)) == ("label_mismatch", 30, 15)
    assert began.baseline_mcc is None
    assert steps_to(resolved.at) == 51


HEALTHY = cells(np.array([[[4_250, 750], [750, 4_250]]]))
NEW_BASELINES = {
    "relearn": lambda detector, **keep: detector.relearn(0, **keep),
    "pin": lambda detector, **keep: detector.pin(0, HEALTHY, **keep),
    "both": lambda detector, **keep: (detector.relearn(0, **keep), detector.pin(0, HEALTHY, **keep)),
}


def after_a_new_baseline(how, matrices, step, **keep):
    """Returns the findings after a new baseline and a restart at this step, and the detector."""
    detector, restarted, pairs = Detector(60), Detector(60), cells(matrices)
    detector.observe(pairs.between(START, START + 60 * step))
    NEW_BASELINES[how](detector, **keep)
    restarted.load(detector.dump())
    return restarted.observe(pairs.between(START + 60 * step, START + 10**7)), restarted


@pytest.mark.parametrize("how", NEW_BASELINES)
@pytest.mark.parametrize("collapsed", [stuck(on=1), model(0.7) * [[0], [2]]], ids=["predictions", "outcomes"])
def test_a_collapse_can_stay_open_through_a_new_baseline(how, collapsed):
    matrices = draw((200, model(0.7)), (300, collapsed), (200, model(0.7)), (5, collapsed))
    findings, detector = after_a_new_baseline(how, matrices, 250, keep_undefined=True)
    resolved, *later = findings
    assert (story([resolved]), steps_to(resolved.at)) == (["undefined resolved"], 501)
    assert all(steps_to(finding.at) > 700 for finding in later)
    (again,) = undefined(later)
    assert (again.change, again.always, steps_to(again.onset)) == ("began", False, 700)
    assert detector.status(0).mcc == pytest.approx(0.7, abs=0.02)


@pytest.mark.parametrize("how", NEW_BASELINES)
def test_a_label_mismatch_can_stay_open_through_a_new_baseline(how):
    matrices = np.zeros((60, 4, 4), int)
    matrices[:50, [0, 1], [2, 3]] = matrices[50:, [0, 1], [0, 1]] = 1
    (resolved,), _ = after_a_new_baseline(how, matrices, 20, keep_undefined=True)
    assert (resolved.change, resolved.reason, steps_to(resolved.at)) == ("resolved", "label_mismatch", 51)


@pytest.mark.parametrize("how", NEW_BASELINES)
def test_a_collapse_that_is_not_kept_begins_again(how):
    findings, _ = after_a_new_baseline(how, draw((200, model(0.7)), (100, stuck())), 250)
    assert story(undefined(findings)) == ["undefined began"]


@pytest.mark.parametrize("how", NEW_BASELINES)
def test_keeping_changes_nothing_where_no_undefined_is_open(how):
    matrices = draw((200, model(0.7)), (100, model(0.3)))
    _, keeping = after_a_new_baseline(how, matrices, 250, keep_undefined=True)
    _, plain = after_a_new_baseline(how, matrices, 250)
    assert keeping.dump() == plain.dump()

from dataclasses import asdict
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from monitor.core.counts import Cells
from monitor.core.errors import MonitorError, UsageError
from monitor.stats.drift import Detector, Stage, read_status
from tests.support.drift import START, cells, draw, model, story, stuck

DAY = 1_440


def eventful(seed, steps=700):
    """Series of several widths and volumes, in which classes appear late and every rule fires."""
    three = (0.5, 0.3, 0.2)
    five = np.full(5, 0.2)
    lives = [
        ([model(0.7), model(0.45), model(0.1), stuck(), model(0.7), model(0.7)], 200),
        ([model(0.8), model(0.8), model(0.8) * [[1], [0.02]], model(0.8), model(0.2), model(0.8)], 5_000),
        ([np.pad(model(0.7), (0, 3)), np.pad(model(0.7, three), (0, 2)), *[model(0.3, five)] * 4], 40),
        ([stuck(three), *[model(0.9, three)] * 3, stuck(three), model(0.9, three)], 1),
    ]
    return Cells.concat(
        cells(
            draw(*[(steps // len(phases), shares) for shares in phases], volume=volume, seed=seed),
            series=7 * number,
            labels=[90, 3, 10**12, 41, 5],
        )
        for number, (phases, volume) in enumerate(lives)
    ).summed()


def observed_with_restarts(pairs, cuts):
    stored, findings = {}, []
    for first, last in pairwise([0, *sorted(cuts), 10**6]):
        detector = Detector(60)
        detector.load(stored)
        findings += detector.observe(pairs.between(START + 60 * first, START + 60 * last))
        stored |= detector.dump()
    return findings, {series: read_status(record) for series, record in stored.items()}


def assert_same(pairs, cuts):
    expected, statuses = observed_with_restarts(pairs, [])
    findings, restarted = observed_with_restarts(pairs, cuts)
    assert {"drop began", "drop resolved", "undefined began", "undefined resolved"} <= set(story(expected))
    assert [asdict(finding) for finding in findings] == [pytest.approx(asdict(one)) for one in expected]
    assert {series: status.classes for series, status in restarted.items()} == {
        series: status.classes for series, status in statuses.items()
    }


@settings(max_examples=8)
@given(st.integers(0, 1_000), st.lists(st.integers(0, 700), min_size=1, max_size=20))
def test_cuts_and_restarts_change_no_finding(seed, cuts):
    assert_same(eventful(seed), cuts)


def test_live_steps_give_the_findings_of_a_replay():
    assert_same(eventful(0, 360), range(360))


@pytest.mark.parametrize("seed", range(25))
def test_findings_make_sense_on_any_counts(seed):
    random = np.random.default_rng(seed)
    shape = (random.integers(1, 6),) * 2

    def phase():
        shares = random.random(shape) ** 8 * random.integers(2, size=shape)
        return random.integers(1, 60), (shares + np.eye(shape[0]) * random.integers(2)) * random.choice(
            [1, 1e3, 1e9]
        )

    detector, opened = Detector(1), set()
    for finding in detector.observe(cells(draw(*(phase() for _ in range(8)), volume=1), step=1)):
        assert (finding.rule in opened) == (finding.change != "began")
        assert finding.onset < finding.at
        assert -2 <= finding.drop <= 2
        opened = opened - {finding.rule} if finding.change == "resolved" else opened | {finding.rule}


def test_a_series_is_evaluated_the_same_among_thousands():
    matrices = draw((40, model(0.7)), (5, model(0.1)), volume=500)
    alone = Detector(60).observe(cells(matrices))
    crowd = Detector(60).observe(Cells.concat(cells(matrices, series=series) for series in range(2_000)))
    assert alone
    assert [(one.series, one.at) for one in crowd] == [
        (series, one.at) for one in alone for series in range(2_000)
    ]


def test_more_pairs_for_the_same_step_are_not_lost():
    detector, pairs = Detector(60), cells(np.array([[[4, 1], [2, 3]]]))
    detector.observe(pairs)
    detector.observe(pairs)
    assert detector.status(0).classes == {1: (8, 10, 12), 2: (6, 10, 8)}


def test_only_changed_series_are_dumped():
    detector = Detector(60)
    detector.observe(eventful(0, 12))
    assert set(detector.dump()) >= {0, 7, 14}
    assert detector.observe(Cells.empty()) == []
    assert detector.dump() == {}
    detector.relearn(7)
    assert set(detector.dump()) == {7}


@pytest.mark.parametrize(
    "damage", [lambda record: b"\x63" + record[1:], lambda record: record[:-1], lambda _: b""]
)
def test_a_record_that_cannot_be_read_is_refused(damage):
    detector = Detector(60)
    detector.relearn(0)
    with pytest.raises(MonitorError, match="damaged, or was written by another release"):
        detector.load({0: damage(detector.dump()[0])})


def test_status_says_what_each_stage_waits_for():
    detector, pairs = Detector(60), cells(np.tile([[7, 1], [1, 1]], (8 * DAY, 1, 1)))
    assert (detector.status(0).stage, detector.status(0).mcc) == (Stage.LEARNING, None)

    detector.observe(pairs.between(START, START + 180))
    status = detector.status(0)
    assert (status.needs_steps, status.needs_seconds, status.needs_minority_pairs) == (2, 27 * 60, 24)
    assert (status.pairs, status.mcc) == (30, pytest.approx(0.375))
    assert (status.learnt_from, status.learnt_to) == (START, START + 180)

    detector.observe(pairs.between(START + 180, START + 3_600))
    status = detector.status(0)
    assert (status.stage, status.needs_seconds) == (Stage.ARMED, 7 * 86_400 - 3_600)

    detector.observe(pairs.between(START + 3_600, START + 10**7))
    status = detector.status(0)
    assert (status.stage, status.needs_seconds) == (Stage.FROZEN, 0)
    assert 7 * 86_400 <= status.learnt_to - START < 7.5 * 86_400


def test_relearning_accepts_a_new_level():
    detector, pairs = Detector(60), cells(draw((100, model(0.7)), (400, model(0.3))))
    assert story(detector.observe(pairs.between(START, START + 60 * 200))) == ["drop began"]
    detector.relearn(0)
    assert detector.observe(pairs.between(START + 60 * 200, START + 60 * 500)) == []
    assert detector.status(0).mcc == pytest.approx(0.3, abs=0.02)


@pytest.mark.parametrize(("live", "expected"), [(0.8, []), (0.65, ["drop began"])])
def test_a_pinned_baseline_applies_from_the_first_step(live, expected):
    detector = Detector(60)
    detector.pin(3, cells(np.array([[[4_500, 500], [500, 4_500]]])))
    assert story(detector.observe(cells(draw((300, model(live))), series=3))) == expected
    status = detector.status(3)
    assert (status.stage, status.pinned, status.pairs) == (Stage.FROZEN, True, 10_000)
    assert status.mcc == pytest.approx(0.8)


@pytest.mark.parametrize("matrix", [[[5, 0], [5, 0]], [[0, 0], [0, 0]], np.eye(4, k=2, dtype=int)])
def test_a_baseline_without_an_mcc_is_refused(matrix):
    with pytest.raises(UsageError, match="needs an MCC"):
        Detector(60).pin(0, cells(np.array([matrix])))

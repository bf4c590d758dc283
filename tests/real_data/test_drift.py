"""Whole models, by label time, in one-minute steps, at the defaults."""

import json
from datetime import datetime

import numpy as np
import polars as pl
import pytest

from monitor.core.counts import Cells
from monitor.stats.drift import Detector
from tests.support.drift import story


def replay(folder, where=True):
    """The findings, and each pair's label time in order."""
    predictions, outcomes = (
        pl.read_ndjson(folder / f"{side}.jsonl.gz") for side in ("predictions", "outcomes")
    )
    pairs = predictions.filter(where).join(outcomes, on="id")
    at = np.maximum(
        *(pairs[name].str.to_datetime(time_zone="UTC").dt.epoch("s") for name in ("ts", "ts_right"))
    )
    labels = pl.concat([pairs["actual"], pairs["prediction"]]).rank("dense").cast(pl.Int64).to_numpy()
    at = np.asarray(at)
    cells = Cells(at, np.zeros_like(at), *labels.reshape(2, -1), np.ones_like(at))
    return Detector(60).observe(cells.summed(60)), np.sort(at)


def episode(folder):
    times = json.loads((folder / "expected.json").read_text())["episodes"][0]["by_outcome_time"]
    return [datetime.fromisoformat(times[end]).timestamp() for end in ("first", "last")]


def pairs_between(times, start, end):
    return np.searchsorted(times, end) - np.searchsorted(times, start)


@pytest.mark.parametrize("name", ["nba", "nfl"])
def test_forecasts_without_drift_raise_nothing(data, name):
    assert replay(data / name)[0] == []


def test_census_drops_once_and_recovers(data):
    (findings, times), (first, last) = replay(data / "census"), episode(data / "census")
    assert story(findings) == ["drop began", "drop resolved"]
    assert 0 < pairs_between(times, first, findings[0].at) <= 600
    assert first <= findings[0].onset < findings[0].at
    assert last < findings[1].at < last + 6 * 3_600


def test_three_class_drops_once_for_good(data):
    (findings, times), (first, _) = replay(data / "three-class"), episode(data / "three-class")
    assert story(findings) == ["drop began"]
    assert 0 < pairs_between(times, first, findings[0].at) <= 400


def test_california_housing_is_undefined_inside_its_long_episode(data):
    findings, _ = replay(data / "california-housing")
    first, last = episode(data / "california-housing")
    (began,) = [one for one in findings if story([one]) == ["undefined began"] and first < one.at < last]
    assert (began.reason, began.always) == ("one_predicted_class", False)


def test_children_in_the_census_have_always_been_one_class(data):
    (began,), _ = replay(data / "census", pl.col("segments").struct["age_band"] == "0-15")
    assert (began.reason, began.always) == ("one_class", True)

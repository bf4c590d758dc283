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


class Stream:
    """One of the real streams with faults. Times are days from its first label."""

    def __init__(self, folder):
        self._folder, self.about = folder, json.loads((folder / "about.json").read_text())
        rows = pl.read_parquet(folder / "stream.parquet").with_row_index("row").cast({"row": pl.Int64})
        self._rows = rows.drop_nulls("known")
        self._first = self._rows["known"].min()

    def day(self, time):
        return (time - self._first) / 86_400

    def drops(self, fault=None):
        """Returns the first and last day of each `drop`. A stream with a fault ends at its horizon."""
        rows = self._rows
        if fault:
            changed = pl.read_parquet(self._folder / "faults.parquet").filter(fault=fault).drop("fault")
            end = self.about["faults"][fault] + 86_400 * self.about["horizon_days"]
            rows = rows.update(changed.cast({"row": pl.Int64}), on="row").filter(pl.col("known") < end)
        labels = pl.concat([rows["actual"], rows["prediction"]]).rank("dense").cast(pl.Int64).to_numpy()
        at = rows["known"].to_numpy()
        findings = Detector(60).observe(Cells(at, 0 * at, *labels.reshape(2, -1), 0 * at + 1).summed(60))
        days = [self.day(one.at) for one in findings if one.rule == "drop" and one.change != "worsened"]
        return list(zip(days[::2], [*days[1::2], np.inf], strict=False))


def share_open(drops, first, last):
    return sum(max(min(end, last) - max(start, first), 0) for start, end in drops) / (last - first)


def test_five_months_near_zero_have_a_page_open_and_teach_nothing(data):
    elec = Stream(data / "streams" / "elec")
    assert share_open(elec.drops(), 390, 540) > 0.95
    # This fault comes after those months, when the model is well again.
    began = elec.day(elec.about["faults"]["shuffle-3"])
    assert began < elec.drops("shuffle-3")[-1][0] < began + 4


def test_a_lasting_loss_pages_and_does_not_recover_while_every_prediction_is_wrong(data):
    ((began, ended),) = Stream(data / "streams" / "insects").drops()
    assert 2.5 < began < 4.5
    assert ended == np.inf


def test_a_page_covers_two_bad_winters_and_ends_in_the_summer_between(data):
    drops = Stream(data / "streams" / "bike").drops()
    assert [share_open(drops, 160, 240), share_open(drops, 495, 540)] == [1, 1]
    assert share_open(drops, 380, 460) == 0


def test_a_weak_model_with_a_daily_file_is_quiet(data):
    assert Stream(data / "streams" / "food").drops() == []


@pytest.mark.parametrize("name", ["food", "elec"])
@pytest.mark.parametrize("fault", ["threshold-2", "threshold-3", "segment-2"])
def test_a_moved_threshold_and_a_broken_segment_page(data, name, fault):
    stream = Stream(data / "streams" / name)
    assert stream.drops(fault)[-1][0] > stream.day(stream.about["faults"][fault])

"""On real streams of several classes, `class_drop` pages only while the model is really broken."""

import polars as pl
import pytest

import monitor


def class_drops(folder):
    rows = pl.read_parquet(folder / "stream.parquet").with_row_index("id").cast({"id": pl.String})
    predictions, outcomes = rows.select("id", "prediction", ts="at"), rows.select("id", "actual", ts="known")
    return [a for a in monitor.replay(predictions, outcomes)["alerts"] if a["rule"] == "class_drop"]


def test_seasons_of_demand_raise_nothing(data):
    assert class_drops(data / "streams" / "bike") == []


@pytest.mark.parametrize("stream", ["insects", "insects-later"])
def test_a_species_that_is_no_longer_recognised_is_named(data, stream):
    alerts = class_drops(data / "streams" / stream)
    assert "s3" in alerts[-1]["facts"]["classes"]
    assert all((alert["since"]["mcc"] or 0) < 0.15 for alert in alerts)

"""What the monitor should say, worked out in one go with Polars and none of the monitor's code."""

from collections import Counter
from math import sqrt

import polars as pl

FLOOR = {"mcc": 0.35, "clear": 0.6, "window": 400, "segments": False}
_HOUR_MS = 3_600_000


def pairs(traffic):
    """The earliest prediction of each id, with its latest label and the time of its first."""
    predictions = pl.concat(traffic.predictions).sort("ts").unique("id", keep="first")
    outcomes = pl.concat(traffic.outcomes).sort("ts").group_by("id")
    labels = outcomes.agg(pl.col("actual").last(), first_label=pl.col("ts").min())
    joined = predictions.join(labels, on="id", how="left")
    return joined.with_columns(label_ts=pl.max_horizontal("ts", "first_label"))


def counts(pairs):
    """By clock, hour, model, region (None for the whole model), actual (None if unlabelled) and predicted."""
    cells = Counter()
    for clock, time, rows in (("prediction", "ts", pairs), ("label", "label_ts", pairs.drop_nulls("actual"))):
        groups = rows.group_by(pl.col(time) // _HOUR_MS * 3600, "model", "region", "actual", "predicted")
        for hour, model, region, actual, predicted, n in groups.len().iter_rows():
            for value in (None, str(region)):
                cells[
                    clock, hour, model, value, actual if actual is None else str(actual), str(predicted)
                ] += n
    return cells


def episodes(pairs):
    """The models that go under the floor, once for each time, and whether they come back."""
    found = []
    for (model,), rows in pairs.drop_nulls("actual").group_by("model"):
        seconds = {}
        for second, *cell, n in rows.group_by(pl.col("label_ts") // 1000, "actual", "predicted").len().rows():
            seconds.setdefault(second, Counter())[tuple(cell)] = n
        buckets, below = [], False
        for second in sorted(seconds):
            buckets.append(seconds[second])
            mcc = _latest_mcc(buckets)
            if mcc is not None and (mcc >= FLOOR["clear"] if below else mcc < FLOOR["mcc"]):
                below = not below
                if below:
                    found.append((model, "firing"))
                else:
                    found[-1] = (model, "resolved")
    return sorted(found)


def _latest_mcc(buckets):
    window = Counter()
    for bucket in reversed(buckets):
        if (window := window + bucket).total() >= FLOOR["window"]:
            break
    tp, fn, fp, tn = window[1, 1], window[1, 0], window[0, 1], window[0, 0]
    spread = (tp + fp) * (tp + fn) * (tn + fp) * (tn + fn)
    return (tp * tn - fp * fn) / sqrt(spread) if spread and window.total() >= 100 else None

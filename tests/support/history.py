"""scikit-learn as the judge of a history."""

from datetime import datetime

import numpy as np
from pytest import approx
from sklearn import metrics


def seconds(text):
    return int(datetime.fromisoformat(text).timestamp())


def assert_agrees(periods, at, actual, predicted, score=None):
    """Each period against the rows whose time lies in it. Together, they must hold every row."""
    assert sum(period["n"] for period in periods) == len(at)
    assert [period["start"] for period in periods[1:]] == [period["end"] for period in periods[:-1]]
    for period in periods:
        own = (at >= seconds(period["start"])) & (at < seconds(period["end"]))
        truth, guess = actual[own], predicted[own]
        assert period["n"] == own.sum()
        if not own.any():
            assert (period["mcc"], period["undefined"]) == (None, "no_data")
            continue
        assert period["matrix"] == metrics.confusion_matrix(truth, guess, labels=period["labels"]).tolist()
        if min(len(set(truth)), len(set(guess))) > 1:
            assert period["mcc"] == approx(metrics.matthews_corrcoef(truth, guess), abs=1e-12)
        else:
            assert period["mcc"] is None and period["undefined"].startswith("one_")
        if score is not None and len(np.unique(truth)) > 1:
            judges = {
                "roc_auc": metrics.roc_auc_score,
                "pr_auc": metrics.average_precision_score,
                "brier": metrics.brier_score_loss,
            }
            expected = {name: judge(truth == "1", score[own]) for name, judge in judges.items()}
            assert {name: period["metrics"][name] for name in judges} == approx(expected, abs=0.002), period

"""Tables as common tools save them, replayed as a new user would. scikit-learn judges the figures."""

import json
import shlex

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.metrics import confusion_matrix, roc_auc_score

from monitor import replay
from monitor.check.advice import advise
from monitor.check.files import with_frame
from monitor.check.sample import SampledSource
from monitor.config import Config
from monitor.config.sources import Source
from monitor.core.errors import MonitorError
from tests.support.events import NOW

P = [0.97, 0.9, 0.8, 0.7, 0.62, 0.55, 0.45, 0.4, 0.3, 0.25, 0.2, 0.12, 0.08, 0.04] * 2
TRUE = [1, 1, 1, 1, 0, 1, 0, 1, 0, 0, 0, 0, 0, 0] * 2
SAID = [int(p >= 0.5) for p in P]
Q = [round(1 - p, 2) for p in P]
SURE = list(map(max, P, Q))
WRONG = [1 - said for said in SAID]
OTHER = SAID[3:] + SAID[:3]
ROWS = range(len(P))
IDS = [f"k{n}" for n in ROWS]
TIMES = [f"2026-01-02 09:{n:02}:00" for n in ROWS]
MATRIX, AUC = confusion_matrix(TRUE, SAID).tolist(), roc_auc_score(TRUE, P)
THREE = [n % 3 for n in ROWS]
THIRDS = {k: [0.8 if label == k else 0.1 for label in THREE] for k in range(3)}


def named(labels, *names):
    return [names[label] for label in labels]


def advice_for(columns):
    return advise([with_frame(SampledSource(Source(), Config(), NOW), pl.DataFrame(columns), quick=False)])[0]


def total(report):
    return report["models"][0]["total"]


def options(lines):
    said = next(line for line in lines if line.startswith(("Read with", "Try again with --")))
    return dict(word.split("=") for word in shlex.split(said) if "=" in word)


CERTAIN = {
    "scikit-learn": (
        {"y_test": TRUE, "y_pred": SAID, "y_proba": P},
        {"actual": "y_test", "prediction": "y_pred", "score": "y_proba"},
    ),
    "both classes": ({"y_true": TRUE, "prob_0": Q, "prob_1": P}, {"actual": "y_true", "score": "prob_1"}),
    "by polarity": ({"actual": TRUE, "neg_prob": Q, "pos_prob": P}, {"score": "pos_prob"}),
    "within a name": ({"actual": TRUE, "class_0_prob": Q, "class_1_prob": P}, {"score": "class_1_prob"}),
    "booleans": ({"actual": TRUE, "prob_false": Q, "prob_true": P}, {"score": "prob_true"}),
    "h2o": (
        {"predict": SAID, "p0": Q, "p1": P, "label": TRUE},
        {"prediction": "predict", "score": "p1", "actual": "label"},
    ),
    "pycaret 2": (
        {"target": TRUE, "Label": SAID, "Score": SURE},
        {"actual": "target", "prediction": "Label", "confidence": "score"},
    ),
    "pycaret 3": (
        {"actual": TRUE, "prediction_label": SAID, "prediction_score": SURE},
        {"prediction": "prediction_label", "confidence": "prediction_score"},
    ),
    "a confidence that is a score": (
        {"actual": TRUE, "prediction": SAID, "confidence": P},
        {"score": "confidence"},
    ),
    "the other class's probability": ({"actual": TRUE, "prediction": SAID, "proba": Q}, {}),
    "tidymodels": (
        {"id": ["Fold1"] * len(P), ".pred_0": Q, ".pred_1": P, ".pred_class": SAID, "truth": TRUE},
        {"actual": "truth", "prediction": ".pred_class", "score": ".pred_1", "id": None},
    ),
    "caret": (
        {"obs": named(TRUE, "no", "yes"), "pred": named(SAID, "no", "yes"), "no": Q, "yes": P},
        {"actual": "obs", "prediction": "pred", "score": "yes"},
    ),
    "spark": (
        {"label": TRUE, "prediction": SAID, "probability": list(zip(Q, P, strict=True))},
        {"actual": "label", "probabilities": "probability"},
    ),
    "three classes": (
        {"target": THREE, **{f"prediction_{k}": p for k, p in THIRDS.items()}},
        {"actual": "target", "probabilities": {str(k): f"prediction_{k}" for k in THIRDS}},
    ),
    "named classes": (
        {"actual": named(TRUE, "Big cat", "dog"), "P(big cat)": Q, "P(dog)": P},
        {"probabilities": {"big cat": "P(big cat)", "dog": "P(dog)"}},
    ),
    "one class of three": ({"actual": THREE, "prob_2": THIRDS[2]}, {}),
    "the negative class alone": ({"actual": TRUE, "prob_0": Q}, {}),
    "a score as the prediction": ({"actual": TRUE, "prediction": P}, {"score": "prediction"}),
    "a stem": ({"churn": TRUE, "churn_pred": SAID}, {"prediction": "churn_pred", "actual": "churn"}),
    "numbers and names": (
        {"true": TRUE, "true_name": named(TRUE, "a", "b"), "pred_name": named(SAID, "a", "b")},
        {"actual": "true_name", "prediction": "pred_name"},
    ),
    "what only sounds like a field": (
        {
            "actual": TRUE,
            "prediction": SAID,
            "inference_time": P,
            "time_in_days": list(ROWS),
            "birth_date": TIMES,
            "credit_score": [600 + n for n in ROWS],
            "true_class_prob": P,
            "car_model": named(OTHER, "a", "b"),
            "app_version": OTHER,
        },
        {},
    ),
    "passed over before": (
        {"timestamp": TIMES, "model_name": ["m"] * len(P), "predicted": SAID, "score": P, "actual": TRUE},
        {"ts": "timestamp", "model": "model_name", "prediction": "predicted"},
    ),
    "a regression": ({"y_true": P, "y_pred": [10 * p for p in P]}, {}),
}


@pytest.mark.parametrize("name", CERTAIN)
def test_names_give_the_roles_and_values_rule_candidates_out(name):
    columns, fields = CERTAIN[name]
    advice = advice_for(columns)
    assert (advice.fields, advice.unsure, advice.rivals) == (fields, set(), {})


@pytest.mark.parametrize("name", ["both classes", "h2o", "pycaret 2", "tidymodels", "caret", "spark"])
@pytest.mark.parametrize("kind", ["csv", "jsonl"])
def test_the_only_reading_is_used_and_its_options_give_the_same(tmp_path, name, kind):
    frame, path = pd.DataFrame(CERTAIN[name][0]), tmp_path / f"rows.{kind}"
    frame.to_csv(path, index=False) if kind == "csv" else frame.to_json(path, orient="records", lines=True)
    report = replay(path)
    assert (total(report)["matrix"], total(report)["metrics"]["roc_auc"]) == (MATRIX, pytest.approx(AUC))
    fields = {name: None if at == "null" else at for name, at in options(report["help"]).items()}
    assert total(replay(path, fields=fields, config={})) == total(report)


def test_a_row_of_sums_hides_no_column():
    frame = pd.DataFrame(CERTAIN["scikit-learn"][0])
    frame.loc[len(frame)] = frame.sum()
    assert (total(report := replay(frame))["matrix"], "score" in options(report["help"])) == (MATRIX, True)


def test_an_inverted_model_stays_inverted():
    assert total(replay(pl.DataFrame({"y_true": TRUE, "prob_0": P, "prob_1": Q})))["mcc"] < -0.5
    assert advice_for({"actual": TRUE, "a_pred": SAID, "b_pred": WRONG}).rivals == {
        "prediction": ["a_pred", "b_pred"]
    }


@pytest.mark.parametrize(
    ("columns", "words"),
    [
        ({"y_true": TRUE, "lr_pred": SAID, "knn_pred": OTHER}, "`prediction` could be at lr_pred, knn_pred"),
        ({"actual": TRUE, "prob1": P, "prob2": Q}, "`score` could be at prob1, prob2"),
        ({"actual": TRUE, "confidence": SURE}, "`score` could be at confidence"),
        ({"Churn": TRUE, "Partner": OTHER, "y_pred": SAID}, "`actual` could be at Churn, Partner"),
        ({"label": SAID, "probability": P}, "`actual` may be at label"),
        ({"label": TRUE, "target": TRUE, "probability": P}, "`prediction` may be at label"),
        ({"prediction": SAID, "status": TRUE}, "Try again with --field actual=status"),
    ],
)
def test_an_open_reading_gives_candidates_and_no_figure(columns, words):
    with pytest.raises(MonitorError, match=words):
        replay(pl.DataFrame(columns))


def test_with_a_configuration_or_earlier_counts_it_only_advises(tmp_path):
    frame, db = pl.DataFrame({"timestamp": TIMES, "prediction": SAID, "actual": TRUE}), f"{tmp_path}/db"
    assert replay(frame, db=db)["help"] == ["Read with --field ts=timestamp"]
    for report in (replay(frame[:9], db=db), replay(frame, config={})):
        assert report["help"][-1] == "Try again with --field ts=timestamp"


def test_a_field_that_comes_only_late_in_a_file_is_not_replaced(tmp_path):
    early = [{"id": n, "prediction": n % 2, "target": n % 3 % 2, "note": "x" * 2000} for n in range(600)]
    (path := tmp_path / "a.jsonl").write_text("\n".join(map(json.dumps, [*early, {"id": 1, "actual": 1}])))
    assert total(replay(path))["n"] == 1


def test_two_tables_are_read_together(tmp_path):
    pl.DataFrame({"order_id": IDS, "y_pred": SAID, "target": OTHER}).write_csv(tmp_path / "a.csv")
    pl.DataFrame({"order_id": IDS, "label": TRUE}).write_csv(tmp_path / "truth.csv")
    assert total(replay(tmp_path / "a.csv", tmp_path / "truth.csv"))["matrix"] == MATRIX


def test_a_folder_of_parts_is_read_with_the_values_in_its_folders_names(tmp_path):
    for model, said in (("new", SAID), ("old one", WRONG)):
        (folder := tmp_path / f"model={model.replace(' ', '%20')}").mkdir()
        for part in (0, 1):
            pl.DataFrame({"y_pred": said, "y_true": TRUE})[part::2].write_parquet(
                folder / f"part-{part}.parquet"
            )
        (folder / "_committed_1").write_text("{}")
    matrices = {model["model"]: model["total"]["matrix"] for model in replay(tmp_path)["models"]}
    assert matrices == {"new": MATRIX, "old one": confusion_matrix(TRUE, WRONG).tolist()}
    (tmp_path / "_delta_log").mkdir()
    with pytest.raises(MonitorError, match="Delta"):
        replay(tmp_path)


@pytest.mark.parametrize(
    ("said", "true", "note", "advice"),
    [
        (
            named(SAID, 1, -1),
            TRUE,
            "Only predictions say '-1', and only outcomes say '0'.",
            "predicted_labels",
        ),
        (
            THREE,
            [n + 1 for n in THREE],
            "Only predictions say '0', and only outcomes say '3'.",
            "predicted_labels",
        ),
        (SAID, [-1, *TRUE[1:]], "Only outcomes say '-1'.", "classes:"),
        (SAID, ["yes", *map(str, TRUE[1:])], "Only outcomes say 'yes'.", "'yes': '1'"),
    ],
)
def test_labels_that_only_one_side_has_are_named(said, true, note, advice):
    report = replay(pl.DataFrame({"prediction": said, "actual": true}))
    assert note in report["models"][0]["notes"][0]
    assert advice in "\n".join(report["help"])


def test_an_outlier_detectors_signs_can_be_mapped():
    config = {"models": {"default": {"predicted_labels": {-1: 1, 1: 0}}}}
    report = replay(pl.DataFrame({"prediction": named(SAID, 1, -1), "actual": TRUE}), config=config)
    assert (total(report)["matrix"], report["help"]) == (MATRIX, [])


@pytest.mark.parametrize("scores", [SURE, Q])
def test_scores_that_contradict_their_predictions_give_no_metrics(scores):
    report = replay(pl.DataFrame({"prediction": SAID, "score": scores, "actual": TRUE}), config={})
    assert (total(report)["scores_undefined"], total(report)["metrics"]["roc_auc"]) == ("contradictory", None)
    assert "`confidence`" in report["help"][0]


@pytest.mark.parametrize("thresholds", [[0.1], [0.85], [0.3, 0.7]])
def test_any_threshold_is_no_contradiction(thresholds):
    said = [int(p >= thresholds[n * len(thresholds) // len(P)]) for n, p in enumerate(P)]
    report = replay(pl.DataFrame({"prediction": said, "score": P, "actual": TRUE}))
    assert (total(report)["metrics"]["roc_auc"], report["help"]) == (pytest.approx(AUC), [])


def test_nor_are_thresholds_that_differ_widely_by_segment():
    chance = np.random.default_rng(0)
    scores = chance.beta(3, 3, 5000)
    true, said = chance.random(5000) < scores, scores >= chance.choice([0.25, 0.75], 5000)
    report = replay(pl.DataFrame({"prediction": said, "score": scores, "actual": true}))
    assert total(report)["metrics"]["roc_auc"] == pytest.approx(roc_auc_score(true, scores), abs=0.002)


def test_a_confidence_needs_two_known_classes():
    frame = pl.DataFrame(
        {"prediction": named(SAID, "ham", "spam"), "c": SURE, "actual": named(TRUE, "ham", "spam")}
    )
    for classes, auc in ((["ham", "spam"], pytest.approx(AUC)), (["ham", "spam", "eggs"], None)):
        config = {"models": {"*": {"positive": "spam", "classes": classes}}}
        assert (
            total(replay(frame, fields={"confidence": "c"}, config=config))["metrics"].get("roc_auc") == auc
        )


def test_scores_that_cannot_be_read_are_counted():
    report = replay(pl.DataFrame({"prediction": SAID, "score": ["error", *map(str, P[1:])], "actual": TRUE}))
    assert (total(report)["n"], total(report)["unscored"]) == (28, 1)
    assert "leave out 1 of 28 pairs" in report["help"][0]
    report = replay(pl.DataFrame({"prediction": SAID, "score": "error", "actual": TRUE}))
    assert "no sampled score at score is a number" in report["help"][0]

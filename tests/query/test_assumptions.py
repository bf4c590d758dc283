"""A figure that rests on reweighting or on a `default_outcome` says so, wherever it is shown."""

import csv
import io

import pytest
from typer.testing import CliRunner

from monitor.cli.app import app
from monitor.core.times import DAY
from monitor.query.compare import compare
from monitor.query.curves import curves
from monitor.query.history import history, overall
from monitor.stats.mcc import mcc_of_square
from monitor.web.pages.report import history_report
from tests.support.pages import text
from tests.support.rig import Rig, T, outcome, prediction
from tests.support.web import client, viewing

TRUTH = [[800, 40], [100, 60]]
TRUE_MCC = mcc_of_square(TRUTH)
ADJUSTING = "within a predicted class, getting a label does not depend on the truth"
DEFAULTING = "Predictions with no label count as '0'"


def reviewed(model, version, one_in, ts=T):
    """Returns the events of TRUTH, with all flagged cases labelled and one in so many of the rest."""
    events = []
    for actual, row in enumerate(TRUTH):
        for flagged, n in enumerate(row):
            for i in range(n):
                id = f"{model} {version} {actual} {flagged} {i}"
                events.append(prediction(id, flagged, ts, model, version=version, score=0.2 + 0.6 * flagged))
                events += [outcome(id, actual, ts)] if flagged or i % one_in == 0 else []
    return events


@pytest.fixture(scope="module")
def rig(tmp_path_factory):
    url = f"sqlite:///{tmp_path_factory.mktemp('assumptions')}/monitor.db"
    rig = Rig(url, now=T + 3 * DAY, step="1h", models={"d": {"settle": "1d", "default_outcome": 0}})
    events = reviewed("m", "1", 1) + reviewed("m", "2", 10, T + DAY) + reviewed("d", "1", 10)
    shadows = [e | {"version": "3", "shadow": True} for e in reviewed("m", "2", 10, T + DAY) if "model" in e]
    return rig.send([*events, *shadows, prediction("young", 0, rig.now - 60, "d")]).advance()


def printed(rig, *words):
    result = CliRunner().invoke(app, [*words, "--db", rig.config.database], catch_exceptions=False)
    return result.stdout if "--csv" in words else " ".join(result.stdout.split())


def test_a_changed_review_policy_moves_only_the_exact_figure(rig):
    with viewing(rig) as view:
        even, uneven = history(view, "m")
        assert overall(view, "m", clock="label")["adjusted"] is None
    assert even["adjusted"] is None and even["mcc"] == pytest.approx(TRUE_MCC)
    assert uneven["mcc"] > TRUE_MCC + 0.1
    assert uneven["adjusted"]["mcc"] == pytest.approx(TRUE_MCC) and uneven["adjusted"]["matrix"] == TRUTH
    assert rig.model()["total"]["adjusted"]["mcc"] == pytest.approx(TRUE_MCC)
    assert rig.model("d")["total"]["adjusted"] is None


def test_a_comparison_is_adjusted_only_if_each_side_chose_its_own_labels(rig):
    with viewing(rig) as view:
        serving, shadow = compare(view, "m@1", "m@2"), compare(view, "m@2", "m@3")
        assert compare(view, "m", "d")["adjusted"] is None
    assert serving["difference"] > 0.1 and serving["adjusted"]["difference"] == pytest.approx(0)
    assert "Adjusted for uneven labels, m@2 differs from m@1 by no more than noise" in serving["verdict"]
    assert shadow["adjusted"] is shadow["b"]["adjusted"] is None and "may favour either" in shadow["verdict"]


@pytest.mark.parametrize(
    ("model", "said", "unsaid"), [("m", ADJUSTING, DEFAULTING), ("d", DEFAULTING, ADJUSTING)]
)
def test_every_report_states_its_assumption(rig, model, said, unsaid):
    with viewing(rig) as view:
        report = text(history_report(view, model))
    page = text(client(rig).get(f"/model?name={model}&clock=prediction&range=all"))
    tables = printed(rig, "history", model), printed(rig, "compare", model, f"{model}@1")
    for shown in (report, page, *tables, " ".join(rig.model(model)["notes"])):
        assert said in shown and unsaid not in shown
        assert (f"{TRUE_MCC:.3f}" in shown) or model == "d"


def test_the_list_of_models_names_the_default(rig):
    assert text(client(rig).get("/")).count("no label counts as 0") == 1


def test_answers_for_programs_state_it_too(rig):
    last = {m: [*csv.DictReader(io.StringIO(printed(rig, "history", m, "--csv")))][-1] for m in "md"}
    assert float(last["m"]["adjusted_mcc"]) == pytest.approx(TRUE_MCC) and not last["m"]["default_outcome"]
    assert (last["d"]["adjusted_mcc"], last["d"]["default_outcome"]) == ("", "0")
    with viewing(rig) as view:
        assert curves(view, "d")["default_outcome"] == "0" and "default_outcome" not in curves(view, "m")


def test_status_awaits_no_label_for_what_has_settled(rig):
    assert " 1 predictions have no label yet. 810 predictions settled with no label." in printed(
        rig, "status"
    )

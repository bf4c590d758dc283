"""Labels that are still to come must look like a drop nowhere."""

import re

import pytest
from typer.testing import CliRunner

from monitor.cli.app import app
from monitor.core.times import DAY
from monitor.query.compare import compare
from monitor.query.curves import curves
from monitor.query.history import history, overall
from monitor.web.pages.report import history_report
from tests.support.pages import text
from tests.support.rig import Rig, T, four, outcome, prediction
from tests.support.web import client, viewing

SETTLED = [160, 40, 40, 160]


@pytest.fixture(scope="module")
def rig(tmp_path_factory):
    """Three equally good days. Only positives are reported, and of the last day's, one in twenty so far."""
    url = f"sqlite:///{tmp_path_factory.mktemp('settling')}/monitor.db"
    rig = Rig(url, now=T + 3 * DAY + 7200, step="1h", models={"m": {"settle": "1d", "default_outcome": 0}})
    events = []
    for day, reported in {0: 100, 1: 100, 3: 5}.items():
        for i in range(200):
            flagged, ts = int(i < 80 or i >= 180), T + day * DAY
            made = prediction(f"{day}-{i}", flagged, ts, score=0.8 if flagged else 0.2, version=str(day))
            events += [made, outcome(made["id"], 1, ts)] if i < reported else [made]
    return rig.send(events).advance()


def test_totals_agree_with_the_status_on_both_clocks(rig):
    with viewing(rig) as view:
        for clock in ("prediction", "label"):
            assert four(overall(view, "m", clock=clock)) == rig.counts() == SETTLED
        assert [period["mcc"] for period in history(view, "m", clock="label")] == pytest.approx([0.6, 0.6])
        assert curves(view, "m")["best_mcc"]["mcc"] == pytest.approx(0.6)
        assert not any(curves(view, "m", start="1h").values())


def test_a_young_version_is_not_called_worse(rig):
    with viewing(rig) as view:
        found = compare(view, "m@1", "m@3")
    assert found["significant"] is None and "younger than `settle`" in found["verdict"]


def test_the_table_draws_no_bar_for_a_provisional_period(rig, tmp_path):
    settings = tmp_path / "monitor.yaml"
    settings.write_text("models: {m: {settle: 1d, default_outcome: 0}}")
    asked = ["history", "m", "-c", str(settings), "--db", rig.config.database]
    shown = " ".join(CliRunner().invoke(app, asked, catch_exceptions=False).stdout.split())
    assert "▅▅~~ MCC from 0.600 to 0.600; ~ is provisional" in shown
    assert "2026-01-18 0.160 so far" in shown and "settled 0.600" in shown


def test_a_report_does_not_judge_it(rig):
    with viewing(rig) as view:
        page = text(history_report(view, "m"))
    assert "worse" not in page and "2026-01-16 differs from 2026-01-15 by no more than noise" in page
    assert "MCC of what has settled 0.60" in page


def test_the_chart_has_the_estimate_where_the_line_would_sag(rig):
    response = client(rig).get("/model?name=m&clock=prediction")
    line, estimate = (
        [tuple(map(float, place.split(","))) for place in re.findall(r"[\d.]+,[\d.]+", drawn)]
        for drawn in (
            re.search(f'class="{kind}" d="([^"]*)', response.text)[1] for kind in ("line", "estimate")
        )
    )
    assert len({y for _, y in line}) == 1 and max(line) < min(estimate)
    with viewing(rig) as view:
        expected = history(view, "m")[-1]["estimate"]["mcc"]
    assert f"Estimated from scores: MCC {expected:.2f}" in response.text
    assert "MCC, 7d 0.60" in text(response) and "Provisional, so not drawn" in text(response)
    assert "version=3" not in text(response)


def test_a_model_of_which_nothing_has_settled_says_so(database):
    rig = Rig(database, now=T + 7200, step="1h", models={"m": {"settle": "1d", "default_outcome": 0}})
    web = client(
        rig.send([prediction(1, 1, score=0.8), outcome(1, 1), prediction(2, 0, score=0.2)]).advance()
    )
    assert "No prediction has settled yet" in text(web.get("/model?name=m"))
    assert "Younger ones are provisional" in text(web.get("/model?name=m&clock=prediction"))
    with viewing(rig) as view:
        assert overall(view, "m")["undefined"] == "no_data" and history(view, "m", clock="label") == []
        assert "Fewer than two periods have settled" in text(history_report(view, "m"))

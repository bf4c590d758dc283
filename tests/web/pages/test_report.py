import json
import re
import subprocess
import sys

import pytest
from typer.testing import CliRunner

from monitor.cli.app import app
from monitor.core.errors import UsageError
from monitor.core.times import DAY
from monitor.web.pages.report import history_report
from tests.support.pages import HOSTILE, POORLY, STUCK, WELL, text
from tests.support.rig import Rig, T, pairs
from tests.support.web import viewing


def days(*counts, model="m"):
    return [event for day, own in enumerate(counts) for event in pairs(own, T + day * DAY, model)]


def command(*arguments):
    done = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert done.exit_code == 0
    return done


def saved(path, events):
    path.write_text("\n".join(map(json.dumps, events)))
    return path


@pytest.mark.parametrize(
    ("first", "second", "verdict"),
    [
        (
            WELL,
            POORLY,
            "2026-01-16 was worse than 2026-01-15, by more than noise. MCC went from 0.667 to 0.089",
        ),
        (POORLY, WELL, "2026-01-16 was better than 2026-01-15, by more than noise"),
        (WELL, [14, 6, 4, 26], "2026-01-16 differs from 2026-01-15 by no more than noise"),
        (WELL, STUCK, "No MCC in 2026-01-16: only one class was predicted"),
        (WELL, [0, 0, 0, 0], "Fewer than two periods have pairs"),
    ],
)
def test_it_says_whether_the_last_change_is_more_than_noise(url, first, second, verdict):
    with viewing(Rig(url, now=T + 2 * DAY).send(days(first, second)).advance()) as view:
        assert verdict in text(history_report(view, "m"))


def test_a_period_under_way_does_not_hide_the_last_complete_one(url):
    with viewing(Rig(url, now=T + 2 * DAY + 600).send(days(WELL, POORLY, POORLY)).advance()) as view:
        page = text(history_report(view, "m", tz="America/New_York"))
    assert 0 < page.index("2026-01-16 was worse") < page.index("2026-01-17 (incomplete) differs")


def test_a_week_is_called_one(url):
    with viewing(Rig(url, now=T + 20 * DAY).send(days(*[WELL] * 4, POORLY)).advance()) as view:
        assert "Week of 2026-01-19 (incomplete) was worse than Week of 2026-01-12" in text(
            history_report(view, "m", every="week")
        )


def test_replay_and_history_write_it_beside_their_usual_output(url, tmp_path):
    names, out = HOSTILE[:2], tmp_path / "report.html"
    events = saved(
        tmp_path / "events.jsonl", [e for name in names for e in days(WELL, WELL, WELL, POORLY, model=name)]
    )
    done = command("replay", events, "--db", url, "--json", "--report", out)
    assert len(json.loads(done.stdout)["models"]) == 2
    assert "<script" not in out.read_text()
    assert all(f"{name} 200 0.53" in text(out.read_text()) for name in names)
    assert "would have raised" in text(out.read_text())
    assert "2026-01-18" in command("history", names[1], "--db", url, "--report", out).stdout
    assert "Model quality: =1+1" in text(out.read_text())


def test_rows_without_times_give_a_total(tmp_path):
    rows = [{"prediction": event["prediction"], "actual": event["actual"]} for event in pairs(WELL)]
    command("replay", saved(tmp_path / "rows.jsonl", rows), "--report", tmp_path / "r.html")
    assert "no times, so there is no change to judge. MCC overall 0.67" in text(
        (tmp_path / "r.html").read_text()
    )


def test_a_label_that_only_one_side_has_is_named_beside_the_figure(tmp_path):
    rows = [{"prediction": n % 2, "actual": [0, 1, "<b>"][n % 3]} for n in range(12)]
    command("replay", saved(tmp_path / "rows.jsonl", rows), "--report", tmp_path / "r.html")
    assert "Only outcomes say '<b>'." in text((tmp_path / "r.html").read_text())


def test_it_never_writes_over_data(tmp_path):
    first, second = (saved(tmp_path / name, days(WELL)) for name in ("a.jsonl", "b.jsonl"))
    before = first.read_bytes()
    asked = [sys.executable, "-m", "monitor", "replay", "--report", first, second]
    done = subprocess.run(asked, capture_output=True, text=True)
    assert (done.returncode, first.read_bytes()) == (2, before)
    assert "report.html" in done.stderr


def test_a_report_keeps_to_one_zone(dropped):
    with viewing(dropped.send(pairs(WELL, T, "fraud", score=0.5)).advance()) as view:
        report = history_report(view, "fraud", every="1h", tz="Asia/Tokyo")
    assert "since 2026-01-15 23:0" in text(report) and "Scores 2026-01-15 21:00" in text(report)
    assert "UTC" not in report


def test_a_month_of_four_days_is_marked_and_is_not_the_lowest(url):
    events = days(*[[0] * 4] * 13, *[[1, 4, 1, 6]] * 4, *[[4, 1, 1, 6]] * 28)
    with viewing(Rig(url, now=T + 50 * DAY, step="1h").send(events).advance()) as view:
        page = text(history_report(view, "m", every="month"))
    assert "Lowest MCC 0.66 2026-02" in page and "2026-01 incomplete 48" in page


def test_a_change_has_the_same_digits_everywhere(url):
    with viewing(Rig(url, now=T + 2 * DAY).send(days(WELL, [16, 4, 4, 25])).advance()) as view:
        page = text(history_report(view, "m"))
    assert "a change of −0.005" in page and "−0.005 within noise" in page


def test_a_pattern_gives_one_report_on_its_models_with_their_versions(url, tmp_path):
    events = [
        event
        for model in ("risk-a", "risk-b", "growth")
        for day, version in ((0, "1"), (30, "1"), (60, f"{model[-1]}2"))
        for event in pairs(WELL, T + day * DAY, model, version=version)
    ]
    Rig(url, now=T + 61 * DAY, step="1h").send(events).advance()
    done = command("history", "risk-*", "--every", "month", "--db", url, "--report", tmp_path / "r.html")
    report = (tmp_path / "r.html").read_text()
    assert "risk-a 150 0.67" in text(report) and "risk-b 150 0.67" in text(report)
    assert re.findall(r'class="version[^>]*>([^<]*)', report) == ["a2", "b2"]
    assert "risk-b" in done.stdout and "growth" not in report + done.stdout
    for arguments, message in ((["risk-*"], "needs --report"), (["x*"], "No model matches 'x\\*'")):
        with pytest.raises(UsageError, match=message):
            command("history", *arguments, "--db", url)

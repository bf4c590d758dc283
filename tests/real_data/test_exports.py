"""Exports of the kinds that once gave a wrong figure. Each gives the right one, or names the cause."""

import json
import re

import pytest
from typer.testing import CliRunner

from monitor.cli.app import app


def verdict(folder):
    want = json.loads((folder / "expected.json").read_text())
    ran = CliRunner().invoke(app, ["replay", *want["arguments"], "--json"], catch_exceptions=False)
    report = json.loads(ran.stdout)
    total = next(model["total"] for model in report["models"] if model["model"] == want["model"])
    if (total["labels"], total["matrix"]) != (want["labels"], want["matrix"]):
        assert re.search(want["or_a_message"], "\n".join(report["help"]).replace(str(folder), "")), folder
        return "named"
    if "roc_auc" in want:
        assert total["metrics"]["roc_auc"] == pytest.approx(want["roc_auc"], abs=0.002), folder
    assert len(report["alerts"]) >= want.get("alerts_at_least", 0), folder
    return "right"


def test_each_export_is_read_rightly_or_its_fault_is_named(data, monkeypatch):
    verdicts = []
    for folder in sorted((data / "exports").iterdir()):
        monkeypatch.chdir(folder)
        verdicts.append(verdict(folder.resolve()))
    assert verdicts.count("right") >= 23

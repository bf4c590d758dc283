"""The Grafana dashboard's queries, with their variables filled in, on the real servers."""

import json
import re
from pathlib import Path

import pytest
from pytest import approx
from sklearn.metrics import matthews_corrcoef

from monitor.core.times import DAY
from tests.support.kafka import eventually
from tests.support.prometheus import scraping
from tests.support.rig import Rig, T, pairs
from tests.support.web import serving

pytestmark = pytest.mark.slow

DASHBOARD = json.loads((Path(__file__).parents[2] / "config/grafana-dashboard.json").read_text())
VARIABLES = {"${model:sqlstring}": "'m'", "$model": "(m|other)", "$window": "1h", "$__rate_interval": "1m"}
THREE = {("a", "a"): 20, ("a", "b"): 4, ("b", "b"): 15, ("c", "a"): 6, ("c", "c"): 9}


def queries(kind):
    found = [target[kind] for panel in DASHBOARD["panels"] for target in panel["targets"] if kind in target]
    for name, value in VARIABLES.items():
        found = [query.replace(name, value) for query in found]
    return [re.sub(r"\$__timeFilter\((\w+)\)", r"\1 BETWEEN '2026-01-15' AND '2026-01-17'", q) for q in found]


def test_postgresql_gives_the_mcc_of_each_day_and_segment(postgres):
    rig = Rig(postgres, now=T + 4 * DAY, step="1h")
    for day, cells in ((0, THREE), (1, {("a", "a"): 20, ("b", "a"): 20}), (3, THREE)):
        rig.send(pairs(cells, T + day * DAY, segments={"day": str(day)}) + pairs(THREE, T, "other"))
    days, segments = map(rig.advance().sql, queries("rawSql"))
    mcc = approx(matthews_corrcoef(*zip(*THREE, strict=True), sample_weight=list(THREE.values())))
    assert [(model, value and float(value)) for _, model, value in days] == [("m", mcc), ("m", None)]
    assert [(name, n, value and float(value)) for _, name, n, value in segments] == [
        ("day=1", 40, None),
        ("day=0", 54, mcc),
    ]


def test_prometheus_answers_every_query(collapsed, tmp_path):
    rig = collapsed(windows=["1h"])

    def answers():
        found = [ask("query", query=query).get("result") for query in queries("expr")]
        return all(found) and [float(rows[0]["value"][1]) for rows in found]

    with serving(rig) as url, scraping(url, tmp_path, scrape_interval="2s") as ask:
        pages, _, _, unmatched, mcc, n, precision, recall, _ = eventually(answers, 90)
        offered = [
            ask(f"label/{found[2]}/values", **{"match[]": found[1]})
            for variable in DASHBOARD["templating"]["list"]
            if (found := re.fullmatch(r"label_values\((\w+), (\w+)\)", variable["query"]))
        ]
    window = rig.model("m")["windows"]["1h"]
    assert (mcc, n, precision, recall) == approx((window["mcc"], 2760, 1000 / 1150, 1000 / 1380))
    assert pages == sum(alert["severity"] == "page" for alert in rig.status()["alerts"]) > 0
    assert (unmatched, offered) == (0, [["m"], ["1h"]])

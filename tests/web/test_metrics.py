import math
import re
import subprocess
from pathlib import Path

import pytest
from prometheus_client.parser import text_string_to_metric_families

from monitor.web.metric_names import Metric
from tests.support.kafka import eventually
from tests.support.prometheus import installed, scraping
from tests.support.rig import Rig, T, pairs
from tests.support.web import client, serving

ROOT = Path(__file__).parents[2]
NAMES = ["<script>", "=1+1", "a/b", "'; --", "不正検知", 'say "\\n"']
TAGS = {"team": "risk", "Cost-Centre": "7", "model": "gbm", "班": "二", "__name__": "x"}


def scraped(text):
    return [sample for family in text_string_to_metric_families(text) for sample in family.samples]


def value(samples, name, **labels):
    (found,) = (s for s in samples if s.name == f"mcc_monitor_{name}" and labels.items() <= s.labels.items())
    return found.value


@pytest.fixture
def rig(collapsed):
    rig = collapsed(windows=["5m", "1h"], models={"m": {"tags": TAGS}}, http={"read_token": "to-read"})
    for name in NAMES:
        rig.send(pairs([4, 1, 1, 4], rig.now, model=name))
    return rig.advance(rig.now + 60)


@pytest.fixture
def text(rig):
    return client(rig).get("/metrics", headers={"Authorization": "Bearer to-read"}).text


def test_metrics_say_what_status_says(rig, text):
    samples, hour = scraped(text), rig.model()["windows"]["1h"]
    assert value(samples, "mcc", model="m", window="1h", team="risk", tag_model="gbm") == hour["mcc"]
    assert value(samples, "pairs", model="m", window="1h", cost_centre="7") == hour["n"]
    assert math.isnan(value(samples, "mcc", model="m", window="5m"))
    assert value(samples, "undefined", model="m", window="5m", reason="one_predicted_class") == 1
    assert value(samples, "alerts", model="m", rule="undefined", severity="page") == 1
    assert value(samples, "events_total") == rig.status()["events"]["read"]
    assert value(samples, "rejected_events_total", reason="bad_json") == 1
    assert value(samples, "complete_to_timestamp_seconds") == T + 3660


def test_every_metric_is_exported_and_documented(text):
    names = {metric.exported for metric in Metric}
    assert {sample.name for sample in scraped(text) if sample.name.startswith("mcc_")} == names
    assert set(re.findall(r"mcc_monitor_\w+", (ROOT / "docs/api.md").read_text())) == names
    assert set(re.findall(r"mcc_monitor_\w+", (ROOT / "config/prometheus-rules.yml").read_text())) <= names


def test_a_scrape_says_when_the_database_is_away(url):
    rig = Rig(url)
    rig.database.close()
    rig.database.file.unlink()
    web = client(rig)
    assert value(scraped(web.get("/metrics").text), "database_up") == 0
    assert web.get("/api/v1/status").status_code == web.get("/readyz").status_code == 503


def test_promtool_accepts_the_metrics_and_the_rules(text):
    promtool = installed("promtool")
    subprocess.run([promtool, "check", "metrics"], input=text.encode(), check=True)
    subprocess.run([promtool, "test", "rules", ROOT / "tests/web/prometheus-rules-test.yml"], check=True)


@pytest.mark.slow
def test_prometheus_scrapes_every_name(rig, tmp_path):
    job = {"scrape_interval": "500ms", "authorization": {"credentials": "to-read"}}
    with serving(rig) as url, scraping(url, tmp_path, **job) as ask:
        rows = eventually(lambda: ask("query", query='mcc_monitor_mcc{window="5m"}').get("result"), 60)
    mccs = {row["metric"]["model"]: row["value"][1] for row in rows}
    assert mccs == dict.fromkeys(NAMES, "0.6") | {"m": "NaN"}

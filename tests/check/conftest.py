import random
import time

import pytest
import yaml

from monitor.check.examine import check
from monitor.config.load import load
from monitor.config.models import overlay


@pytest.fixture
def traffic():
    """Events of a good model over the last hours, as (predictions, outcomes)."""

    def traffic(n=200, delay=600, seed=0):
        chance, start = random.Random(seed), int(time.time()) - delay - 10 * n - 60
        said, actual = [], []
        for number in range(n):
            id, truth = f"{chance.getrandbits(64):016x}", int(chance.random() < 0.4)
            label = truth if chance.random() < 0.85 else 1 - truth
            said.append({"id": id, "model": "fraud", "ts": start + 10 * number, "prediction": label})
            actual.append({"id": id, "ts": start + 10 * number + delay, "actual": truth})
        return said, actual

    return traffic


class User:
    """Has a configuration file, checks it, and pastes in what the check prints."""

    def __init__(self, folder):
        self.path = folder / "monitor.yaml"
        self.settings = {
            "database": f"sqlite:///{folder}/db/monitor.db",
            "step": "5m",
            "windows": ["1h", 500],
        }

    def write(self, **settings):
        self.settings = overlay([self.settings, settings])
        self.path.write_text(yaml.safe_dump(self.settings))
        return self.path

    def check(self, **settings):
        self.report = check(load(self.write(**settings)), time.time())
        return self.report

    def kinds(self, level="problem"):
        return [each.kind for each in self.report.findings if each.level == level and each.kind != "channel"]

    def said(self, kind):
        return "\n".join(f"{each.text}\n{each.fix}" for each in self.report.findings if each.kind == kind)

    def paste(self):
        return self.check(**yaml.safe_load(self.report.fix))


@pytest.fixture
def user(tmp_path):
    return User(tmp_path)

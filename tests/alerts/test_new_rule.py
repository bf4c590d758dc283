"""The rule in CONTRIBUTING.md works from one new file and one new line."""

import json
import os
import re
import shutil
from pathlib import Path

from tests.support.daemon import command_in_subprocess
from tests.support.rig import T, pairs

ROOT = Path(__file__).parents[2]


def test_a_rule_is_one_file_and_one_line(tmp_path):
    for folder in ("monitor", "migrations"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    (source,) = re.findall(r"```python\n(.*?)```", (ROOT / "CONTRIBUTING.md").read_text(), re.DOTALL)
    (tmp_path / "monitor/rules/error_burst.py").write_text(source)
    rules = tmp_path / "monitor/rules/__init__.py"
    rules.write_text(
        rules.read_text().replace('    "class_mix",\n', '    "class_mix",\n    "error_burst",\n')
    )
    (tmp_path / "monitor.yaml").write_text("models: {m: {error_burst: {errors: 5}}}")
    events = pairs([9, 1, 1, 9]) + pairs([6, 4, 4, 6], T + 60) + pairs([9, 1, 1, 9], T + 120)
    (tmp_path / "events.jsonl").write_text("\n".join(map(json.dumps, events)))

    arguments = "replay", "events.jsonl", "-c", "monitor.yaml", "--db", "monitor.db", "--json"
    done = command_in_subprocess(*arguments, cwd=tmp_path, env=os.environ | {"PYTHONPATH": str(tmp_path)})
    (alert,) = json.loads(done.stdout)["alerts"]
    assert (alert["rule"], alert["severity"], alert["reason"]) == ("error_burst", "ticket", "recovered")
    assert alert["summary"] == "m made 8 mistakes in one step, at 2026-01-15 12:01 UTC"

"""Commands, from start to exit."""

import os
from pathlib import Path

from benchmarks.process import median_of, timed
from benchmarks.table import Row, within
from benchmarks.workload import Workload
from tests.support.daemon import COMMAND


def _seconds(bench, *arguments):
    return median_of(bench.repeats, lambda: timed([*COMMAND, *arguments])).seconds


def commands(bench):
    folder, work = bench.folder(), Workload(bench.pairs // 2)
    with (folder / "events.jsonl").open("w") as file:
        file.writelines(
            f"{value}\n" for records in (work.predictions(), work.outcomes()) for _, value, _ in records
        )
    yield Row(f"`replay` of {2 * work.pairs:,} JSON Lines", f"{_seconds(bench, 'replay', file.name):.2f} s")
    for name in ("census", "three-class"):
        if data := os.environ.get("MONITOR_TEST_DATA"):
            yield within(
                f"`replay` of `{name}`", _seconds(bench, "replay", *Path(data, name).glob("*.jsonl.gz")), 10
            )
        else:
            yield Row(f"`replay` of `{name}`", "not run: MONITOR_TEST_DATA is not set", "10 s")
    yield within("`--help`", _seconds(bench, "--help"), 0.4)
    yield within("`calc`", _seconds(bench, "calc", "--matrix", "[[3,1],[2,6]]"), 0.4)
    timed([*COMMAND, "replay", file.name, "--db", folder / "monitor.db"])
    yield within("`status`", _seconds(bench, "status", "--db", folder / "monitor.db"), 1)

"""Commands, from start to exit."""

import os
from pathlib import Path

from benchmarks.process import timed
from benchmarks.table import Row, within
from benchmarks.workload import Workload
from tests.support.daemon import COMMAND


def commands(bench):
    folder, work = bench.folder(), Workload(bench.pairs // 2)
    with (folder / "events.jsonl").open("w") as file:
        file.writelines(
            f"{value}\n" for records in (work.predictions(), work.outcomes()) for _, value, _ in records
        )
    yield Row(f"`replay` of {2 * work.pairs:,} JSON Lines", f"{bench.seconds('replay', file.name):.2f} s")
    for name in ("census", "three-class"):
        if data := os.environ.get("MONITOR_TEST_DATA"):
            yield within(
                f"`replay` of `{name}`", bench.seconds("replay", *Path(data, name).glob("*.jsonl.gz")), 10
            )
        else:
            yield Row(f"`replay` of `{name}`", "not run: MONITOR_TEST_DATA is not set", "10 s")
    yield within("`--help`", bench.seconds("--help"), 0.4)
    yield within("`calc`", bench.seconds("calc", "--matrix", "[[3,1],[2,6]]"), 0.4)
    timed([*COMMAND, "replay", file.name, "--db", folder / "monitor.db"])
    yield within("`status`", bench.seconds("status", "--db", folder / "monitor.db"), 1)

"""Runs the speed and memory benchmarks, and prints their table."""

import argparse
import compileall
import os
from pathlib import Path

import monitor.core.runtime
from benchmarks import backlog, commands, crowds, limits, live, partitioned, queries, remembered
from benchmarks.bench import Bench
from benchmarks.table import HEADER

GROUPS = {
    group.__name__: group
    for group in (
        backlog.peers,
        backlog.shapes,
        backlog.formats,
        partitioned.partitioned,
        remembered.remembered,
        live.step,
        live.paging,
        live.idle,
        commands.commands,
        queries.queries,
        limits.limits,
        crowds.crowds,
    )
}


def main():
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("groups", nargs="*", metavar="GROUP", help=f"some of: {', '.join(GROUPS)}")
    parser.add_argument("--events", type=int, default=4_000_000, help="the size of a backlog")
    parser.add_argument("--repeats", type=int, default=3, help="runs of each, of which the median counts")
    options = parser.parse_args()
    if unknown := set(options.groups) - set(GROUPS):
        parser.error(f"no group is called {', '.join(unknown)}")
    # As the command and an installed package have it.
    monitor.core.runtime.tune()
    compileall.compile_dir(Path(monitor.__file__).parent, quiet=1)
    print(f"On {os.cpu_count()} cores, which the broker shares.\n\n{HEADER}")
    with Bench(options.events // 2, options.repeats) as bench:
        for name in options.groups or GROUPS:
            for row in GROUPS[name](bench):
                print(row, flush=True)


if __name__ == "__main__":
    main()

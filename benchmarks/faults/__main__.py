"""`python -m benchmarks.faults [WORD...]` runs the scenarios whose name has any of the words, or all."""

import argparse
import signal
import sys
import time
from contextlib import ExitStack
from functools import cache

from benchmarks.faults import brokers, offsets, outages, postgresql, soak, workers
from monitor.demo.broker import Broker
from tests.support.cluster import ThreeBrokers
from tests.support.postgres import Postgres

_LARGE, _SMALL = 2_000_000, 500_000


def scenarios(broker, cluster, postgres, seed):
    def on_each(name, scenario, **sizes):
        return {
            f"{name}, SQLite": lambda: scenario(broker, None, seed, **sizes),
            f"{name}, PostgreSQL": lambda: scenario(broker, postgres.create_database(), seed, **sizes),
        }

    outage = {"events": _SMALL, "behind": "20s"}
    return {
        **on_each("100 kills", workers.kills, events=_LARGE, times=100),
        **on_each("3 freezes past the lease", workers.freezes, events=_SMALL, times=3),
        "Frozen with SQLite's lock": lambda: outages.frozen_with_the_lock(broker, seed, **outage),
        "Broker stopped; PostgreSQL stopped, frozen, restarted": lambda: outages.restarts(
            broker, postgres, seed, **outage
        ),
        **on_each("A failure at each step of a commit", outages.failed_commits, events=_SMALL),
        "Full disk; cache overwritten, deleted": lambda: outages.full_disk(broker, seed, **outage),
        "Database locked for 60 s, twice": lambda: outages.locked(broker, seed, **outage, seconds=60),
        "3 partitioned workers: 4 killed, 2 stopped, 2 frozen": lambda: workers.partitioned(
            broker, postgres.create_database(), seed, events=_LARGE, times=8
        ),
        "Rebalances between predictions and outcomes": lambda: offsets.late_outcomes(
            broker, postgres.create_database()
        ),
        "Topics made anew, shorter": lambda: offsets.broken_offsets(broker, 1),
        "Topics made anew, longer": lambda: offsets.broken_offsets(broker, 3),
        "Offsets lost to retention": lambda: offsets.broken_offsets(broker, "retention"),
        **{
            f"3 brokers: {name}": lambda scenario=scenario: scenario(cluster(), seed, **outage)
            for name, scenario in brokers.SCENARIOS.items()
        },
        **postgresql.scenarios(broker, postgres, seed, _SMALL),
        # A tenth of the horizon must hold enough batches for their merged run to go to the cache.
        "Soak of ten horizons": lambda: soak.soak(broker, seed, horizon=60, rate=20_000),
    }


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.faults", description=__doc__)
    parser.add_argument("words", nargs="*")
    parser.add_argument("--seed", type=int, default=1)
    arguments, failed = parser.parse_args(), False
    print("| Faults | Events | Alerts | Repeats | Wrong | Seconds | Notes |\n|---|--:|--:|--:|--:|--:|---|")
    with Broker() as broker, Postgres(durable=True) as postgres, ExitStack() as servers:
        cluster = cache(lambda: servers.enter_context(ThreeBrokers()))
        for name, scenario in scenarios(broker, cluster, postgres, arguments.seed).items():
            if not arguments.words or any(word.lower() in name.lower() for word in arguments.words):
                began = time.monotonic()
                try:
                    events, pages, repeats, note, mistakes = scenario()
                except AssertionError as error:
                    events, pages, repeats, note, mistakes = 0, 0, 0, "did not finish", [str(error)]
                cells = (
                    name,
                    f"{events:,}",
                    pages,
                    repeats,
                    len(mistakes),
                    round(time.monotonic() - began),
                    note,
                )
                print("|", " | ".join(map(str, cells)), "|", flush=True)
                sys.stderr.writelines(f"{name}: {mistake}\n" for mistake in mistakes)
                failed |= bool(mistakes)
    sys.exit(failed)


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that it ends what it started
    main()

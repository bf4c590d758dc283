"""python -m benchmarks.detection [--years N] [--only delay|quiet]"""

import argparse

import numpy as np
from rich.console import Console
from rich.progress import track
from rich.table import Table

from benchmarks.detection.delay import delays
from benchmarks.detection.detectors import PRODUCT
from benchmarks.detection.quiet import false_findings
from benchmarks.detection.streams import CHANGES, FAMILIES, HARD_FAMILIES

console = Console(width=180)


def each_kind(families, description):
    kinds = [(family, kind) for family, kinds in families.items() for kind in kinds]
    return enumerate(track(kinds, description, console=Console(stderr=True), transient=True))


def delay_tables(years, seed):
    cases = {}  # by detector: (family, change, delay ÷ the product's, share missed)
    own = Table("Family", "Stream", *CHANGES, title="The product's mean delay, in pairs")
    for number, (family, kind) in each_kind(FAMILIES, "Delays"):
        results = delays(kind, years, [seed, number])
        for (name, change), (delay, missed) in results.items():
            cases.setdefault(name, []).append((family, change, delay / results[PRODUCT, change][0], missed))
        pairs = [f"{results[PRODUCT, one][0]:,.0f}" if (PRODUCT, one) in results else "" for one in CHANGES]
        own.add_row(family, kind.name, *pairs)

    groups = [*FAMILIES, *CHANGES]
    table = Table(
        "Detector", "All", *groups, "Missed", title="Delay ÷ the product's, at one false page a year"
    )
    for name, rows in sorted(cases.items(), key=lambda item: geometric_mean(item[1])):
        by_group = [f"{geometric_mean([row for row in rows if group in row[:2]]):.1f}" for group in groups]
        missed = np.mean([row[3] for row in rows])
        table.add_row(", ".join(name), f"{geometric_mean(rows):.2f}", *by_group, f"{missed:.0%}")
    return own, table


def geometric_mean(rows):
    return np.exp(np.mean([np.log(row[2]) for row in rows]))


def quiet_table(years, seed):
    rates = {}
    for number, (family, kind) in each_kind(FAMILIES | HARD_FAMILIES, "False findings"):
        rates.setdefault(family, []).append(false_findings(kind, years, [seed, number, 1]))
    columns = "Streams", "Model-years", "Whole model", "Its segments", "Both", "Both, worst stream"
    table = Table(*columns, title="False findings a model-year, at the defaults")
    for family, rows in rates.items():
        both = np.sum(rows, axis=1)
        figures = *np.mean(rows, axis=0), both.mean(), both.max()
        table.add_row(family, str(years * len(rows)), *(f"{figure:.2f}" for figure in figures))
    return table


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.detection")
    parser.add_argument("--years", type=int, default=1, help="of healthy traffic for each kind of stream")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", choices=["delay", "quiet"])
    options = parser.parse_args()
    if options.only != "quiet":
        console.print(*delay_tables(options.years, options.seed))
    if options.only != "delay":
        console.print(quiet_table(options.years, options.seed))


if __name__ == "__main__":
    main()

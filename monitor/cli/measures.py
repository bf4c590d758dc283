"""Measures, for people."""

from typing import TYPE_CHECKING

from monitor.cli.output import Cell, say, table

if TYPE_CHECKING:
    from monitor.stats.measure import Measure

_MOST_CLASSES_SHOWN = 12


def figure(value: float | None) -> str:
    return "-" if value is None else f"{value:.3f}"


def mcc(measure: "Measure") -> Cell:
    if measure["undefined"] == "no_data":
        return "no data", "dim"
    if measure["undefined"]:
        return f"undefined: {measure['undefined'].replace('_', ' ')}", "yellow"
    return figure(measure["mcc"])


def interval(measure: "Measure") -> str:
    return "" if measure["mcc"] is None else f"{measure['mcc_low']:.3f} to {measure['mcc_high']:.3f}"


def adjusted(measure: "Measure") -> str:
    reading = measure["adjusted"]
    return "{mcc:.3f} ({mcc_low:.3f} to {mcc_high:.3f})".format(**reading) if reading else ""


HEADERS = "MCC", "95% interval", "pairs", "precision", "recall"


def cells(measure: "Measure") -> list[Cell]:
    """Returns a row to go under HEADERS."""
    rates = [figure(measure["metrics"].get(name)) if measure["n"] else "" for name in ("precision", "recall")]
    return [mcc(measure), (interval(measure), "dim"), f"{measure['n']:,}", *rates]


def print_matrix(measure: "Measure", indent: int = 0) -> None:
    labels = measure["labels"]
    if len(labels) > _MOST_CLASSES_SHOWN:
        say(f"{' ' * indent}{len(labels)} classes: --json has the matrix.", "dim")
    elif labels:
        rows = [
            [
                label,
                *(f"{n:,}" for n in row),
                *(figure(measure["per_class"][label][rate]) for rate in ("precision", "recall")),
            ]
            for label, row in zip(labels, measure["matrix"], strict=True)
        ]
        table(["actual \\ predicted", *labels, "precision", "recall"], rows, indent=indent)

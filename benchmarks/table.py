"""The table that a run prints."""

from typing import NamedTuple

HEADER = "| Work | Measured | Target | Met |\n|---|---|---|---|"


class Row(NamedTuple):
    work: str
    measured: str
    target: str = ""
    met: bool | None = None

    def __str__(self):
        met = {True: "yes", False: "**no**", None: ""}[self.met]
        return f"| {self.work} | {self.measured} | {self.target} | {met} |"


def within(work, seconds, limit):
    return Row(work, f"{seconds:.2f} s", f"{limit:g} s", seconds <= limit)

"""Printing. Users' text stays text: it is never read as markup, and cannot steer the terminal."""

import sys
from collections.abc import Iterable, Sequence
from functools import cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.console import Console

# A cell's text, or its text and its Rich style.
Cell = str | tuple[str, str]


def printable(text: str) -> str:
    return (
        text
        if text.isprintable()
        else "".join(c if c.isprintable() or c == "\u3000" else ascii(c)[1:-1] for c in text)
    )


@cache
def console(*, stderr: bool = False) -> "Console":
    from rich.console import Console

    return Console(stderr=stderr, markup=False, highlight=False, emoji=False)


def print_json(value: object) -> None:
    import msgspec

    sys.stdout.buffer.write(msgspec.json.format(msgspec.json.encode(value), indent=2) + b"\n")
    sys.stdout.flush()


def say(text: str = "", style: str | None = None) -> None:
    console().print(printable(text), style=style, soft_wrap=True)


def table(headers: Sequence[str], rows: Iterable[Sequence[Cell]], *, left: int = 1, indent: int = 0) -> None:
    """Prints a table, aligned right after the first `left` columns. No figure is cut to fit."""
    from rich.cells import cell_len

    lines = [[(printable(header), "bold") for header in headers]] if any(headers) else []
    lines += [
        [(printable(c), "") if isinstance(c, str) else (printable(c[0]), c[1]) for c in row] for row in rows
    ]
    widths = [max(cell_len(text) for text, _ in column) for column in zip(*lines, strict=True)]

    def padded(number: int, text: str, style: str) -> str:
        padding = " " * (widths[number] - cell_len(text))
        return _styled(text, style) + padding if number < left else padding + _styled(text, style)

    for line in lines:
        print((" " * indent + "  ".join(padded(number, *cell) for number, cell in enumerate(line))).rstrip())


def _styled(text: str, style: str) -> str:
    from rich.style import Style

    coloured = style and console().color_system and not console().no_color
    return Style.parse(style).render(text) if coloured else text

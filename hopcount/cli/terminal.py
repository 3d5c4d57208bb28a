"""Printing. Text from visitors and other users never reaches the terminal as a control code."""

import re
import sys
from collections.abc import Iterable, Sequence
from typing import Annotated

import msgspec
import typer
from rich.cells import cell_len

AsJson = Annotated[bool, typer.Option("--json", help="Print JSON, for scripts.")]

_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def printable(text: str) -> str:
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], text)


def counted(number: int, one: str, many: str | None = None) -> str:
    return f"{number:,} {one if number == 1 else many or one + 's'}"


def print_json(value: object) -> None:
    print(msgspec.json.encode(value).decode())


def warn(text: str) -> None:
    print(printable(text), file=sys.stderr)


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Columns are padded but never cut or wrapped, so that a pipe gets every character."""
    table = [header, *rows]
    numeric = [any(isinstance(row[i], int | float) for row in table) for i in range(len(header))]
    cells = [[printable("" if value is None else str(value)) for value in row] for row in table]
    widths = [min(60, max(map(cell_len, column))) for column in zip(*cells, strict=True)]
    for row in cells:
        padded = []
        for cell, width, right in zip(row, widths, numeric, strict=True):
            gap = " " * (width - cell_len(cell))
            padded.append(gap + cell if right else cell + gap)
        print("  ".join(padded).rstrip())

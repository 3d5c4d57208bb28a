"""CSV that a spreadsheet reads as text, never as a formula."""

import re
from collections.abc import Iterable, Sequence
from datetime import datetime
from itertools import repeat
from numbers import Number
from operator import is_
from types import NoneType
from typing import Any

BOM = "\ufeff".encode()  # Without it, Excel reads UTF-8 as a legacy code page.

# Text that already looks escaped is escaped once more, so that reading it back is exact.
FORMULA = re.compile(r"'*(?:\s*[=+\-@]|[\t\r\n])")
_WORDS = {True: '"true"', False: '"false"', None: '""'}


def escape(text: str) -> str:
    return f"'{text}" if FORMULA.match(text) else text


def unescape(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and FORMULA.match(cell) else cell


def written(moment: datetime) -> str:
    """Always with its fraction, as pandas takes the form of a column from its first value."""
    return moment.isoformat(timespec="microseconds")


def _quoted(text: str) -> str:
    # Quoting all text keeps a cell whole where the list separator is a semicolon.
    return '"' + text.replace('"', '""') + '"'


def _cell(value: object) -> str:
    if isinstance(value, str):
        return _quoted(escape(value))
    if isinstance(value, datetime):
        return f'"{written(value)}"'
    if value is None or isinstance(value, bool):
        return _WORDS[value]
    return str(value) if isinstance(value, Number) else _quoted(str(value))


def _cells(column: Sequence[Any]) -> Iterable[str]:
    """Most columns hold one kind of value, and so need no question for each cell."""
    if column[0] is column[-1] and all(map(is_, column, repeat(column[0]))):
        return [_cell(column[0])] * len(column)
    kinds = set(map(type, column))
    if kinds == {int}:
        return map(str, column)
    if kinds <= {bool, NoneType}:
        return map(_WORDS.__getitem__, column)
    if kinds <= {str, NoneType} and not any(map(FORMULA.match, filter(None, column))):
        return [_quoted(text) if text else '""' for text in column]
    return map(_cell, column)


def csv_of_columns(columns: Iterable[Sequence[object]]) -> bytes:
    """The same as `csv.writer` with QUOTE_NONNUMERIC, which takes several times as long."""
    rows = zip(*map(_cells, filter(None, columns)), strict=True)
    return "\r\n".join([*map(",".join, rows), ""]).encode()


def csv_lines(rows: Iterable[Iterable[object]]) -> bytes:
    return csv_of_columns(zip(*rows, strict=True))

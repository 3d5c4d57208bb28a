"""CSV that a spreadsheet reads as text, never as a formula."""

import csv
import io
import re
from collections.abc import Iterable
from datetime import datetime

BOM = "\ufeff".encode()  # Without it, Excel reads UTF-8 as a legacy code page.

# Text that already looks escaped is escaped once more, so that reading it back is exact.
_FORMULA = re.compile(r"'*(?:\s*[=+\-@]|[\t\r\n])")


def escape(text: str) -> str:
    return f"'{text}" if _FORMULA.match(text) else text


def unescape(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def _cell(value: object) -> object:
    if isinstance(value, str):
        return escape(value)
    if isinstance(value, bool):
        return "true" if value else "false"
    return value.isoformat() if isinstance(value, datetime) else value


def csv_lines(rows: Iterable[Iterable[object]]) -> bytes:
    text = io.StringIO()
    # Quoting all text keeps a cell whole where the list separator is a semicolon.
    csv.writer(text, quoting=csv.QUOTE_NONNUMERIC).writerows(map(_cell, row) for row in rows)
    return text.getvalue().encode()

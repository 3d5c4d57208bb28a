"""Workbooks, JSON documents and SQL dumps, rewritten as the CSV or JSON Lines that imports read."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import IO, Any
from zipfile import BadZipFile, ZipFile

import msgspec

from schemas.problems import TooLarge, Unreadable
from services.spreadsheet import BOM, escape
from services.transfer.records import MAX_LINE, Columns

MAX_UNPACKED = 1024**3
_MAX_SHARED_TEXT = 128 * 1024**2  # A workbook's texts are all held in memory.
_HEAD = 256 * 1024
_LISTS = ("links", "data", "shortUrls.data", "visits.data")  # Where peers' documents have theirs.
_ARRAY = re.compile(rb"\s*\[\s*[{\]]")
_STATEMENT = r"(CREATE TABLE(?: IF NOT EXISTS)?|(?:INSERT(?: IGNORE)?|REPLACE) INTO) +([^\s(]+)"
_DUMP = re.compile(rf"^(?:{_STATEMENT}\s*(?:\(|VALUES)|-- (?:MySQL|MariaDB) dump)".encode(), re.M)


def _head(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(_HEAD).removeprefix(BOM)


def is_dump(path: Path) -> bool:
    head = _head(path)
    starts_as_sql = re.match(rb"\s*(--|/\*|#|(SET|CREATE|INSERT|REPLACE|DROP|USE|START) )", head)
    return bool(starts_as_sql and _DUMP.search(head))


def unpack(path: Path, columns: Columns, into: IO[bytes]) -> bool:
    """False, with nothing written, for a file that is none of these."""
    head = _head(path)
    if head.startswith(b"PK\3\4"):
        _write_csv(_sheet_rows(path), into)
    elif (prefix := _list_in(head, columns)) is not None:
        _write_items(path, prefix, into)
    elif is_dump(path):
        _write_csv(_dump_rows(path, columns), into)
    else:
        return False
    into.flush()
    return True


def _write_csv(rows: Iterable[Sequence[object]], into: IO[bytes]) -> None:
    text = io.TextIOWrapper(into, "utf-8", "surrogateescape", newline="")
    writer = csv.writer(text)
    for row in rows:
        writer.writerow([escape(cell) if isinstance(cell, str) else cell for cell in row])
    text.detach()


def _sheet_rows(path: Path) -> Iterator[Sequence[object]]:
    import openpyxl

    try:
        with ZipFile(path) as archive:
            sizes = {each.filename: each.file_size for each in archive.infolist()}
        shared = sum(size for name, size in sizes.items() if "/worksheets/" not in name)
        if sum(sizes.values()) > MAX_UNPACKED or shared > _MAX_SHARED_TEXT:
            raise TooLarge("The workbook is too large. Save it as CSV UTF-8.")
        with (
            path.open("rb") as file,
            closing(openpyxl.load_workbook(file, read_only=True, data_only=True)) as book,
        ):
            shown = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
            for sheet in shown:
                sheet.reset_dimensions()  # Many writers state it wrongly.
            filled = [sheet for sheet in shown if any(map(any, sheet.iter_rows(values_only=True)))]
            if len(filled) > 1:
                names = ", ".join(repr(sheet.title) for sheet in filled[:5])
                raise Unreadable(f"The workbook has several sheets ({names}). Keep only one.")
            width = 0
            for sheet in filled:
                for row in sheet.iter_rows(values_only=True):
                    width = max(width, len(row))
                    yield [*row, *[None] * (width - len(row))]
    except (BadZipFile, KeyError, ValueError, TypeError, SyntaxError, OSError):
        raise Unreadable("The file is a ZIP but no .xlsx workbook. Unpack it first.") from None


def _list_in(head: bytes, columns: Columns) -> str | None:
    """The path to the records of a JSON document. None for JSON Lines and all else."""
    if _ARRAY.match(head):
        return "item"
    if not head.lstrip().startswith(b"{"):
        return None
    import ijson

    keys: list[str] = []
    try:
        for prefix, event, value in ijson.parse(head):
            if event == "map_key" and not prefix:
                keys.append(value)
            elif event == "start_array" and prefix in _LISTS:
                is_a_record = columns.required & columns.places(tuple(keys)).keys()
                return None if is_a_record else f"{prefix}.item"
    except (ijson.JSONError, ValueError):
        pass  # The head ends somewhere, and a second line is no part of the first.
    return None


def _write_items(path: Path, prefix: str, into: IO[bytes]) -> None:
    import ijson

    with path.open("rb") as file:
        file.seek(len(BOM) if file.read(len(BOM)) == BOM else 0)
        try:
            for item in ijson.items(file, prefix, use_float=True):
                into.write(msgspec.json.encode(item) + b"\n")
        except (ijson.JSONError, ValueError, RecursionError) as error:
            cause = str(error).partition("\n")[0][:100]
            raise Unreadable(f"The file is not whole JSON in UTF-8: {cause}") from None


def _statements(path: Path) -> Iterator[tuple[int, str, str]]:
    """Each one's first line, table and text. A dump escapes the line ends within its values."""
    with path.open(encoding="utf-8-sig", errors="surrogateescape") as file:
        first, table, text = 0, "", ""
        for number, line in enumerate(iter(lambda: file.readline(4 * MAX_LINE), ""), 1):
            if not table and (found := re.match(_STATEMENT, line)):
                first, table = number, found[2]
            if table:
                if len(text := text + line) >= 4 * MAX_LINE:
                    raise TooLarge(f"The statement on line {first} is too long. Dump in parts.")
                if line.rstrip().endswith(";"):
                    yield first, table, text
                    table = text = ""
    if table:
        raise Unreadable(f"The dump ends within the statement on line {first}.")


def _dump_rows(path: Path, columns: Columns) -> Iterator[Sequence[object]]:
    """The header and the rows of the one table that has our columns."""
    from sqlglot import exp, parse_one
    from sqlglot.errors import SqlglotError

    def value(cell: Any) -> object:
        if isinstance(cell, exp.Null):
            return None
        return cell.this if isinstance(cell, exp.Literal | exp.Boolean) else cell.sql("mysql")

    names: dict[str, tuple[str, ...]] = {}
    chosen: tuple[str, tuple[str, ...]] | None = None
    for line, table, text in _statements(path):
        if table in names and not columns.suit(names[table]):
            continue
        try:
            statement = parse_one(re.sub("^REPLACE", "INSERT", text), read="mysql")
        except (SqlglotError, RecursionError):
            if text.startswith("CREATE"):
                continue  # It may be another program's table. Ours then lacks its names, below.
            raise Unreadable(f"The statement on line {line} is not MySQL's SQL.") from None
        if isinstance(schema := statement.this, exp.Schema):
            parts = schema.expressions
            names[table] = tuple(
                x.name for x in parts if type(x) in (exp.ColumnDef, exp.Identifier)
            )
        if not isinstance(statement, exp.Insert):
            continue
        if table not in names:
            raise Unreadable(f"The dump lacks the columns' names of {table}. Add its structure.")
        if not columns.suit(names[table]):
            continue
        if not chosen:
            chosen = table, names[table]
            yield names[table]
        if chosen != (table, names[table]):
            raise Unreadable(f"Both {chosen[0]} and {table} could be meant. Dump only one.")
        for row in statement.expression.expressions:
            yield [value(cell) for cell in row.expressions]

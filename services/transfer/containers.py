"""Workbooks, JSON documents and SQL dumps, rewritten as the CSV or JSON Lines that imports read."""

import csv
import io
import re
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from io import StringIO
from itertools import islice
from pathlib import Path
from typing import IO, Any
from zipfile import BadZipFile, ZipFile

import msgspec

from schemas.problems import TooLarge, Unreadable
from services.spreadsheet import BOM, escape
from services.transfer.records import MAX_DEPTH, MAX_LINE, Columns

MAX_UNPACKED = 1024**3
_MAX_SHARED_TEXT = 128 * 1024**2  # A workbook's texts are all held in memory.
_HEAD = 256 * 1024
_LISTS = ("", "links", "data", "shortUrls.data", "visits.data")  # Where documents have theirs.
_DEPTHS = {"start_map": 1, "start_array": 1, "end_map": -1, "end_array": -1}
_MOST_ROWS, _MOST_COLUMNS = 2**20, 500  # A small workbook can name any cell.
_ARRAY = re.compile(rb"\s*\[\s*[{\]]")
_STATEMENT = r"(CREATE TABLE(?: IF NOT EXISTS)?|(?:INSERT(?: IGNORE)?|REPLACE) INTO) +([^\s(]+)"
_DUMP = re.compile(rf"^(?:{_STATEMENT}\s*(?:\(|VALUES)|-- (?:MySQL|MariaDB) dump)".encode(), re.M)

Events = Iterator[tuple[str, Any]]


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
    elif _is_document(head, columns):
        _write_items(path, columns, into)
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


def _cells(sheet: Any) -> Iterator[Sequence[object]]:
    return (row[:_MOST_COLUMNS] for row in islice(sheet.iter_rows(values_only=True), _MOST_ROWS))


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
            filled = [sheet for sheet in shown if any(map(any, _cells(sheet)))]
            if len(filled) > 1:
                names = ", ".join(repr(sheet.title) for sheet in filled[:5])
                raise Unreadable(f"The workbook has several sheets ({names}). Keep only one.")
            width = 0
            for sheet in filled:
                for row in _cells(sheet):
                    width = max(width, len(row))
                    yield [*row, *[None] * (width - len(row))] if row else ()
    except (BadZipFile, KeyError, ValueError, TypeError, SyntaxError, OSError):
        raise Unreadable("The file is a ZIP but no .xlsx workbook. Unpack it first.") from None


def _enter_list(events: Events, columns: Columns) -> bool:
    """Reads up to the records of a JSON document. False for JSON Lines."""
    path: list[str] = []
    keys: list[str] = []
    for event, value in events:
        if event == "map_key":
            path[-1] = value
            keys += [value] * (len(path) == 1)
        elif event == "start_array" and len(path) <= 2 and ".".join(path) in _LISTS:
            return not columns.required & columns.places(tuple(keys)).keys()
        elif event.startswith("start_"):
            path.append("?")
        elif event.startswith("end_"):
            path.pop()
            if not path:
                break
    return False


def _is_document(head: bytes, columns: Columns) -> bool:
    if not head.lstrip().startswith(b"{"):
        return bool(_ARRAY.match(head))
    import ijson

    try:
        return _enter_list(ijson.basic_parse(head), columns)
    except (ijson.JSONError, ValueError):
        return False  # The head ends somewhere, and a second line is no part of the first.


def _write_items(path: Path, columns: Columns, into: IO[bytes]) -> None:
    import ijson

    with path.open("rb") as file:
        file.seek(start := len(BOM) if file.read(len(BOM)) == BOM else 0)
        events = ijson.basic_parse(file, use_float=True)
        try:
            _enter_list(events, columns)
            item, depth = ijson.ObjectBuilder(), 0
            for event, value in events:
                if (depth := depth + _DEPTHS.get(event, 0)) < 0:
                    break
                item.event(event, value)
                if not depth:
                    into.write(msgspec.json.encode(item.value) + b"\n")
                    item, start = ijson.ObjectBuilder(), file.tell()
                elif depth > MAX_DEPTH or file.tell() - start > MAX_LINE:
                    raise TooLarge(f"An item is too deep, or longer than {MAX_LINE:,} characters.")
            deque(events, 0)  # A second document after it is a fault, not something to leave out.
        except (ijson.JSONError, ValueError, RecursionError) as error:
            cause = str(error).partition("\n")[0][:100]
            raise Unreadable(f"The file is not whole JSON in UTF-8: {cause}") from None


def _statements(path: Path) -> Iterator[tuple[int, str, str]]:
    """Each one's first line, table and text. A dump escapes the line ends within its values."""
    with path.open(encoding="utf-8-sig", errors="surrogateescape") as file:
        first, table, text = 0, "", StringIO()
        for number, line in enumerate(iter(lambda: file.readline(4 * MAX_LINE), ""), 1):
            if not table and (found := re.match(_STATEMENT, line)):
                first, table = number, found[2]
            if table:
                text.write(line)
                if text.tell() >= 4 * MAX_LINE:
                    raise TooLarge(f"The statement on line {first} is too long. Dump in parts.")
                if line.rstrip().endswith(";"):
                    yield first, table, text.getvalue()
                    table, text = "", StringIO()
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

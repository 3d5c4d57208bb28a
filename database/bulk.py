"""Many rows at once. Values are converted a column at a time, where SQLAlchemy takes each alone.

What is stored is what SQLAlchemy would store, so either can read what the other wrote.
"""

import sqlite3
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import UTC, datetime
from functools import lru_cache, partial
from itertools import chain
from typing import Any

import msgspec
from sqlalchemy import (
    JSON,
    Boolean,
    ColumnElement,
    Dialect,
    Select,
    Table,
    TypeDecorator,
    bindparam,
    exc,
    literal_column,
    select,
)
from sqlalchemy.ext.asyncio import AsyncConnection
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.compiler import SQLCompiler
from sqlalchemy.sql.functions import FunctionElement
from sqlalchemy.types import NullType

from database.tables import Instant

Values = Sequence[Any]  # Of one row, or of one column.
Columns = dict[str, Values]
_Conversions = dict[type | None, Callable[[Values], Values]]

# SQLite's search index writes a segment for each statement, so a statement takes many rows.
# Few sizes are used, as each is compiled and kept.
_ROWS_PER_STATEMENT = (1000, 250, 100)
_MAX_PARAMETERS = 32_766


def _json_texts(values: Values) -> Values:
    # An encoded value holds no line break.
    return msgspec.json.Encoder().encode_lines(values).decode().split("\n")[:-1]


def _time_texts(moments: Values) -> Values:
    return [m and m.astimezone(UTC).isoformat(" ", "microseconds")[:-6] for m in moments]


def _times(texts: Values) -> Values:
    return [text and datetime.fromisoformat(text + "Z") for text in texts]


def _mapped(meanings: dict[Any, Any], values: Values) -> Values:
    return list(map(meanings.get, values))


_TO_POSTGRES: _Conversions = {JSON: _json_texts}
_TO_SQLITE: _Conversions = {
    JSON: _json_texts,
    Instant: _time_texts,
    Boolean: partial(_mapped, {False: 0, True: 1}),  # The driver is slow to bind a bool.
}
_FROM_SQLITE: _Conversions = {
    JSON: lambda texts: msgspec.json.decode(f"[{','.join(texts)}]"),
    Instant: _times,
    Boolean: partial(_mapped, {0: False, 1: True}),
}


@lru_cache(maxsize=256)
def _kind(column_type: object) -> type | None:
    return next((kind for kind in (JSON, Instant, Boolean) if isinstance(column_type, kind)), None)


def _by_column(rows: Sequence[Values], width: int) -> list[Values]:
    flat = list(chain.from_iterable(rows))
    assert len(flat) == len(rows) * width
    return [flat[place::width] for place in range(width)]


def _converted(
    columns: Iterable[ColumnElement[Any]], given: Iterable[Values], conversions: _Conversions
) -> list[Values]:
    converted = []
    for column, values in zip(columns, given, strict=True):
        if convert := conversions.get(_kind(column.type)):
            values = [*convert(values[:1])] * len(values) if _same(values) else convert(values)
        converted.append(values)
    return converted


def _same(values: Values) -> bool:
    return values[0] == values[-1] and values.count(values[0]) == len(values)


async def read_columns(connection: AsyncConnection, query: Select[*tuple[Any, ...]]) -> Columns:
    """The result by column name, or an empty dictionary if it has no rows.

    Its columns hold no bytes and no fractions, which SQLite cannot put in JSON as they are.
    """
    columns = query.selected_columns
    if connection.dialect.name == "sqlite":
        # The driver takes a lock for each value, so SQLite gives them all as one.
        arrays = ", ".join(map("json_group_array([{}])".format, columns.keys()))
        whole: Select[str] = select(literal_column(f"json_array({arrays})"))
        result = await connection.execute(whole.select_from(query.subquery()))
        found = msgspec.json.decode(result.scalar_one())
        found = found[0] and _converted(columns, found, _FROM_SQLITE)
    else:
        with await connection.execute(query) as result:
            found = _by_column(result.cursor.fetchall(), len(columns))
    return dict(zip(columns.keys(), found, strict=True)) if found and found[0] else {}


async def insert_rows(
    connection: AsyncConnection, table: Table, rows: Sequence[Values], names: Sequence[str] = ()
) -> None:
    """Each row has a value for each of `names`, by default for each column of the table.

    It must not be a transaction's first statement, since the driver would not begin one.
    """
    if not rows:
        return
    names = names or table.c.keys()
    columns = [table.c[name] for name in names]
    given = _by_column(rows, len(columns))
    driver = (await connection.get_raw_connection()).driver_connection
    if connection.dialect.name == "sqlite":
        await _insert(driver, table.name, names, _converted(columns, given, _TO_SQLITE))
    else:
        await _copy(driver, table.name, names, _converted(columns, given, _TO_POSTGRES))


def _parts(rows: Sequence[Values]) -> Iterator[Sequence[Values]]:
    sizes = [size for size in _ROWS_PER_STATEMENT if size * len(rows[0]) <= _MAX_PARAMETERS]
    start = 0
    while left := len(rows) - start:
        size = next((size for size in sizes if size <= left), left)
        yield rows[start : start + size]
        start += size


async def _insert(driver: Any, table: str, names: Sequence[str], columns: list[Values]) -> None:
    # Most of a link's options are usually unset, and the driver is slowest to bind None.
    marks = ["NULL" if values[0] is None and _same(values) else "?" for values in columns]
    bound = (values for values, mark in zip(columns, marks, strict=True) if mark == "?")
    # OR FAIL spares SQLite a journal for the statement. A failure undoes the whole transaction.
    head = f"INSERT OR FAIL INTO [{table}] ([{'], ['.join(names)}]) VALUES "
    try:
        for part in _parts(list(zip(*bound, strict=True))):
            statement = head + ",".join([f"({','.join(marks)})"] * len(part))
            await driver.execute_fetchall(statement, tuple(chain.from_iterable(part)))
    except sqlite3.IntegrityError as error:
        raise exc.IntegrityError(head, None, error) from None


async def _copy(driver: Any, table: str, names: Sequence[str], columns: list[Values]) -> None:
    from asyncpg import IntegrityConstraintViolationError

    try:
        await driver.copy_records_to_table(table, columns=names, records=zip(*columns, strict=True))
    except IntegrityConstraintViolationError as error:
        raise exc.IntegrityError(f"COPY {table}", None, error) from None


class _Texts(TypeDecorator[Sequence[str]]):
    impl = NullType
    cache_ok = True

    def process_bind_param(self, value: Sequence[str] | None, dialect: Dialect) -> object:
        return msgspec.json.encode(value).decode() if dialect.name == "sqlite" else value


class _Among(FunctionElement[bool]):
    inherit_cache = True


@compiles(_Among)
def _compile_among(element: _Among, compiler: SQLCompiler, **options: Any) -> str:
    column, texts = (compiler.process(part, **options) for part in element.clauses)
    if compiler.dialect.name == "sqlite":
        return f"{column} IN (SELECT value FROM json_each({texts}))"
    return f"{column} = ANY({texts})"


def among(column: ColumnElement[str], parameter: str) -> ColumnElement[bool]:
    """Like `in_`, but the list of texts is one parameter, so it may have any length."""
    return _Among(column, bindparam(parameter, type_=_Texts()))

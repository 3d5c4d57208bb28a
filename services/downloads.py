"""Records as a CSV or JSON Lines file, made as it is sent."""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterable, Sequence
from datetime import datetime
from typing import Any, Literal, NamedTuple, TypeVar

import msgspec

from services.spreadsheet import BOM, csv_lines, csv_of_columns, written

T = TypeVar("T")

Columns = Sequence[Sequence[object]]
Format = Literal["csv", "jsonl"]
MEDIA_TYPES = {"csv": "text/csv", "jsonl": "application/x-ndjson"}


class Download(NamedTuple):
    name: str
    kind: Format | Literal["zip"]
    chunks: AsyncIterator[bytes]
    notes: Sequence[str] = ()  # Why it may lack rows.


def download(
    name: str,
    kind: Format,
    columns: Sequence[str],
    batches: AsyncIterator[Sequence[T]],
    row: Callable[[T], Iterable[object]],
) -> Download:
    return download_by_column(
        name, kind, columns, batches, lambda batch: list(zip(*map(row, batch), strict=True))
    )


def _timed(column: Sequence[Any]) -> Sequence[object]:
    if not isinstance(next(filter(None, column), None), datetime):
        return column
    return [moment and written(moment).replace("+00:00", "Z") for moment in column]


def json_lines(names: Sequence[str]) -> Callable[[Columns], bytes]:
    record = msgspec.defstruct("Record", names, gc=False)  # Faster to fill than a dictionary.
    return lambda columns: msgspec.json.Encoder().encode_lines(map(record, *map(_timed, columns)))


def download_by_column(
    name: str,
    kind: Format,
    names: Sequence[str],
    batches: AsyncIterator[T],
    columns_of: Callable[[T], Columns],
) -> Download:
    lines = csv_of_columns if kind == "csv" else json_lines(names)

    def encode(batch: T) -> bytes:
        return lines(columns) if (columns := columns_of(batch)) else b""

    async def chunks() -> AsyncIterator[bytes]:
        async for batch in batches:
            yield await asyncio.to_thread(encode, batch)

    return Download(name, kind, with_header(kind, names, chunks()))


async def with_header(
    kind: Format, names: Sequence[str], chunks: AsyncIterator[bytes]
) -> AsyncIterator[bytes]:
    """The header waits for the first chunk, so that a failure can still be answered."""
    head = BOM + csv_lines([names]) if kind == "csv" else b""
    async for chunk in chunks:
        yield head + chunk
        head = b""
    yield head


def table(
    name: str, kind: Format, columns: Sequence[str], rows: Sequence[Sequence[object]]
) -> Download:
    async def batches() -> AsyncIterator[Sequence[Sequence[object]]]:
        yield rows

    return download(name, kind, columns, batches(), tuple)

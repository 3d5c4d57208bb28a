"""Records as a CSV or JSON Lines file, made as it is sent."""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterable, Sequence
from typing import Literal, NamedTuple, TypeVar

import msgspec

from services.spreadsheet import BOM, csv_lines

T = TypeVar("T")

Format = Literal["csv", "jsonl"]
MEDIA_TYPES = {"csv": "text/csv", "jsonl": "application/x-ndjson"}


class Download(NamedTuple):
    name: str
    kind: Format
    chunks: AsyncIterator[bytes]
    notes: Sequence[str] = ()  # Why it may lack rows.


def download(
    name: str,
    kind: Format,
    columns: Sequence[str],
    batches: AsyncIterator[Sequence[T]],
    row: Callable[[T], Iterable[object]],
) -> Download:
    """The first chunk waits for the first batch, so that a failure can still be answered."""

    def encode(batch: Sequence[T]) -> bytes:
        if kind == "csv":
            return csv_lines(map(row, batch))
        records = (dict(zip(columns, row(each), strict=True)) for each in batch)
        return msgspec.json.Encoder().encode_lines(records)

    async def chunks() -> AsyncIterator[bytes]:
        head = BOM + csv_lines([columns]) if kind == "csv" else b""
        async for batch in batches:
            yield head + await asyncio.to_thread(encode, batch)
            head = b""
        yield head

    return Download(name, kind, chunks())


def table(
    name: str, kind: Format, columns: Sequence[str], rows: Sequence[Sequence[object]]
) -> Download:
    async def batches() -> AsyncIterator[Sequence[Sequence[object]]]:
        yield rows

    return download(name, kind, columns, batches(), tuple)

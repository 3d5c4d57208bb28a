"""Synced inserts that can be repeated."""

import asyncio
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from typing import Any

import msgspec

from clickhouse import views
from clickhouse.cluster import local
from clickhouse.connection import COLUMN_FORMAT, ClickHouse, quoted
from schemas.click import COLUMNS, Click, Columns
from schemas.link import Link
from schemas.routing import Span

CLICK_COLUMNS = Click.__struct_fields__
LINK_COLUMNS = (*(column.name for column in views.COPIED), "revision", "purged")

_ENCODER = msgspec.json.Encoder()

# What DateTime64 can hold.
_EARLIEST = datetime(1900, 1, 1, tzinfo=UTC)
_LATEST = datetime(2299, 12, 31, tzinfo=UTC)


async def write_columns(ch: ClickHouse, batches: Iterable[Columns]) -> int:
    """A click that is already stored keeps its first form, and an erased one stays erased.

    Returns how many it was given. `batches` is read off the event loop, and one at a time.
    """
    size, body = await asyncio.to_thread(_joined, batches)
    if size:
        await ch.insert("write", "incoming_hits", COLUMNS, lambda: body, COLUMN_FORMAT)
    return size


def _joined(batches: Iterable[Columns]) -> tuple[int, bytes]:
    size = 0
    parts: dict[str, list[msgspec.Raw]] = {name: [] for name in COLUMNS}
    for batch in batches:
        if batch["position"]:
            size += len(batch["position"])
            for name, column in parts.items():
                # Without their brackets, the arrays of all batches make one.
                column.append(msgspec.Raw(memoryview(_ENCODER.encode(batch[name]))[1:-1]))
    return size, _ENCODER.encode(parts)


async def write_links(ch: ClickHouse, links: Sequence[Link]) -> None:
    """The highest revision of each link wins, in whatever order they arrive."""
    if links:
        await write_link_columns(ch, {n: [getattr(x, n) for x in links] for n in LINK_COLUMNS})


async def write_link_columns(ch: ClickHouse, columns: Columns) -> None:
    def encode() -> bytes:
        return _ENCODER.encode({name: _storable(columns[name]) for name in LINK_COLUMNS})

    await ch.insert("write", "stored_links", LINK_COLUMNS, encode, COLUMN_FORMAT)


async def write_destinations(ch: ClickHouse, rows: Sequence[Sequence[Any]]) -> None:
    """Each row has a revision, a link's id and URLs."""
    flat = [(revision, link_id, url) for revision, link_id, urls in rows for url in urls]
    columns = ("revision", "link_id", "url")
    await ch.insert("write", "stored_destinations", columns, lambda: _ENCODER.encode_lines(flat))


async def write_base(ch: ClickHouse, url: str) -> None:
    if await ch.rows("quick", f"SELECT {views.BASE_URL}") != [[url]]:
        await ch.insert("write", "stored_base", ["url"], lambda: _ENCODER.encode([url]))


async def links_revision(ch: ClickHouse) -> int:
    """Up to where all are stored, or 0. Not a tombstone's, as an erasure writes those ahead."""
    return await _last_revision(ch, "stored_links", "NOT purged")


async def destinations_revision(ch: ClickHouse) -> int:
    return await _last_revision(ch, "stored_destinations", "1")


async def conversions_revision(ch: ClickHouse) -> int:
    return await _last_revision(ch, "stored_conversions", "1")


async def _last_revision(ch: ClickHouse, name: str, condition: str) -> int:
    table = f"{quoted(ch.database)}.{local(name)}" if ch.cluster else name
    sql = f"SELECT max(revision) FROM {table} WHERE {condition}"
    if ch.cluster:  # An insert that failed may have reached only some shards.
        sql = f"SELECT * FROM cluster('{ch.cluster}', view({sql}))"
    return min(int(revision) for [revision] in await ch.rows("quick", sql))


async def links_written_within(ch: ClickHouse, spans: Sequence[Span]) -> list[int]:
    """The links whose highest revision lies in one of these."""
    within = (
        "arrayExists((a, b) -> revision > a AND revision < b, {a:Array(UInt64)}, {b:Array(UInt64)})"
    )
    sql = f"""
        SELECT id FROM stored_links FINAL
        WHERE id IN (SELECT id FROM stored_links WHERE {within}) AND {within}
    """
    after, before = map(list, zip(*spans, strict=True))
    return [int(link_id) for [link_id] in await ch.rows("bulk", sql, {"a": after, "b": before})]


def _storable(values: Sequence[object]) -> Sequence[object]:
    if not isinstance(next(filter(None, values), None), datetime):
        return values
    return [_time(value) if isinstance(value, datetime) else None for value in values]


def _time(moment: datetime) -> str:
    return min(max(moment, _EARLIEST), _LATEST).astimezone(UTC).isoformat(" ", "microseconds")[:-6]

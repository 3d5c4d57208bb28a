"""The history as files, for a backup or a move to a server.

The copy of the links is left out: it is filled again from the link database.
"""

import asyncio
import gzip
import zlib
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import msgspec

from clickhouse.connection import ClickHouse
from clickhouse.erasure import delete
from clickhouse.migrate import stored_columns
from clickhouse.replicas import outwait_replicas
from clickhouse.scan import ROW_COLUMNS, scan
from clickhouse.selection import Condition
from schemas.problems import Unreadable

INDEX = "history.json"
PAGE_NAME = r"hits-[0-9]{6,9}\.jsonl\.gz"
# A row is an array of these, by the table that it is loaded into.
COLUMNS = {"incoming_hits": list(ROW_COLUMNS), "erasures": ["link_id", "through"]}

_ENCODER = msgspec.json.Encoder()


class _Index(msgspec.Struct):
    """Written last, so a dump that was cut short has none."""

    pages: int
    erasures: list[list[Any]]


async def dump(ch: ClickHouse, folder: Path) -> None:
    """Holds every hit that was stored before the call, and may hold later ones."""
    await asyncio.to_thread(folder.mkdir, parents=True, exist_ok=True)
    await asyncio.to_thread((folder / INDEX).unlink, missing_ok=True)
    await outwait_replicas(ch, "write")
    pages = 0
    async for rows in scan(ch, Condition("1", {})):
        await asyncio.to_thread(_write_page, _page(folder, pages), rows)
        pages += 1
    # Read last, so that an erasure made meanwhile is whole once the dump is loaded.
    await outwait_replicas(ch, "write")
    marks = await ch.rows("bulk", "SELECT link_id, max(through) FROM erasures GROUP BY link_id")
    index = msgspec.json.encode(_Index(pages, marks))
    await asyncio.to_thread((folder / INDEX).write_bytes, index)


async def load(ch: ClickHouse, folder: Path, columns: Mapping[str, Sequence[str]]) -> None:
    """Adds a dump to tables of its own version. Hits keep their order of storage, and count once.

    `columns` is the `COLUMNS` of the release that wrote it.
    """
    index = await asyncio.to_thread(_verify, folder)
    if index.erasures:
        marks = _ENCODER.encode_lines(index.erasures)
        await ch.insert("bulk", "erasures", columns["erasures"], lambda: marks)
    for number in range(index.pages):
        page = partial(_read_page, folder, number)
        await ch.insert("bulk", "incoming_hits", columns["incoming_hits"], page)
    # Rollups would not notice hits that come with old stamps.
    for table in await stored_columns(ch):
        if table in ("rollup_indexes", "rollup_totals"):
            await delete(ch, table, "1", {})


async def is_empty(ch: ClickHouse) -> bool:
    """Whether the migrated tables hold neither a hit nor a link."""
    sql = "SELECT (SELECT count() FROM stored_hits) + (SELECT count() FROM stored_links)"
    [[rows]] = await ch.rows("quick", sql)
    return not rows


def _page(folder: Path, number: int) -> Path:
    return folder / f"hits-{number:06}.jsonl.gz"


def _write_page(path: Path, rows: Sequence[list[Any]]) -> None:
    path.write_bytes(gzip.compress(_ENCODER.encode_lines(rows), compresslevel=1))


def _read_page(folder: Path, number: int) -> bytes:
    return gzip.decompress(_page(folder, number).read_bytes())


def _verify(folder: Path) -> _Index:
    """Reads everything once, so that a damaged dump is refused before any of it is loaded."""
    try:
        index = msgspec.json.decode((folder / INDEX).read_bytes(), type=_Index)
        for number in range(index.pages):
            if not _read_page(folder, number):
                raise EOFError(f"{_page(folder, number).name} is empty")
    except (OSError, EOFError, zlib.error, msgspec.DecodeError) as error:
        raise Unreadable(f"The dump of the history is incomplete or damaged: {error}") from None
    return index

"""Raw clicks: a feed for pollers in order of storage, and a stream for exports."""

import asyncio
from base64 import urlsafe_b64decode, urlsafe_b64encode
from collections.abc import AsyncIterator, Sequence
from operator import attrgetter
from struct import Struct as Layout
from struct import error as LayoutError
from typing import Any, NamedTuple

from clickhouse.clock import from_millis, horizon
from clickhouse.connection import ClickHouse
from clickhouse.scan import ROW, scan
from clickhouse.selection import PERSON, Condition, selection
from schemas.click import Click, ClickPage, ClickRecord
from schemas.dimensions import LABELS
from schemas.problems import Invalid
from schemas.stats import StatsQuery

# A server limits a parameter to 128 KiB.
IDS_PER_QUERY = 5_000
# A page ends early rather than search on through a long replay.
MAX_ROUNDS = 10
FIRST_WINDOW_MICROS = 4_000_000


class _Copy(NamedTuple):
    """A copy of a hit, in order of storage."""

    stored: int = 0  # Microseconds since the epoch.
    time: int = 0
    link_id: int = 0
    segment: int = 0
    position: int = 0


_labels_of = attrgetter(*(dimension.column for dimension in LABELS))
_CURSOR = Layout(">qqQQI")
_PLACE = "-version, toUnixTimestamp64Milli(time), link_id, segment, position"
_ROWS_AT = f"""
SELECT {ROW} FROM stored_hits FINAL
WHERE (link_id, time, segment, position) IN (
    SELECT l, fromUnixTimestamp64Milli(t, 'UTC'), s, p FROM system.one ARRAY JOIN
        {{times:Array(Int64)}} AS t, {{links:Array(UInt64)}} AS l,
        {{segments:Array(UInt64)}} AS s, {{positions:Array(UInt32)}} AS p
)
"""
_NAMES = """
SELECT id, code, domain, external_id FROM stored_links FINAL WHERE id IN {ids:Array(UInt64)}
"""


async def read_clicks(
    ch: ClickHouse, query: StatsQuery, cursor: str | None, limit: int, bots: bool
) -> ClickPage:
    """The next hits after `cursor`. `bots` adds them to people's."""
    place = _parse_cursor(cursor) if cursor else _Copy()
    chosen = _chosen(query, bots)
    _, settled = await horizon(ch, "quick")
    rows: list[list[Any]] = []
    more = True
    for attempt in range(MAX_ROUNDS):
        # After a round that met replays, look as far ahead as one query can.
        size = IDS_PER_QUERY if attempt else min(limit + 1, IDS_PER_QUERY)
        copies = await _copies(ch, chosen, place, settled, size)
        firsts = await _first_writes(ch, copies)
        for copy in copies:
            if row := firsts.pop(copy, None):
                if len(rows) == limit:
                    return ClickPage(await _records(ch, rows), _cursor(place), True)
                rows.append(row)
            place = copy
        if len(copies) < size:
            place, more = max(place, _Copy(settled)), False
            break
    return ClickPage(await _records(ch, rows), _cursor(place), more)


async def stream_clicks(
    ch: ClickHouse, query: StatsQuery, bots: bool
) -> AsyncIterator[list[ClickRecord]]:
    """Every hit that the query selects. Those of one link come in order of time."""
    async for rows in scan(ch, _chosen(query, bots)):
        yield await _records(ch, rows)


def _chosen(query: StatsQuery, bots: bool) -> Condition:
    chosen = selection(query)
    return chosen if bots else Condition(f"{chosen.sql} AND {PERSON}", chosen.parameters)


async def _copies(
    ch: ClickHouse, chosen: Condition, after: _Copy, settled: int, size: int
) -> list[_Copy]:
    """Replays are among these until a merge removes them."""
    sql = f"""
        SELECT {_PLACE} FROM stored_hits
        WHERE version <= {{oldest:Int64}} AND version > {{newest:Int64}} AND {chosen.sql}
            AND ({_PLACE}) > {{after:Tuple(Int64, Int64, UInt64, UInt64, UInt32)}}
        ORDER BY version DESC, time, link_id, segment, position LIMIT {{size:UInt32}}
    """
    start = after.stored
    if not start:
        [[version]] = await ch.rows("report", "SELECT max(version) FROM stored_hits")
        start = -version or settled
    # The table is not sorted this way. Widening a window keeps each page from reading all of it.
    copies: list[_Copy] = []
    width = FIRST_WINDOW_MICROS
    while start < settled and len(copies) < size:
        end = min(start + width, settled)
        bounds = {
            "oldest": -start,
            "newest": -end,
            "after": tuple(after),
            "size": size - len(copies),
        }
        copies += (_Copy(*row) for row in await ch.rows("report", sql, chosen.parameters | bounds))
        start, width = end, width * 16
    return copies


async def _first_writes(ch: ClickHouse, copies: list[_Copy]) -> dict[_Copy, list[Any]]:
    """The rows that count, each under the place where it was first stored."""
    if not copies:
        return {}
    _, *keys = map(list, zip(*copies, strict=True))
    parameters = dict(zip(("times", "links", "segments", "positions"), keys, strict=True))
    rows = await ch.rows("report", _ROWS_AT, parameters)
    return {_Copy(-row[-1], row[1], row[0], row[2], row[3]): row for row in rows}


async def _records(ch: ClickHouse, rows: Sequence[list[Any]]) -> list[ClickRecord]:
    ids = sorted({row[0] for row in rows})
    names: dict[int, list[Any]] = {}
    for start in range(0, len(ids), IDS_PER_QUERY):
        found = await ch.rows("report", _NAMES, {"ids": ids[start : start + IDS_PER_QUERY]})
        names |= {link_id: name for link_id, *name in found}
    return await asyncio.to_thread(
        lambda: [_record(Click(*row[:-1]), *names.get(row[0], ("", "", None))) for row in rows]
    )


def _record(click: Click, code: str, domain: str, external_id: str | None) -> ClickRecord:
    return ClickRecord(
        f"{click.segment:016x}-{click.position}",
        from_millis(click.time),
        click.link_id,
        *(code or None, domain or None, external_id),
        *[None if value == "" else value for value in _labels_of(click)],
        str(click.visitor) if click.visitor else None,
        click.agent or None,
    )


def _cursor(place: _Copy) -> str:
    return urlsafe_b64encode(_CURSOR.pack(*place)).decode()


def _parse_cursor(text: str) -> _Copy:
    try:
        place = _Copy(*_CURSOR.unpack(urlsafe_b64decode(text)))
    except (ValueError, LayoutError):
        place = None
    if place is None or place.stored < 0:
        raise Invalid("`cursor` must be the `next` of an earlier page.", field="cursor")
    return place

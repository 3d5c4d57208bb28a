"""Raw clicks for pollers, in order of storage."""

from base64 import urlsafe_b64decode, urlsafe_b64encode
from datetime import UTC, datetime
from struct import Struct as Layout
from struct import error as LayoutError
from typing import NamedTuple

from msgspec.structs import replace

from clickhouse import stats
from clickhouse.connection import ClickHouse
from clickhouse.horizon import horizon
from clickhouse.records import VALUES, chosen_hits, records_sql
from clickhouse.selection import Condition
from schemas.click import ClickPage, ClickRecord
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


_CURSOR = Layout(">qqQQI")
_PLACE = "-version, toUnixTimestamp64Milli(time), link_id, segment, position"
_RECORDS_AT = records_sql(
    VALUES,
    """(link_id, time, segment, position) IN (
        SELECT l, fromUnixTimestamp64Milli(t, 'UTC'), s, p FROM system.one ARRAY JOIN
            {times:Array(Int64)} AS t, {links:Array(UInt64)} AS l,
            {segments:Array(UInt64)} AS s, {positions:Array(UInt32)} AS p
    )""",
    "id IN {links:Array(UInt64)}",
    f"({_PLACE})::Tuple(Int64, Int64, UInt64, UInt64, UInt32)",
)


async def read_clicks(
    ch: ClickHouse,
    query: StatsQuery,
    cursor: str | None,
    limit: int,
    bots: bool,
    settled: int | None = None,
) -> ClickPage:
    """The next hits after `cursor`, up to a horizon. `bots` adds them to people's."""
    rows, place, more = await read_placed(ch, query, cursor, limit, bots, settled)
    return ClickPage([row for _, row in rows], place, more)


async def newest(
    ch: ClickHouse, query: StatsQuery, bots: bool, start: int, size: int
) -> tuple[list[ClickRecord], int]:
    """A part of the hits, by falling time, and how many there are."""
    if query.start and query.end and query.start >= query.end:
        return [], 0
    counting = replace(query, by=(), visitors=False, interval=None)
    total = 0
    # A report has rollups, and its series tells how far back the part goes.
    for bucket in reversed((await stats.report(ch, counting, datetime.now(UTC))).series):
        if total < start + size:
            since = max(bucket.start, query.start or bucket.start)
        total += bucket.clicks + bots * bucket.bots
    if start >= total:
        return [], total
    chosen = chosen_hits(replace(query, start=since), bots)
    sql = f"""
        SELECT {_PLACE} FROM stored_hits FINAL WHERE {chosen.sql}
        ORDER BY time DESC, link_id, segment, position LIMIT {size:d} OFFSET {start:d}
    """
    copies = [_Copy(*row) for row in await ch.rows("report", sql, chosen.parameters)]
    rows: dict[_Copy, ClickRecord] = {}
    for first in range(0, len(copies), IDS_PER_QUERY):
        rows |= await _first_writes(ch, copies[first : first + IDS_PER_QUERY])
    return [rows[copy] for copy in copies if copy in rows], total


def cursor_at(stored: int) -> str:
    """Before what was stored from this microsecond on."""
    return _cursor(_Copy(stored))


def stored_at(cursor: str) -> int:
    return _parse_cursor(cursor).stored


async def last_stored(ch: ClickHouse) -> int:
    [[version]] = await ch.rows("quick", "SELECT min(version) FROM stored_hits")
    return -int(version)


async def read_placed(
    ch: ClickHouse,
    query: StatsQuery,
    cursor: str | None,
    limit: int,
    bots: bool,
    settled: int | None,
) -> tuple[list[tuple[str, ClickRecord]], str, bool]:
    """Each hit with the cursor after it, the cursor after all, and whether more wait."""
    place = _parse_cursor(cursor) if cursor else _Copy()
    chosen = chosen_hits(query, bots)
    settled = settled or await horizon(ch)
    rows: list[tuple[str, ClickRecord]] = []
    more = True
    for attempt in range(MAX_ROUNDS):
        # After a round that met replays, look as far ahead as one query can.
        size = IDS_PER_QUERY + 1 if attempt else min(limit, IDS_PER_QUERY) + 1
        copies = await _copies(ch, chosen, place, settled, size)
        firsts = await _first_writes(ch, copies)
        for copy in copies:
            if row := firsts.pop(copy, None):
                if len(rows) == limit:
                    return rows, _cursor(place), True
                rows.append((_cursor(copy), row))
            place = copy
        if len(copies) < size:
            place, more = max(place, _Copy(settled)), False
            break
    return rows, _cursor(place), more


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


async def _first_writes(ch: ClickHouse, copies: list[_Copy]) -> dict[_Copy, ClickRecord]:
    """The rows that count, each under the place where it was first stored."""
    if not copies:
        return {}
    _, *keys = map(list, zip(*copies, strict=True))
    parameters = dict(zip(("times", "links", "segments", "positions"), keys, strict=True))
    return {
        _Copy(*place): ClickRecord(click_id, datetime.fromisoformat(time), *rest)
        for click_id, time, *rest, place in await ch.rows("report", _RECORDS_AT, parameters)
    }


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

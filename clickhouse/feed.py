"""Raw clicks: a feed for pollers in order of storage, and a stream for exports."""

from base64 import urlsafe_b64decode, urlsafe_b64encode
from collections.abc import AsyncIterator
from datetime import datetime
from struct import Struct as Layout
from struct import error as LayoutError
from typing import Any, NamedTuple

from clickhouse.clock import horizon, instant
from clickhouse.connection import ClickHouse
from clickhouse.scan import months
from clickhouse.selection import PERSON, Condition, selection
from schemas.click import ClickPage, ClickRecord
from schemas.dimensions import LABELS
from schemas.problems import Invalid
from schemas.stats import StatsQuery

# A server limits a parameter to 128 KiB.
IDS_PER_QUERY = 5_000
# A page ends early rather than search on through a long replay.
MAX_ROUNDS = 10
FIRST_WINDOW_MICROS = 4_000_000
PAGE_ROWS = 30_000  # Of a file.


class _Copy(NamedTuple):
    """A copy of a hit, in order of storage."""

    stored: int = 0  # Microseconds since the epoch.
    time: int = 0
    link_id: int = 0
    segment: int = 0
    position: int = 0


_CURSOR = Layout(">qqQQI")
_KEY = "link_id, time, segment, position"
_PLACE = "-version, toUnixTimestamp64Milli(time), link_id, segment, position"
# The fields of a `ClickRecord`.
_FIELDS = {
    "id": "concat(leftPad(lower(hex(segment)), 16, '0'), '-', toString(position))",
    "time": """replaceOne(
        formatDateTime(toDateTime64(time, 6), '%Y-%m-%dT%H:%i:%S.%fZ'), '.000000', '')""",
    "link_id": "link_id",
    "code": "nullIf(code, '')",
    "domain": "nullIf(domain, '')",
    "external_id": "external_id",
    **{d.name: f"nullIf({d.column}, '')" if d.kind is str else d.column for d in LABELS},
    "visitor": "toString(nullIf(visitor, 0))",
    "agent": "nullIf(agent, '')",
}


def _records_sql(hits: str, links: str, *extra: str) -> str:
    """The records of the hits that meet one condition, named by the links that meet another."""
    fields = (f"{_FIELDS[name]} AS {name}" for name in ClickRecord.__struct_fields__)
    return f"""
        SELECT {", ".join((*fields, *extra))}
        FROM (SELECT * FROM stored_hits FINAL WHERE {hits}) AS hit
        ANY LEFT JOIN (
            SELECT id AS link, code, domain, external_id FROM stored_links FINAL WHERE {links}
        ) AS named ON link = link_id
        ORDER BY hit.link_id, hit.time, segment, position
        SETTINGS prefer_column_name_to_alias = 1, output_format_json_escape_forward_slashes = 0,
            max_threads = 1, output_format_parallel_formatting = 0
    """


_RECORDS_AT = _records_sql(
    f"""({_KEY}) IN (
        SELECT l, fromUnixTimestamp64Milli(t, 'UTC'), s, p FROM system.one ARRAY JOIN
            {{times:Array(Int64)}} AS t, {{links:Array(UInt64)}} AS l,
            {{segments:Array(UInt64)}} AS s, {{positions:Array(UInt32)}} AS p
    )""",
    "id IN {links:Array(UInt64)}",
    f"({_PLACE})::Tuple(Int64, Int64, UInt64, UInt64, UInt32)",
)


async def read_clicks(
    ch: ClickHouse, query: StatsQuery, cursor: str | None, limit: int, bots: bool
) -> ClickPage:
    """The next hits after `cursor`. `bots` adds them to people's."""
    place = _parse_cursor(cursor) if cursor else _Copy()
    chosen = _chosen(query, bots)
    _, settled = await horizon(ch, "quick")
    rows: list[ClickRecord] = []
    more = True
    for attempt in range(MAX_ROUNDS):
        # After a round that met replays, look as far ahead as one query can.
        size = IDS_PER_QUERY if attempt else min(limit + 1, IDS_PER_QUERY)
        copies = await _copies(ch, chosen, place, settled, size)
        firsts = await _first_writes(ch, copies)
        for copy in copies:
            if row := firsts.pop(copy, None):
                if len(rows) == limit:
                    return ClickPage(rows, _cursor(place), True)
                rows.append(row)
            place = copy
        if len(copies) < size:
            place, more = max(place, _Copy(settled)), False
            break
    return ClickPage(rows, _cursor(place), more)


async def stream_clicks(ch: ClickHouse, query: StatsQuery, bots: bool) -> AsyncIterator[bytes]:
    """Every hit that the query selects, as pages of JSON Lines. A link's come in order of time.

    ClickHouse writes the text, which takes Python several times as long.
    """
    chosen = _chosen(query, bots)
    for month in await months(ch, "bulk", chosen):
        rest = f"toYYYYMM(time) = {{month:UInt32}} AND {chosen.sql}"
        bounds: dict[str, object] = {**chosen.parameters, "month": month, "rows": PAGE_ROWS}
        after = "1"
        while True:
            # Finding the end of a page by its keys alone spares reading rows of the next one.
            ends = await ch.rows("bulk", _page_end(f"{rest} AND {after}"), bounds)
            page = f"{rest} AND {after}" + (f" AND NOT {_after('last')}" if ends else "")
            bounds |= _key("last", ends[0]) if ends else {}
            sql = _records_sql(page, f"id IN (SELECT link_id FROM stored_hits WHERE {page})")
            yield await ch.read("bulk", sql, bounds, "JSONEachRow")
            if not ends:
                break
            after = _after("done")
            bounds |= _key("done", ends[0])


def _page_end(condition: str) -> str:
    return f"""
        SELECT link_id, toUnixTimestamp64Milli(time), segment, position FROM stored_hits
        WHERE {condition} ORDER BY {_KEY} LIMIT 1 OFFSET {{rows:UInt32}} - 1
    """


def _key(name: str, values: list[Any]) -> dict[str, object]:
    return {f"{name}{place}": value for place, value in enumerate(values)}


def _after(name: str) -> str:
    """Spelled out, since the index is of no use to a comparison of tuples."""
    link, time = f"{{{name}0:UInt64}}", instant(f"{name}1")
    return f"""(link_id > {link} OR link_id = {link} AND (time > {time} OR time = {time}
        AND (segment, position) > ({{{name}2:UInt64}}, {{{name}3:UInt32}})))"""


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

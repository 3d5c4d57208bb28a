"""Which hits are stored at given instants."""

from collections.abc import Collection
from typing import NamedTuple

from clickhouse.clock import instant
from clickhouse.connection import ClickHouse

# A server limits a parameter to 128 KiB.
_PER_QUERY = 5_000
_SPAN = f"""
SELECT toUnixTimestamp64Milli(min(time)), toUnixTimestamp64Milli(max(time)) FROM stored_hits
WHERE link_id BETWEEN {{low:UInt64}} AND {{high:UInt64}}
    AND time BETWEEN {instant("first")} AND {instant("last")}
"""
_SQL = """
SELECT link_id, toUnixTimestamp64Milli(time), segment, position, agent FROM stored_hits FINAL
WHERE (link_id, time) IN (
    SELECT l, fromUnixTimestamp64Milli(t, 'UTC') FROM system.one
    ARRAY JOIN {links:Array(UInt64)} AS l, {times:Array(Int64)} AS t
)
"""


class StoredId(NamedTuple):
    link_id: int
    time: int
    segment: int
    position: int
    agent: str


async def stored_at(ch: ClickHouse, instants: Collection[tuple[int, int]]) -> list[StoredId]:
    """`instants` are pairs of a link's id and a millisecond."""
    if not instants:
        return []
    ids, moments = [link for link, _ in instants], [time for _, time in instants]
    bounds = {"low": min(ids), "high": max(ids), "first": min(moments), "last": max(moments)}
    # Asking for each instant is slow, and a file from before Hopcount's time meets no hit at all.
    [[first, last]] = await ch.rows("report", _SPAN, bounds)
    wanted = sorted({each for each in instants if first <= each[1] <= last})
    stored: list[StoredId] = []
    for start in range(0, len(wanted), _PER_QUERY):
        links, times = map(list, zip(*wanted[start : start + _PER_QUERY], strict=True))
        rows = await ch.rows("report", _SQL, {"links": links, "times": times})
        stored += (StoredId(*row) for row in rows)
    return stored

"""The history's copy of the conversions, each with what is known of its click."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

import msgspec

from clickhouse.clock import floor_millis
from clickhouse.connection import ClickHouse
from clickhouse.selection import selection
from schemas.conversion import Conversion, ConversionRecord
from schemas.dimensions import LABELS
from schemas.hop_id import Tracked
from schemas.stats import StatsQuery

BATCH = 2000  # A server limits a parameter to 128 KiB.

_OWN = (
    *("link_id", "origin", "id", "revision", "event", "customer_id", "amount", "currency"),
    *("time", "click_time", "token", "matched"),
)
_OF_CLICK = ("segment", "position", "visitor", "destination", *(each.column for each in LABELS))
_NO_CLICK = (0, 0, 0, 0, *(each.kind() for each in LABELS))
_CLICKS = f"""
SELECT link_id, toUnixTimestamp64Milli(time), token, {", ".join(_OF_CLICK)} FROM stored_hits FINAL
WHERE token != 0 AND (link_id, time) IN (
    SELECT l, fromUnixTimestamp64Milli(t, 'UTC') FROM system.one
    ARRAY JOIN {{links:Array(UInt64)}} AS l, {{times:Array(Int64)}} AS t
)
"""
_UNMATCHED = f"""
SELECT revision FROM stored_conversions FINAL WHERE NOT matched AND revision < {{before:UInt64}}
ORDER BY revision DESC LIMIT {BATCH}
"""
_FIELDS = {
    **{name: name for name in ("id", "event", "time", "link_id", "click_time")},
    **{name: f"nullIf({name}, '')" for name in ("customer_id", "currency", "code", "domain")},
    "amount": "if(currency = '', NULL, amount)",
    **{
        each.name: f"nullIf({each.column}, '')"
        if each.kind is str
        else f"if(matched, {each.column}, NULL)"
        for each in LABELS
    },
}


def _seconds(millis: int) -> str:
    return f"{millis // 1000:010}.{millis % 1000:03}"


async def write(ch: ClickHouse, batch: Sequence[Conversion], *, only_matched: bool = False) -> int:
    """Returns how many still lack their click."""
    wanted = {"links": [c.link_id for c in batch], "times": [c.click_time for c in batch]}
    clicks = {Tracked(*row[:3]): row[3:] for row in await ch.rows("write", _CLICKS, wanted)}
    rows = [
        (
            *(c.link_id, c.origin, c.id, c.revision, c.event, c.customer_id or ""),
            *(c.amount or 0, c.currency or "", _seconds(floor_millis(c.time))),
            *(_seconds(c.click_time), c.token, int(c.click in clicks)),
            *clicks.get(c.click, _NO_CLICK),
        )
        for c in batch
        if c.click in clicks or not only_matched
    ]
    if rows:
        lines = msgspec.json.Encoder().encode_lines(rows)
        await ch.insert("write", "stored_conversions", (*_OWN, *_OF_CLICK), lambda: lines)
    return sum(c.click not in clicks for c in batch)


async def unmatched(ch: ClickHouse, before: int) -> list[int]:
    """Their revisions, newest first."""
    return [revision for [revision] in await ch.rows("report", _UNMATCHED, {"before": before})]


async def earliest(ch: ClickHouse, query: StatsQuery) -> datetime | None:
    chosen = selection(query)
    sql = f"SELECT minOrNull(time) FROM stored_conversions WHERE {chosen.sql}"
    [[first]] = await ch.rows("report", sql, chosen.parameters)
    return datetime.fromisoformat(first) if first else None


async def read(
    ch: ClickHouse, query: StatsQuery, before: int, limit: int
) -> list[tuple[int, ConversionRecord]]:
    """Newest first, each with its revision."""
    chosen = selection(query)
    names: Sequence[str] = ConversionRecord.__struct_fields__
    page = f"""
        SELECT * FROM stored_conversions FINAL WHERE {chosen.sql} AND revision < {{before:UInt64}}
        ORDER BY revision DESC LIMIT {{limit:UInt32}}
    """
    sql = f"""
        SELECT revision, {", ".join(_FIELDS[name] for name in names)} FROM ({page}) AS conversion
        ANY LEFT JOIN (
            SELECT id AS link, code, domain FROM stored_links FINAL
            WHERE id IN (SELECT link_id FROM ({page}))
        ) AS named ON link = link_id
        ORDER BY revision DESC
    """
    rows = await ch.rows("report", sql, chosen.parameters | {"before": before, "limit": limit})

    def record(values: Sequence[Any]) -> ConversionRecord:
        return msgspec.convert(dict(zip(names, values, strict=True)), ConversionRecord)

    return [(revision, record(values)) for revision, *values in rows]

"""Adding conversions and revenue to a report. They count at their own time, not their click's."""

from typing import Any, TypeVar
from zlib import crc32

from msgspec.structs import replace

from clickhouse.connection import ClickHouse
from clickhouse.groups import grouped, text_of, value_of
from clickhouse.selection import selection
from schemas.stats import Bucket, Report, Row, StatsQuery

Figures = TypeVar("Figures", Report, Bucket, Row)

_COUNTS = "amount >= 0"  # A refund does not.


def _with(figures: Figures, found: list[Any] | None) -> Figures:
    conversions, converted, revenue = found or (0, 0, {})
    rate = converted / figures.clicks if figures.clicks else None
    return replace(figures, conversions=conversions, conversion_rate=rate, revenue=revenue)


async def add_gains(ch: ClickHouse, query: StatsQuery, report: Report) -> Report:
    starts = [int(bucket.start.timestamp()) for bucket in report.series]
    chosen, groups = selection(query), grouped(query, starts)
    parameters = {**chosen.parameters, **groups.parameters, "limit": query.limit}
    revenue = groups.each("sumMapIf(map(toString(currency), amount), {})", "currency != ''")
    shown = ["part <= 0"]
    for part, name in enumerate(query.by, 1):
        # As checksums, since a server limits the length of a parameter.
        parameters[f"shown{part}"] = [crc32(text_of(row.value).encode()) for row in report.by[name]]
        shown.append(f"part = {part} AND has({{shown{part}:Array(UInt32)}}, CRC32(value))")
    sql = f"""
        WITH {groups.keys}
        SELECT {groups.columns}, {groups.each("countIf({})", _COUNTS)} AS counted,
            uniqExactIf((link_id, click_time, token), {_COUNTS}), {revenue}
        FROM stored_conversions FINAL {groups.joins}
        WHERE {chosen.sql} AND time >= {starts[0]}
        GROUP BY {groups.sets}
        ORDER BY {" OR ".join(shown)} DESC, counted DESC, value
        LIMIT {{limit:UInt32}} BY part, if(part = 0, value, '')
    """
    found = {(part, value): rest for part, value, *rest in await ch.rows("report", sql, parameters)}
    by = dict(report.by)
    for part, name in enumerate(query.by, 1):
        if query.counts_bots(name):
            continue
        rows = {text_of(row.value): row for row in report.by[name]}
        # A sale may come long after its click, so a value can have revenue and no clicks.
        if not report.other[name]:
            for text in [text for each, text in found if each == part][: query.limit]:
                rows.setdefault(text, Row(value_of(name, text), 0, 0 if query.visitors else None))
        by[name] = [_with(row, found.get((part, text))) for text, row in rows.items()][
            : query.limit
        ]
    series = [_with(b, found.get((0, str(s)))) for b, s in zip(report.series, starts, strict=True)]
    return replace(_with(report, found.get((-1, ""))), series=series, by=by)


async def converted_visitors(ch: ClickHouse, query: StatsQuery) -> dict[str, int]:
    """By variant: of the visitors who clicked in the query's time, those who have converted."""
    chosen = selection(query)
    sql = f"""
        SELECT variant, uniqExact(visitor)
        FROM (SELECT * EXCEPT (time), click_time AS time FROM stored_conversions FINAL)
        WHERE {chosen.sql} AND {_COUNTS} AND visitor != 0 GROUP BY variant
    """
    return {row[0]: row[1] for row in await ch.rows("report", sql, chosen.parameters)}

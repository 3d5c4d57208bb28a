"""Reports: totals, a series and breakdowns, all from one pass over the history."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from datetime import datetime, timedelta
from itertools import pairwise
from typing import Any, NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from clickhouse.buckets import edges, fitting_interval
from clickhouse.clock import ceil_millis, floor_millis, from_millis
from clickhouse.connection import ClickHouse, Refused
from clickhouse.horizon import horizon
from clickhouse.scan import months
from clickhouse.selection import PERSON, scope, selection
from schemas.dimensions import BOT_DIMENSIONS, DIMENSIONS
from schemas.problems import Invalid
from schemas.stats import Bucket, Interval, Report, Row, StatsQuery, Value, day_start, parse_zone

_BUCKET = "roundDown(intDiv(toUnixTimestamp64Milli(time), 1000), {edges:Array(Int64)})"


class Spark(Struct, frozen=True):
    """People's clicks on a link: for all time, and on each recent day, today last."""

    total: int
    days: list[int]
    whole: bool = True  # False if some of its hits were lost.


async def report(
    ch: ClickHouse, query: StatsQuery, now: datetime, earliest: datetime | None = None
) -> Report:
    """A range with no start goes back at least to `earliest`."""
    first, last = await _span(ch, query, now, earliest)
    interval = query.interval or fitting_interval(first // 1000, last // 1000, query.most_buckets)
    starts = edges(first // 1000, last // 1000, interval, parse_zone(query.tz))
    # A click that arrives from now on may fall outside the series, so it must not count.
    bounded = replace(query, start=from_millis(first), end=from_millis(last + 1))
    for attempt in (_at_once, _by_month) if query.visitors else (_at_once,):
        try:
            return _assemble(query, interval, starts, await attempt(ch, bounded, starts))
        except Refused as error:
            if error.name != "MEMORY_LIMIT_EXCEEDED" or "Query memory limit" not in error.message:
                raise
    raise Invalid(
        "This report needs too much memory. Ask for a shorter range, "
        "fewer dimensions in `by`, or `visitors=false`."
    )


async def sparklines(
    ch: ClickHouse, link_ids: Sequence[int], days: int, tz: str, now: datetime
) -> dict[int, Spark]:
    """Has an entry for every link that was asked for."""
    if not link_ids:
        return {}
    zone = parse_zone(tz)
    tomorrow = now.astimezone(zone).date() + timedelta(1)
    starts = [
        int(day_start(tomorrow - timedelta(n), zone).timestamp()) for n in range(days, -1, -1)
    ]
    sql = f"""
        SELECT link_id, {_BUCKET} AS day, count() FROM stored_hits FINAL
        WHERE link_id IN {{links:Array(UInt64)}} AND {PERSON} GROUP BY link_id, day
    """
    parameters = {"links": list(link_ids), "edges": sorted({0, *starts})}
    counts: dict[int, dict[int, int]] = defaultdict(dict)
    for link_id, day, clicks in await ch.rows("report", sql, parameters):
        counts[link_id][day] = clicks
    return {
        link_id: Spark(
            sum(counts[link_id].values()),
            [counts[link_id].get(day, 0) if day < end else 0 for day, end in pairwise(starts)],
        )
        for link_id in link_ids
    }


async def _span(
    ch: ClickHouse, query: StatsQuery, now: datetime, earliest: datetime | None
) -> tuple[int, int]:
    """The first and last millisecond to report. An open end reaches now, and every hit."""
    moments = [floor_millis(now), floor_millis(earliest or now)]
    if not (query.start and query.end):
        within = scope(query)
        sql = f"""
            SELECT toUnixTimestamp64Milli(min(time)), toUnixTimestamp64Milli(max(time))
            FROM stored_hits WHERE {within.sql} HAVING count() > 0
        """
        for extremes in await ch.rows("report", sql, within.parameters):
            moments += extremes
    if query.end:
        last = ceil_millis(query.end) - 1
        return ceil_millis(query.start) if query.start else min(last, *moments), last
    first = ceil_millis(query.start) if query.start else min(moments)
    return first, max(first, *moments)


async def _at_once(ch: ClickHouse, query: StatsQuery, starts: list[int]) -> list[list[Any]]:
    chosen = selection(query)
    parameters = {**chosen.parameters, "edges": starts, "limit": query.limit}
    return await ch.rows("report", _sql(query, chosen.sql), parameters)


async def _by_month(ch: ClickHouse, query: StatsQuery, starts: list[int]) -> list[list[Any]]:
    """For more visitors than fit in memory. A hash lasts one UTC day, so months add up."""
    chosen = selection(query)
    settled = await horizon(ch)
    # Every pass must see the same hits.
    condition = f"{chosen.sql} AND version > {{newest:Int64}}"
    parameters = {**chosen.parameters, "edges": starts, "limit": query.limit, "newest": -settled}
    rows = await ch.rows("report", _sql(replace(query, visitors=False), condition), parameters)
    shown = [(part, value) for part, value, *_ in rows if part > 0]
    sql = _sql(
        query,
        f"{condition} AND toYYYYMM(time) = {{month:UInt32}}",
        "part <= 0 OR has({shown:Array(Tuple(Int8, String))}, (part, value))",
    )
    visitors: Counter[tuple[int, str]] = Counter()
    for month in await months(ch, "report", scope(query)):
        found = await ch.rows("report", sql, parameters | {"shown": shown, "month": month})
        visitors.update({(part, value): distinct for part, value, _, distinct, _ in found})
    return [
        [part, value, count, visitors[part, value], bots] for part, value, count, _, bots in rows
    ]


class Groups(NamedTuple):
    """SQL that groups by nothing (part -1), by bucket (0) and by each dimension (from 1)."""

    bucket: str
    columns: str
    sets: str


def grouped(dimensions: Sequence[str]) -> Groups:
    keys = ["bucket", *(DIMENSIONS[name].column for name in dimensions)]
    part = ", ".join(f"grouping({key}) = 0, {index}" for index, key in enumerate(keys))
    value = ", ".join(f"part = {index}, toString({key})" for index, key in enumerate(keys))
    return Groups(
        f"{_BUCKET} AS bucket",
        f"multiIf({part}, -1) AS part, multiIf({value}, '') AS value",
        f"GROUPING SETS ((), {', '.join(f'({key})' for key in keys)})",
    )


def _sql(query: StatsQuery, condition: str, wanted: str = "counted > 0 OR part = -1") -> str:
    """One row for the totals, one for each bucket, and the top values of each dimension."""
    groups = grouped(query.by)
    of_bots = [index for index, name in enumerate(query.by, 1) if name in BOT_DIMENSIONS]
    visitors = f"uniqExactIf(visitor, {PERSON} AND visitor != 0)" if query.visitors else "NULL"
    return f"""
        WITH {groups.bucket}, countIf({PERSON}) AS people, countIf(NOT {PERSON}) AS bots
        SELECT
            {groups.columns},
            if(has({of_bots}, part), bots, people) AS counted,
            {visitors},
            bots
        FROM stored_hits FINAL
        WHERE {condition}
        GROUP BY {groups.sets}
        HAVING {wanted}
        ORDER BY counted DESC, value = '', value
        LIMIT {{limit:UInt32}} BY part, if(part = 0, value, '')
    """


def _assemble(
    query: StatsQuery, interval: Interval, starts: list[int], rows: list[list[Any]]
) -> Report:
    zone = parse_zone(query.tz)
    nobody = 0 if query.visitors else None
    clicks, visitors, bots = 0, nobody, 0
    buckets: dict[int, tuple[int, int | None]] = {}
    by: dict[str, list[Row]] = {name: [] for name in query.by}
    for part, value, counted, distinct, of_bots in rows:
        if part < 0:
            clicks, visitors, bots = counted, distinct, of_bots
        elif part == 0:
            buckets[int(value)] = counted, distinct
        else:
            name = query.by[part - 1]
            by[name].append(
                Row(value_of(name, value), counted, nobody if name in BOT_DIMENSIONS else distinct)
            )
    series = [
        Bucket(datetime.fromtimestamp(start, zone), *buckets.get(start, (0, nobody)))
        for start in starts
    ]
    other = {
        name: (bots if name in BOT_DIMENSIONS else clicks) - sum(row.clicks for row in shown)
        for name, shown in by.items()
    }
    return Report(clicks, visitors, bots, series, by, other, interval)


def text_of(value: Value | None) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value or "")


def value_of(dimension: str, text: str) -> Value | None:
    kind = DIMENSIONS[dimension].kind
    return text == "true" if kind is bool else int(text) if kind is int else text or None

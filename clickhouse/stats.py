"""Reports: totals, a series and breakdowns, all from one query on rollups and raw hits."""

from collections import Counter
from collections.abc import Sequence
from datetime import datetime
from typing import Any, NamedTuple

from msgspec.structs import replace

from clickhouse.buckets import edges, fitting_interval
from clickhouse.clock import ceil_millis, floor_millis, from_millis
from clickhouse.connection import ClickHouse, Parameters, Refused
from clickhouse.groups import grouped, value_of
from clickhouse.horizon import horizon
from clickhouse.rollups import reading
from clickhouse.rollups.index import on_days
from clickhouse.scan import months
from clickhouse.selection import PERSON, Condition, scope, selection
from schemas.dimensions import crossed
from schemas.problems import Invalid
from schemas.stats import Bucket, Interval, Report, Row, StatsQuery, parse_zone

_MOST_SOUGHT = 100_000  # Sorting more links for the index takes longer than the index saves.


class Line(NamedTuple):
    """A value of a part, or with `is_sum` all of that part's."""

    part: int
    is_sum: bool
    value: str
    counted: int
    visitors: int
    bots: int
    rolled_days: int


async def report(
    ch: ClickHouse, query: StatsQuery, now: datetime, earliest: datetime | None = None
) -> Report:
    """A range with no start goes back at least to `earliest`."""
    known = await reading.known_days(ch, query)
    moments = [floor_millis(now), floor_millis(earliest or now)]
    if not (query.start and query.end):
        moments += known.extremes() if known else await _extremes(ch, query)
    first, last = _span(query, moments)
    interval = query.interval or fitting_interval(first // 1000, last // 1000, query.most_buckets)
    starts = edges(first // 1000, last // 1000, interval, parse_zone(query.tz))
    # A click that arrives from now on may fall outside the series, so it must not count.
    bounded = replace(query, start=from_millis(first), end=from_millis(last + 1))
    plan = known and known.plan(first, last + 1, starts, query.visitors)
    for by_month in (False, True) if query.visitors else (False,):
        try:
            attempt = (
                _by_month(ch, bounded, starts) if by_month else _at_once(ch, bounded, starts, plan)
            )
            return _assemble(query, interval, starts, await attempt)
        except Refused as error:
            if error.name != "MEMORY_LIMIT_EXCEEDED" or "Query memory limit" not in error.message:
                raise
    raise Invalid(
        "This report needs too much memory. Ask for a shorter range, "
        "fewer dimensions in `by`, or `visitors=false`."
    )


async def _extremes(ch: ClickHouse, query: StatsQuery) -> list[int]:
    within = scope(query)
    sql = f"""
        SELECT toUnixTimestamp64Milli(min(time)), toUnixTimestamp64Milli(max(time))
        FROM stored_hits WHERE {within.sql} HAVING count() > 0
    """
    return [moment for row in await ch.rows("report", sql, within.parameters) for moment in row]


def _span(query: StatsQuery, moments: Sequence[int]) -> tuple[int, int]:
    """The first and last millisecond to report. An open end reaches all of these moments."""
    if query.end:
        last = ceil_millis(query.end) - 1
        return ceil_millis(query.start) if query.start else min(last, *moments), last
    first = ceil_millis(query.start) if query.start else min(moments)
    return first, max(first, *moments)


async def _at_once(
    ch: ClickHouse, query: StatsQuery, starts: list[int], plan: reading.Plan | None
) -> list[Line]:
    if plan and plan.rolled:
        sources = reading.sources(query, starts, plan)
        if plan.raw:
            sources.append(_raw(query, starts, on_days(plan.raw)))
        lines = await _ranked(ch, query, sources)
        if _is_whole(query, lines, len(plan.rolled)):
            return lines
    return await _ranked(ch, query, [_raw(query, starts)])


def _is_whole(query: StatsQuery, lines: Sequence[Line], days: int) -> bool:
    """A replica may lack a rollup that its index names, or a newer one may have replaced it."""
    sums = {line.part: line for line in lines if line.is_sum}
    if -1 not in sums or (total := sums[-1]).rolled_days != days:
        return False
    for part, name in enumerate(query.by, 1):
        found = sums[part].counted if part in sums else 0
        due = total.bots if query.counts_bots(name) else total.counted
        if found < due or (found > due and "tag" not in crossed(name)):
            return False
    return True


async def _by_month(ch: ClickHouse, query: StatsQuery, starts: list[int]) -> list[Line]:
    """For more visitors than fit in memory. A hash lasts one UTC day, so months add up."""
    # Every pass must see the same hits.
    settled = f"version > {-await horizon(ch)}"
    lines = await _ranked(ch, query, [_raw(replace(query, visitors=False), starts, settled)])
    shown = [(line.part, line.value) for line in lines if line.part > 0 and not line.is_sum]
    visitors: Counter[tuple[int, str]] = Counter()
    for month in await months(ch, "report", scope(query)):
        source = _raw(query, starts, f"{settled} AND toYYYYMM(time) = {month}")
        sql = f"""
            SELECT part, value, visitors FROM ({source.sql})
            WHERE part <= 0 OR has({{shown:Array(Tuple(Int8, String))}}, (part, value))
        """
        found = await ch.rows("report", sql, source.parameters | {"shown": shown})
        visitors.update({(part, value): distinct for part, value, distinct in found})
    return [line._replace(visitors=visitors[line.part, line.value]) for line in lines]


def _raw(query: StatsQuery, starts: list[int], condition: str = "1") -> Condition:
    chosen, groups = selection(query), grouped(query, starts)
    of_bots = [part for part, name in enumerate(query.by, 1) if query.counts_bots(name)]
    people = groups.each("countIf({})", PERSON)
    visitors = f"uniqExactIf(visitor, {PERSON} AND visitor != 0)" if query.visitors else "0"
    sql = f"""
        WITH {groups.keys}
        SELECT
            {groups.columns},
            {f"if(has({of_bots}, part), bots, {people})" if of_bots else people} AS counted,
            {visitors} AS visitors,
            {groups.each("countIf({})", f"NOT {PERSON}")} AS bots,
            0 AS days
        FROM stored_hits FINAL {groups.joins}
        WHERE {chosen.sql} AND {condition}
        GROUP BY {groups.sets}
    """
    return Condition(sql, chosen.parameters | groups.parameters)


async def _ranked(ch: ClickHouse, query: StatsQuery, sources: Sequence[Condition]) -> list[Line]:
    """Adds the sources up, and keeps the top values of each breakdown."""
    # Not ORDER BY with LIMIT BY, which would sort a million links to show ten.
    sql = f"""
        SELECT part, sum(hits), sum(seen), sum(robots), sum(rolled),
            groupArraySorted({query.limit})((-toInt64(hits), value = '', value, seen, robots))
        FROM (
            SELECT part, value, sum(counted) AS hits, sum(visitors) AS seen, sum(bots) AS robots,
                sum(days) AS rolled
            FROM ({" UNION ALL ".join(source.sql for source in sources)})
            GROUP BY part, value HAVING hits > 0 OR part <= 0
        )
        GROUP BY part, if(part = 0, value, '')
        SETTINGS optimize_move_to_prewhere = {int(query.link_id is None)},
            optimize_move_to_prewhere_if_final = 1,
            use_index_for_in_with_subqueries_max_values = {_MOST_SOUGHT}
    """
    parameters: Parameters = {n: v for source in sources for n, v in source.parameters.items()}
    lines = []
    for part, *sums, top in await ch.rows("report", sql, parameters):
        lines.append(Line(part, True, "", *sums))
        for less, _, value, visitors, bots in top:
            lines.append(Line(part, False, value, -less, visitors, bots, 0))
    return lines


def _assemble(
    query: StatsQuery, interval: Interval, starts: list[int], lines: Sequence[Line]
) -> Report:
    def figures(line: Line) -> tuple[Any, ...]:
        return line.counted, line.visitors if query.visitors else None, line.bots

    total = nothing = Line(0, False, "", 0, 0, 0, 0)
    buckets: dict[str, Line] = {}
    by: dict[str, list[Row]] = {name: [] for name in query.by}
    other = dict.fromkeys(query.by, 0)
    for line in lines:
        if line.part > 0:
            name = query.by[line.part - 1]
            other[name] += line.counted if line.is_sum else -line.counted
            if not line.is_sum:
                shown = line._replace(visitors=0) if query.counts_bots(name) else line
                by[name].append(Row(value_of(name, line.value), *figures(shown)[:2]))
        elif line.part < 0:
            total = line
        elif not line.is_sum:
            buckets[line.value] = line
    zone = parse_zone(query.tz)
    series = [
        Bucket(datetime.fromtimestamp(start, zone), *figures(buckets.get(str(start), nothing)))
        for start in starts
    ]
    clicks, visitors, bots = figures(total)
    return Report(clicks, visitors, bots, series, by, other, interval)

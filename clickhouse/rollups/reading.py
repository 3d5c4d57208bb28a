"""Answering a report from rollups, for the days on which they are exact.

A visitor's hash lasts one UTC day, so days add up. Where a range or a bucket cuts a day in two,
the head has the visitors who came first in it, and the tail those who came last in it.
"""

from bisect import bisect_right
from collections.abc import Sequence
from struct import pack
from typing import NamedTuple

from clickhouse.connection import ClickHouse
from clickhouse.groups import grouped, traits
from clickhouse.rollups import index
from clickhouse.rollups.index import Day, Subject
from clickhouse.selection import TAGS, Condition, scope
from schemas.dimensions import CLOCK, DIMENSIONS, TRAITS, crossed
from schemas.stats import StatsQuery

QUARTER_SECONDS = 900
_MOST_DAYS = 4000  # A server limits a parameter to 128 KiB.

# Stamps and cuts come as bytes for each day, since ClickHouse is slow to plan with a long array.
_CHOSEN = """
    subject = {subject:String} AND day BETWEEN {first_day:UInt32} AND {last_day:UInt32}
    AND stamp = reinterpretAsInt64(
        substring(unhex({stamps:String}), 1 + 8 * (day - {first_day:UInt32}), 8)
    )
"""
_CUT = """(toInt64(day) * 86400 + 900 *
    reinterpretAsUInt8(substring(unhex({cuts:String}), 1 + day - {first_day:UInt32}, 1)))"""
_QUARTERS = f"""
    SELECT
        dimension, day, label, toInt64(day) * 86400 + quarter.1 * {QUARTER_SECONDS} AS second,
        quarter.2 AS number, quarter.3 AS firsts, quarter.4 AS lasts,
        second >= {{from:Int64}} AND second * 1000 < {{to:Int64}} AS inside,
        if(day = {{head:Int64}}, firsts, lasts) AS in_range
    FROM rollup_days ARRAY JOIN labels AS label, quarters AS own ARRAY JOIN own AS quarter
    WHERE {_CHOSEN}
"""


class Plan(NamedTuple):
    subject: Subject
    start: int
    end: int
    rolled: dict[Day, int]  # Each with the second at which it is cut, or 0.
    raw: list[int]


class Known(NamedTuple):
    subject: Subject
    days: list[Day]
    changed: dict[int, tuple[int, int]]

    def extremes(self) -> list[int]:
        spans = [*((day.first, day.last) for day in self.days), *self.changed.values()]
        return [moment for span in spans for moment in span]

    def plan(self, start: int, end: int, edges: Sequence[int], visitors: bool) -> Plan:
        """The range is in milliseconds, and the buckets' edges in seconds."""
        raw = {day for day, (first, last) in self.changed.items() if first < end and last >= start}
        rolled: dict[Day, int] = {}
        for day in reversed(self.days):
            if day.first >= end or day.last < start:
                continue
            midnight = day.number * 86_400
            inner = edges[bisect_right(edges, midnight) : bisect_right(edges, midnight + 86_399)]
            bounds = {bound for bound in (start, end) if day.first < bound <= day.last}
            cuts = bounds | {edge * 1000 for edge in inner}
            fits = not any(cut % (QUARTER_SECONDS * 1000) for cut in cuts)
            cuts = {cut for cut in cuts if day.first < cut <= day.last}
            usable = fits and (len(cuts) <= 1 or not visitors)
            usable &= next(iter(rolled), day).number - day.number < _MOST_DAYS
            if usable and day.stamp and day.number not in raw:
                rolled[day] = max(cuts, default=0) // 1000
            else:
                raw.add(day.number)
        return Plan(self.subject, start, end, rolled, sorted(raw))


def _is_clock(breakdown: str) -> bool:
    return CLOCK.keys() >= set(crossed(breakdown))


async def known_days(ch: ClickHouse, query: StatsQuery) -> Known | None:
    """None if this question needs the raw hits."""
    if query.filters or query.excluded or query.of_bots or query.domain is not None:
        return None
    # Only clicks add up over a tag's links, or over the hours of a day.
    if not all(
        by in DIMENSIONS or (not query.visitors and (by in TRAITS or _is_clock(by)))
        for by in query.by
    ):
        return None
    subject = Subject(query.workspace, query.tag, query.link_id)
    if not (found := await index.read(ch, subject.name)):
        return None
    now = await index.state(ch, subject, found)
    return Known(subject, found.days, now.changed) if now.upholds(found) else None


def sources(query: StatsQuery, starts: Sequence[int], plan: Plan) -> list[Condition]:
    """Queries with the same columns as that on raw hits."""
    groups = grouped(query, starts, "second", only=[*filter(_is_clock, query.by)])
    known = {
        day.number: (day.stamp, cut % 86_400 // QUARTER_SECONDS) for day, cut in plan.rolled.items()
    }
    stamps, cuts = zip(
        *(known.get(n, (0, 0)) for n in range(min(known), max(known) + 1)), strict=True
    )
    head = [d.number for d in plan.rolled if d.first < plan.end <= d.last]
    partial = head + [d.number for d in plan.rolled if d.first < plan.start <= d.last]
    queries = [
        f"""
        WITH {groups.keys}
        SELECT
            {groups.columns},
            sumIf(number, inside AND label = 'people') AS counted,
            if(part = 0, sumIf(if(second < {_CUT}, firsts, lasts), inside), sumIf(in_range, inside))
                AS visitors,
            sumIf(number, inside AND label = 'bots') AS bots,
            uniqExact(day) AS days
        FROM ({_QUARTERS} AND dimension = '') GROUP BY {groups.sets}
        """
    ]
    parts = {name: part for part, name in enumerate(query.by, 1)}
    if stored := [name for name in query.by if name in DIMENSIONS and name != "link"]:
        numbers = [parts[name] for name in stored]
        part = f"toInt8(transform(dimension, {stored}, {numbers}, 0))"
        sums = _sums(stored, partial, "dimension, label")
        queries += (f"SELECT {part}, label, n, seen, 0, 0 FROM ({each})" for each in sums)
    # As numbers, a million links add up three times as fast.
    links = " UNION ALL ".join(_sums(["link"], partial, "toUInt64(label) AS link_id"))
    if "link" in parts:
        queries.append(
            f"SELECT toInt8({parts['link']}), toString(link_id), n, seen, 0, 0 FROM ({links})"
        )
    if asked := [name for name in query.by if name in TRAITS]:
        # In one pass, as each would read every link.
        values = {"tag": TAGS, "created_by": "[toString(created_by)]"}
        pairs = (f"arrayMap(each -> (toInt8({parts[n]}), each), {values[n]})" for n in asked)
        queries.append(f"""
            SELECT pair.1, pair.2, sum(n), 0, 0, 0 FROM ({links}) AS clicked {traits(query, False)}
            ARRAY JOIN arrayConcat({", ".join(pairs)}) AS pair GROUP BY pair.1, pair.2
        """)
    parameters = {
        **scope(query).parameters,
        **groups.parameters,
        "subject": plan.subject.name,
        "stamps": pack(f"<{len(stamps)}q", *stamps).hex(),
        "cuts": bytes(cuts).hex(),
        "first_day": min(known),
        "last_day": max(known),
        "head": head[0] if head else -1,
        "from": plan.start // 1000 // QUARTER_SECONDS * QUARTER_SECONDS,
        "to": plan.end,
    }
    return [Condition(sql, parameters) for sql in queries]


def _sums(dimensions: Sequence[str], partial: Sequence[int], keys: str) -> list[str]:
    """Of each value: over whole days, and over what the range has of the others."""
    whole = f"""
        SELECT {keys}, sum(number) AS n, sum(distinct_ones) AS seen FROM rollup_days
        ARRAY JOIN labels AS label, hits AS number, visitors AS distinct_ones
        WHERE {_CHOSEN} AND dimension IN {dimensions} AND NOT has({partial}, day)
        GROUP BY ALL
    """
    ends = f"""
        SELECT {keys}, sum(number) AS n, sum(in_range) AS seen
        FROM ({_QUARTERS} AND dimension IN {dimensions} AND day IN {partial})
        WHERE inside GROUP BY ALL
    """
    return [whole, ends] if partial else [whole]

"""Making a subject's rollups, from deduplicated hits, for the days that have changed."""

import time
from collections.abc import Collection, Sequence
from itertools import accumulate

from msgspec.structs import replace

from clickhouse import erasure
from clickhouse.connection import ClickHouse
from clickhouse.replicas import outwait_replicas
from clickhouse.rollups import index
from clickhouse.rollups.index import DAY, SPAN, Day, Index, Subject, on_days
from clickhouse.rollups.reading import QUARTER_SECONDS
from clickhouse.selection import PERSON, Condition, scope
from schemas.dimensions import BOT_DIMENSIONS, DIMENSIONS

QUIET_SECONDS = 60  # A day that has changed since would soon be out of date again.
LEAST_TODAY = 50_000  # Fewer are as quick to read as they are.
BATCH_HITS = 3_000_000

_OF_PEOPLE = {name: each.column for name, each in DIMENSIONS.items() if not each.of_bots}
# By dimension: a hit's label, and whether it counts there.
_LABELS = {
    "": (f"if({PERSON}, 'people', 'bots')", "1"),
    **{name: (DIMENSIONS[name].column, f"NOT {PERSON}") for name in BOT_DIMENSIONS},
    **{name: (column, PERSON) for name, column in _OF_PEOPLE.items()},
}


def _roll_sql(dimensions: Sequence[str], hits: str) -> str:
    labels = ", ".join(f"toString({_LABELS[name][0]})" for name in dimensions)
    counts = ", ".join(_LABELS[name][1] for name in dimensions)
    numbers = list(range(1, len(dimensions) + 1))
    quarter = f"toUInt8(intDiv(toUnixTimestamp64Milli(time), {QUARTER_SECONDS * 1000}) % 96)"
    by_visitor = f"""
        SELECT {DAY} AS day, n, label, if({PERSON}, visitor, 0) AS who, count() AS size,
            arraySort(groupArray({quarter})) AS seen
        FROM (SELECT * FROM stored_hits FINAL WHERE {hits})
        ARRAY JOIN {numbers} AS n, [{labels}] AS label, [{counts}] AS counts
        WHERE counts GROUP BY day, n, label, who
    """
    by_quarter = f"""
        SELECT day, n, label, quarter, count() AS number,
            countIf(who != 0 AND place = 1) AS firsts, countIf(who != 0 AND place = size) AS lasts
        FROM ({by_visitor}) ARRAY JOIN seen AS quarter, arrayEnumerate(seen) AS place
        GROUP BY day, n, label, quarter
    """
    by_label = f"""
        SELECT day, n, label, sum(number) AS hits, sum(firsts) AS visitors,
            arraySort(groupArray((quarter, number, firsts, lasts))) AS quarters
        FROM ({by_quarter}) GROUP BY day, n, label ORDER BY day, n, label
    """
    return f"""
        INSERT INTO rollup_days
        SELECT {{subject:String}}, {list(dimensions)}[n], day, {{stamp:Int64}},
            groupArray(label), groupArray(hits), groupArray(visitors), groupArray(quarters)
        FROM ({by_label}) GROUP BY day, n
    """


# A dimension that has one value throughout has the figures of the totals.
_COPY = """
INSERT INTO rollup_days
WITH indexOf(labels, 'people') AS place
SELECT subject, name, day, stamp, [label], [hits[place]], [visitors[place]], [quarters[place]]
FROM rollup_days ARRAY JOIN {names:Array(String)} AS name, {labels:Array(String)} AS label
WHERE subject = {subject:String} AND dimension = '' AND stamp = {stamp:Int64} AND place > 0
"""
_SUMS = """
SELECT day, mapFromArrays(groupArray(dimension), groupArray(arraySum(hits))) FROM rollup_days
WHERE subject = {subject:String} AND day IN {days:Array(UInt32)} AND stamp = {stamp:Int64}
GROUP BY day
"""
_STAMPS = "SELECT day, max(stamp) FROM rollup_days WHERE subject = {subject:String} GROUP BY day"


def waiting(found: Index) -> list[Day]:
    """The days that are worth rolling up, once they are quiet. Newest first."""
    today = time.time() // 86_400
    unrolled = (day for day in reversed(found.days) if not day.stamp)
    return [day for day in unrolled if day.number < today or day.people >= LEAST_TODAY]


async def refresh(
    ch: ClickHouse, subject: Subject, through: int, newest_link: int, deadline: float
) -> Index | None:
    """Takes in the hits stored before `through`, and rolls days up until the deadline.

    Returns None if its links or erasures changed meanwhile.
    """
    if not (found := await _recounted(ch, subject, through, newest_link)):
        return None
    quiet = through - QUIET_SECONDS * 1_000_000
    due, days = [d for d in waiting(found) if d.stored < quiet], {d.number: d for d in found.days}
    while due and time.monotonic() < deadline:
        sizes = accumulate(day.people + day.bots for day in due)
        count = max(1, sum(size <= BATCH_HITS for size in sizes))
        days |= {day.number: day for day in await _roll(ch, subject, found, due[:count])}
        due = due[count:]
    await index.write(ch, subject.name, found := replace(found, days=list(days.values())))
    return found


async def _recounted(
    ch: ClickHouse, subject: Subject, through: int, newest_link: int
) -> Index | None:
    old, new = await index.read(ch, subject.name), Index(through, 0, newest_link)
    before = await index.state(ch, subject, new)
    new = replace(new, marks=before.marks, members=before.members)
    since = old and await index.state(ch, subject, old)
    changed = since.changed if old and since and since.upholds(old) else None
    if old and old.through > through:
        return None
    if not old or old.marks != new.marks:
        await erasure.finish(ch)
    # Another process, or one that crashed, may have replaced a day's rows.
    stamps = {row[0]: row[1] for row in await ch.rows("rollup", _STAMPS, {"subject": subject.name})}
    known = {
        day.number: day if stamps.get(day.number) == day.stamp else replace(day, stamp=0)
        for day in (old.days if old else ())
    }
    days = {} if changed is None else {n: day for n, day in known.items() if n not in changed}
    for day in await _count(ch, _hits(subject, new, changed)) if changed != {} else ():
        same = day.number in known and known[day.number].digest == day.digest
        days[day.number] = known[day.number] if same else day
    if not (await index.state(ch, subject, new)).upholds(new):
        return None
    if changed is None:  # They may hold what was erased.
        kept = [(0, 0), *((day.number, day.stamp) for day in days.values())]
        stale = f"subject = {{subject:String}} AND (day, stamp) NOT IN {kept}"
        await erasure.delete(ch, "rollup_days", stale, {"subject": subject.name})
    return replace(new, days=[days[number] for number in sorted(days)])


def _hits(subject: Subject, found: Index, days: Collection[int] | None) -> Condition:
    within = scope(replace(subject.query, newest_link=found.newest_link))
    sql = f"{within.sql} AND version > {-found.through} AND {on_days(days) if days else 1}"
    return Condition(sql, within.parameters)


async def _count(ch: ClickHouse, hits: Condition) -> list[Day]:
    sql = f"""
        SELECT {DAY} AS day, {SPAN}, countIf({PERSON}), countIf(NOT {PERSON}),
            sum(cityHash64(link_id, segment, position)), -min(version)
        FROM stored_hits FINAL WHERE {hits.sql} GROUP BY day
    """
    return [Day(*row) for row in await ch.rows("rollup", sql, hits.parameters)]


async def _roll(ch: ClickHouse, subject: Subject, found: Index, days: Sequence[Day]) -> list[Day]:
    """Those whose rollups add up. The hits may have changed since they were counted."""
    numbers, stamp = [day.number for day in days], time.time_ns() // 1000
    hits = _hits(subject, found, numbers)
    parameters = {**hits.parameters, "subject": subject.name, "stamp": stamp, "days": numbers}

    # A scan may cost far more than its hits, as for a tag. So each takes as much as fits.
    per_scan = max(1, BATCH_HITS // sum(day.people + day.bots for day in days))
    alike = await _alike(ch, hits) if per_scan < len(_LABELS) else {}
    varied = [name for name in _LABELS if name not in alike]
    for start in range(0, len(varied), per_scan):
        await ch.execute(
            "rollup", _roll_sql(varied[start : start + per_scan], hits.sql), parameters
        )
    if alike:
        await outwait_replicas(ch, "write")
        await ch.execute(
            "rollup", _COPY, parameters | {"names": [*alike], "labels": [*alike.values()]}
        )
    await outwait_replicas(ch, "write")
    sums = {row[0]: row[1] for row in await ch.rows("rollup", _SUMS, parameters)}
    return [replace(day, stamp=stamp) for day in days if sums.get(day.number) == _due_sums(day)]


async def _alike(ch: ClickHouse, hits: Condition) -> dict[str, str]:
    samples = ", ".join(f"[toString(min({c})), toString(max({c}))]" for c in _OF_PEOPLE.values())
    sql = f"SELECT {samples} FROM stored_hits WHERE {hits.sql} AND {PERSON}"
    [spans] = await ch.rows("rollup", sql, hits.parameters)
    return {name: low for name, (low, high) in zip(_OF_PEOPLE, spans, strict=True) if low == high}


def _due_sums(day: Day) -> dict[str, int]:
    sums = dict.fromkeys(_OF_PEOPLE, day.people) | dict.fromkeys(BOT_DIMENSIONS, day.bots)
    return {"": day.people + day.bots} | {name: hits for name, hits in sums.items() if hits}


async def names(ch: ClickHouse) -> set[str]:
    sql = "SELECT subject FROM rollup_days UNION DISTINCT SELECT subject FROM rollup_indexes"
    return {name for [name] in await ch.rows("rollup", sql)}


async def drop(ch: ClickHouse, subjects: Collection[str]) -> None:
    for table in ("rollup_indexes", "rollup_days"):
        await erasure.delete(ch, table, "subject IN {names:Array(String)}", {"names": [*subjects]})

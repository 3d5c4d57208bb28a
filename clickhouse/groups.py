"""The SQL that splits rows into the parts of a report, all in one pass.

Part -1 is the total, 0 the series, and each breakdown has its place from 1. Every value is text.
"""

from collections.abc import Collection, Sequence
from datetime import datetime
from itertools import pairwise
from typing import NamedTuple

from clickhouse.buckets import offsets
from clickhouse.selection import TAGS, of_links
from schemas.dimensions import BREAKDOWNS, CLOCK, TRAITS, crossed
from schemas.stats import StatsQuery, Value, parse_zone

SECOND = "toInt64(time)"

_LONGEST_BUCKET = 32 * 86_400
# A week on, so that it is never negative.
_LOCAL = """({second} + 604800 + transform(
    roundDown({second}, {{changes:Array(Int64)}}), {{changes:Array(Int64)}},
    {{offsets:Array(Int64)}}, toInt64(0)
))"""
_CLOCK = {"weekday": "(intDiv({}, 86400) + 3) % 7 + 1", "hour": "intDiv({}, 3600) % 24"}


class Groups(NamedTuple):
    keys: str  # For WITH.
    columns: str  # `part` and `value`.
    joins: str
    sets: str
    by_tag: list[int]  # The parts in which a row counts under each of its link's tags.
    parameters: dict[str, object]

    def each(self, aggregate: str, condition: str) -> str:
        """`aggregate` has a place for the condition. In other parts a row must count once."""
        if not self.by_tag:
            return aggregate.format(condition)
        once = aggregate.format(f"{condition} AND tag_number = 1")
        return f"if(has({self.by_tag}, part), {aggregate.format(condition)}, {once})"


def _bucket(
    second: str, starts: Sequence[int], end: datetime | None
) -> tuple[str, dict[str, object]]:
    """As runs of equal buckets, since ClickHouse is slow to plan with a long array."""
    runs, steps = list[int](), list[int]()
    for start, following in pairwise(starts):
        if steps[-1:] != [following - start]:
            runs.append(start)
            steps.append(following - start)
    if not (steps and end and end.timestamp() <= starts[-1] + steps[-1]):
        runs.append(starts[-1])
        steps.append(2**40)
    if len(runs) == 1:
        return f"{second} - modulo({second} - {runs[0]}, {steps[0]})", {}
    run = f"roundDown({second}, {{runs:Array(Int64)}})"
    step = f"transform({run}, {{runs:Array(Int64)}}, {{steps:Array(Int64)}}, toInt64(1))"
    return f"{second} - ({second} - {run}) % {step}", {"runs": runs, "steps": steps}


def traits(query: StatsQuery, by_tag: bool) -> str:
    """Joins that give rows with a `link_id` the columns `created_by` and `tag`."""
    one = "" if query.link_id is None else "AND id = {link_id:UInt64}"
    links = f"""
        SELECT id AS link, tags, created_by FROM stored_links FINAL
        WHERE {of_links(query).sql} {one}
    """
    tags = f"ARRAY JOIN {TAGS} AS tag, arrayEnumerate({TAGS}) AS tag_number" if by_tag else ""
    return f"ANY LEFT JOIN ({links}) AS traits ON link = link_id {tags}"


def grouped(
    query: StatsQuery,
    starts: Sequence[int],
    second: str = SECOND,
    only: Collection[str] | None = None,
) -> Groups:
    """`second` is a row's time. With `only`, other breakdowns are left out."""
    parts = {n: crossed(by) for n, by in enumerate(query.by, 1) if only is None or by in only}
    used = {name for names in parts.values() for name in names}
    bucket, parameters = _bucket(second, starts, query.end)
    if used & CLOCK.keys():
        changes = offsets(starts[0], starts[-1] + _LONGEST_BUCKET, parse_zone(query.tz))
        parameters |= {"changes": list(changes), "offsets": list(changes.values())}

    def column(name: str) -> str:
        local = _LOCAL.format(second=second)
        return _CLOCK[name].format(local) if name in CLOCK else BREAKDOWNS[name].column

    def key(first: str, other: str = "") -> str:
        if not other:
            return column(first)
        # The first's length tells them apart, whatever they hold.
        return f"concat(lengthUTF8(toString({key(first)})), ':', {key(first)}, {key(other)})"

    keys = {0: bucket} | {n: key(*names) for n, names in parts.items()}
    # ClickHouse plans each mention of an alias anew, so there are as few as can be.
    masks = [2 ** len(keys) - 1 - 2**place for place in reversed(range(len(keys)))]
    place = f"indexOf({masks}, grouping({', '.join(f'key{n}' for n in keys)})) + 1"
    values = ", ".join(f"toString(key{n})" for n in keys)
    return Groups(
        ", ".join(f"{sql} AS key{n}" for n, sql in keys.items()),
        f"toInt8({[-1, *keys]}[{place}]) AS part, ['', {values}][{place}] AS value",
        traits(query, "tag" in used) if used & TRAITS.keys() else "",
        f"GROUPING SETS ((), {', '.join(f'(key{n})' for n in keys)})",
        [n for n, names in parts.items() if "tag" in names],
        parameters,
    )


def text_of(value: Value | list[Value | None] | None) -> str:
    if isinstance(value, list):
        first, second = map(text_of, value)
        return f"{len(first)}:{first}{second}"
    return "" if value is None else str(value).lower() if isinstance(value, bool) else str(value)


def value_of(breakdown: str, text: str) -> Value | list[Value | None] | None:
    if len(names := crossed(breakdown)) == 1:
        return _typed(breakdown, text)
    length, _, both = text.partition(":")
    return [_typed(names[0], both[: int(length)]), _typed(names[1], both[int(length) :])]


def _typed(dimension: str, text: str) -> Value | None:
    kind = BREAKDOWNS[dimension].kind
    return text == "true" if kind is bool else int(text) if kind is int else text or None

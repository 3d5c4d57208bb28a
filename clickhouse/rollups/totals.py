"""Every link's clicks of all time: a stored total, and what has come since."""

from collections import Counter
from collections.abc import Sequence
from datetime import datetime, timedelta
from itertools import pairwise
from typing import Any, NamedTuple

from msgspec import Struct

from clickhouse import erasure
from clickhouse.clock import instant
from clickhouse.connection import ClickHouse
from clickhouse.groups import SECOND
from clickhouse.replicas import outwait_replicas
from clickhouse.rollups import index
from clickhouse.rollups.index import Index, Subject, marks_sql
from clickhouse.selection import PERSON, of_links
from schemas.stats import StatsQuery, day_start, parse_zone

NAME = "totals"  # Of their index.
_FOREVER = 2**62
_MOST_LINKS, _MOST_TAGS = 1000, 20


class _Head(NamedTuple):
    """The totals have all hits stored before `through`. The others begin at `earliest`."""

    marks: int
    through: int
    earliest: int | None

    def kept(self, links: str) -> str:
        return f"FROM rollup_totals FINAL WHERE marks = {self.marks} AND {links}"

    def updated(self, links: str, until: int = _FOREVER) -> str:
        window = f"version <= {-self.through} AND version > {-until}"
        changed = f"link_id IN (SELECT link_id FROM stored_hits WHERE {window} AND {links})"
        changed = changed if self.through else links
        # Not in WHERE, which could pass over a first copy and take its replay for new.
        new = f"{window} AND -version >= kept.through"
        return f"""
            SELECT link_id, any(kept.people) + countIf({new} AND {PERSON}) AS people,
                any(kept.bots) + countIf({new} AND NOT {PERSON}) AS bots
            FROM stored_hits FINAL
            ANY LEFT JOIN (SELECT link_id AS id, through, people, bots {self.kept(changed)}) AS kept
                ON id = link_id
            WHERE {changed} AND time >= fromUnixTimestamp64Milli(toInt64({self.earliest}), 'UTC')
            GROUP BY link_id HAVING countIf({new}) > 0
        """

    def lower_bounds(self, links: str) -> str:
        """A link may be in it twice. The larger figure is the right one."""
        kept = f"SELECT link_id, people, bots {self.kept(links)}"
        return kept if self.earliest is None else f"{kept} UNION ALL {self.updated(links)}"


class Spark(Struct, frozen=True):
    """People's clicks on a link: for all time, and on each recent day, today last."""

    total: int
    days: list[int]
    whole: bool = True  # False if some of its hits were lost.


async def _head(ch: ClickHouse, links: str) -> _Head:
    found = await index.read(ch, NAME)
    through = found.through if found else _FOREVER
    sql = f"""
        SELECT {marks_sql()}, minOrNull(toUnixTimestamp64Milli(time)) FROM stored_hits
        WHERE version <= {-through} AND {links}
    """
    [[marks, earliest]] = await ch.rows("report", sql)
    return _Head(marks, through, earliest) if found and found.marks == marks else _Head(marks, 0, 0)


async def refresh(ch: ClickHouse, through: int) -> None:
    """Takes in the hits that were stored before `through`."""
    head = await _head(ch, "1")
    if head.earliest is None or head.through >= through:
        return
    if not head.through:
        await erasure.finish(ch)
        await erasure.delete(ch, "rollup_totals", f"marks != {head.marks}", {})
    sql = f"""
        INSERT INTO rollup_totals
        SELECT link_id, {through}, {head.marks}, people, bots FROM ({head.updated("1", through)})
    """
    await ch.execute("rollup", sql)
    await outwait_replicas(ch, "write")  # A reader takes the index's word that they are there.
    await index.write(ch, NAME, Index(through, head.marks))


async def large_links(ch: ClickHouse, least: int) -> dict[Subject, int]:
    """Each with a time before which its last hit was stored."""
    sql = f"""
        SELECT link_id, through FROM rollup_totals FINAL WHERE people + bots >= {least}
        ORDER BY people + bots DESC LIMIT {_MOST_LINKS}
    """
    return {Subject(link_id=link): through for link, through in await ch.rows("rollup", sql)}


async def large_groups(ch: ClickHouse, least: int) -> list[Subject]:
    """Workspaces, and the largest tags."""
    sql = f"""
        SELECT workspace, tag, sum(people + bots) AS hits FROM stored_links FINAL
        JOIN (SELECT * FROM rollup_totals FINAL) AS totals ON link_id = id
        ARRAY JOIN arrayPushBack(tags, '') AS tag
        GROUP BY workspace, tag HAVING hits >= {least}
        ORDER BY hits DESC LIMIT {_MOST_TAGS} BY if(tag = '', workspace, '')
    """
    return [Subject(workspace, tag or None) for workspace, tag, _ in await ch.rows("rollup", sql)]


async def ranking(
    ch: ClickHouse,
    scope: StatsQuery,
    among: Sequence[int] | None,
    after: tuple[int, int] | None,
    limit: int,
) -> list[tuple[int, int]]:
    """Pairs of clicks and an id, in falling order, of the scope's links that are not purged."""
    links, theirs = of_links(scope), "1" if among is None else f"link_id IN {[0, *among]}"
    sql = f"""
        SELECT max(people) AS clicks, link_id FROM (
            SELECT id AS link_id, 0 AS people, 1 AS listed FROM stored_links FINAL
            WHERE {links.sql} AND {theirs} AND NOT purged
            UNION ALL
            SELECT link_id, people, 0 FROM ({(await _head(ch, theirs)).lower_bounds(theirs)})
        )
        GROUP BY link_id HAVING max(listed) AND {f"(clicks, link_id) < {after}" if after else 1}
        ORDER BY clicks DESC, link_id DESC LIMIT {limit}
    """
    return [(row[0], row[1]) for row in await ch.rows("report", sql, links.parameters)]


async def of_links_where(ch: ClickHouse, links: str, most: int) -> dict[int, tuple[int, int]]:
    """People's clicks and bots' hits, of the first links that have any."""
    bounds = (await _head(ch, links)).lower_bounds(links)
    sql = f"SELECT link_id, max(people), max(bots) FROM ({bounds}) GROUP BY link_id"
    sql += f" ORDER BY link_id LIMIT {most}"
    return {link_id: (people, bots) for link_id, people, bots in await ch.rows("report", sql)}


async def by_tag(ch: ClickHouse, scope: StatsQuery) -> list[list[Any]]:
    """A tag, its links, their clicks and their bots. "" is for all."""
    links = of_links(scope)
    sql = f"""
        SELECT tag, count(), sum(counted.people), sum(counted.bots)
        FROM stored_links FINAL
        LEFT JOIN (
            SELECT link_id, max(people) AS people, max(bots) AS bots
            FROM ({(await _head(ch, "1")).lower_bounds("1")}) GROUP BY link_id
        ) AS counted ON link_id = id
        ARRAY JOIN arrayPushBack(tags, '') AS tag
        WHERE {links.sql} AND deleted_at IS NULL AND NOT purged GROUP BY tag
    """
    return [list(row) for row in await ch.rows("report", sql, links.parameters)]


async def sparklines(
    ch: ClickHouse, link_ids: Sequence[int], days: int, tz: str, now: datetime
) -> dict[int, Spark]:
    """Has an entry for every link that was asked for."""
    if not link_ids:
        return {}
    zone, links = parse_zone(tz), f"link_id IN {list(link_ids)}"
    tomorrow = now.astimezone(zone).date() + timedelta(1)
    starts = [
        int(day_start(tomorrow - timedelta(n), zone).timestamp()) for n in range(days, -1, -1)
    ]
    sql = f"""
        SELECT link_id, roundDown({SECOND}, {{edges:Array(Int64)}}) AS day, count()
        FROM stored_hits FINAL
        WHERE {links} AND {PERSON} AND time >= {instant("start")} GROUP BY link_id, day
        UNION ALL
        SELECT link_id, -1, max(people) FROM ({(await _head(ch, links)).lower_bounds(links)})
        GROUP BY link_id
    """
    rows = await ch.rows("report", sql, {"edges": sorted({*starts}), "start": starts[0] * 1000})
    counts = Counter({(link_id, day): clicks for link_id, day, clicks in rows})
    return {
        link_id: Spark(
            counts[link_id, -1],
            [counts[link_id, day] if day < end else 0 for day, end in pairwise(starts)],
        )
        for link_id in link_ids
    }

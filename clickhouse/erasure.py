"""Removing clicks for good: first a mark that inserts honour, then the rows."""

from collections.abc import Collection, Sequence
from datetime import datetime

from clickhouse.clock import floor_millis, from_millis, instant
from clickhouse.cluster import change
from clickhouse.connection import ClickHouse, Parameters
from clickhouse.horizon import outwait_inserts
from clickhouse.replicas import outwait_replicas

ALL_LINKS = 0
WITHDRAWN = 2**63  # Plus a link's id. That mark erases nothing, and outdates what was summed up.
_PER_DELETE = 2500
_IDS = "{ids:Array(UInt64)}"


async def erase(ch: ClickHouse, link_id: int, through: datetime) -> None:
    await erase_many(ch, [link_id], through)


async def erase_many(ch: ClickHouse, link_ids: Sequence[int], through: datetime) -> None:
    """Deletes their hits and conversions, up to and including `through`. Safe to repeat."""
    await _remove(ch, link_ids, through, f"link_id IN {_IDS}", "click_time")


async def expire(ch: ClickHouse, through: datetime) -> None:
    """Deletes every link's hits and conversions up to and including `through`."""
    await _remove(ch, [ALL_LINKS], through, "1", "least(time, click_time)")


async def withdraw(
    ch: ClickHouse, link_ids: Collection[int], keys: Sequence[tuple[int, int, int, int]]
) -> None:
    """Deletes hits by link, time, segment and position. They may be stored again."""
    mark = f"INSERT INTO erasures SELECT arrayJoin({_IDS}), toUnixTimestamp64Micro(now64(6))"
    theirs = f"""link_id IN {_IDS} AND (segment, position) IN
        arrayZip({{segments:Array(UInt64)}}, {{positions:Array(UInt32)}})"""
    for start in range(0, len(keys), _PER_DELETE):
        ids, _, segments, positions = map(
            list, zip(*keys[start : start + _PER_DELETE], strict=True)
        )
        parameters = {"ids": [*{*ids}], "segments": segments, "positions": positions}
        await delete(ch, "stored_hits", theirs, parameters)
    # Also where none was left, as an earlier try may have been cut short here.
    marks = [WITHDRAWN + link_id for link_id in link_ids]
    for start in range(0, len(marks), _PER_DELETE):
        await ch.execute("write", mark, {"ids": marks[start : start + _PER_DELETE]})
    await outwait_replicas(ch, "write")


async def finish(ch: ClickHouse) -> None:
    """Returns once no hit is left under a mark, even if its erasure was cut short."""
    await outwait_inserts(ch)
    marks = "SELECT link_id AS id, max(through) AS mark FROM erasures GROUP BY id"
    sql = f"""
        SELECT mark, groupUniqArray(link_id) FROM stored_hits JOIN ({marks}) AS own ON id = link_id
        WHERE link_id IN (SELECT link_id FROM erasures) AND toUnixTimestamp64Milli(time) <= mark
        GROUP BY mark
    """
    for mark, ids in await ch.rows("bulk", sql):
        await erase_many(ch, ids, from_millis(mark))
    for _, mark in await ch.rows("bulk", f"{marks} HAVING id = {ALL_LINKS}"):
        await delete(ch, "stored_hits", f"time <= {instant('through')}", {"through": mark})


async def forget_conversions(ch: ClickHouse, revisions: Sequence[int]) -> None:
    await delete(ch, "stored_conversions", f"revision IN {_IDS}", {"ids": list(revisions)})


async def forget_customer(ch: ClickHouse, workspace: str, customer_id: str) -> None:
    await outwait_inserts(ch)
    sql = """
        SELECT DISTINCT link_id FROM stored_conversions WHERE customer_id = {customer:String}
        AND link_id IN (SELECT id FROM stored_links FINAL WHERE workspace = {workspace:String})
    """
    parameters = {"customer": customer_id, "workspace": workspace}
    ids = [link_id for [link_id] in await ch.rows("bulk", sql, parameters)]
    theirs = f"link_id IN {_IDS} AND customer_id = {{customer:String}}"
    await delete(ch, "stored_conversions", theirs, {**parameters, "ids": ids})


async def forget_earlier_revisions(ch: ClickHouse, link_ids: Sequence[int]) -> None:
    """Of purged links, whose destinations and titles would otherwise stay until a merge."""
    sql = f"ALTER TABLE stored_links DELETE WHERE id IN {_IDS} AND NOT purged"
    await change(ch, "bulk", sql, {"ids": list(link_ids)})
    await forget_destinations(ch, link_ids)


async def forget_destinations(ch: ClickHouse, link_ids: Sequence[int]) -> None:
    await delete(ch, "stored_destinations", f"link_id IN {_IDS}", {"ids": list(link_ids)})


async def forget_links(ch: ClickHouse, link_ids: Sequence[int]) -> None:
    """Those that the link database has lost. Their hits stay, as those visits did take place."""
    if link_ids:
        sql = f"ALTER TABLE stored_links DELETE WHERE id IN {_IDS}"
        await change(ch, "bulk", sql, {"ids": list(link_ids)})
        await forget_destinations(ch, link_ids)


async def _remove(
    ch: ClickHouse, ids: Sequence[int], through: datetime, links: str, age: str
) -> None:
    """`age` is the time by which a conversion goes."""
    parameters = {"ids": list(ids), "through": floor_millis(through)}
    mark = f"INSERT INTO erasures SELECT arrayJoin({_IDS}), {{through:Int64}}"
    await ch.execute("write", mark, parameters)
    await outwait_replicas(ch, "write")
    await outwait_inserts(ch)  # Those that began before now may not have seen the mark.
    for table, time in (("stored_hits", "time"), ("stored_conversions", age)):
        await delete(ch, table, f"{links} AND {time} <= {instant('through')}", parameters)


async def delete(ch: ClickHouse, table: str, condition: str, parameters: Parameters) -> None:
    # A mutation touches every part, so it is worth looking first.
    if await ch.rows("bulk", f"SELECT 1 FROM {table} WHERE {condition} LIMIT 1", parameters):
        # DELETE FROM would only hide the rows.
        await change(ch, "bulk", f"ALTER TABLE {table} DELETE WHERE {condition}", parameters)

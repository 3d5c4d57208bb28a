"""Which days of a subject are rolled up, and what would make that out of date.

A subject is a link, a tag or a workspace. Its index is one row, so it changes all at once.
"""

import time
from collections.abc import Collection
from typing import NamedTuple

import msgspec
from msgspec import Struct

from clickhouse.clock import from_millis
from clickhouse.connection import ClickHouse
from clickhouse.erasure import WITHDRAWN
from clickhouse.selection import of_links
from schemas.stats import StatsQuery
from schemas.workspace import DEFAULT_WORKSPACE

DAY_MILLIS = 86_400_000
DAY = "toRelativeDayNum(time)"
SPAN = "toUnixTimestamp64Milli(min(time)), toUnixTimestamp64Milli(max(time))"
MARKS = "sum(cityHash64(link_id, through))"  # The digest of erasures.


class Subject(NamedTuple):
    workspace: str | None = None
    tag: str | None = None
    link_id: int | None = None

    @property
    def name(self) -> str:
        """Reports name no workspace while there is only one. Its rollups outlast a second."""
        named = self._replace(workspace=None) if self.workspace == DEFAULT_WORKSPACE else self
        return msgspec.json.encode(named).decode()

    @property
    def query(self) -> StatsQuery:
        return StatsQuery(workspace=self.workspace, tag=self.tag, link_id=self.link_id)


class Day(Struct, array_like=True, frozen=True, gc=False):
    """A UTC day on which the subject has hits."""

    number: int
    first: int  # The millisecond of its first hit.
    last: int
    people: int
    bots: int
    digest: int  # Of its hits' ids.
    stored: int  # The microsecond at which the last of them was.
    stamp: int = 0  # That of its rollup, or 0 if it has none.


class Index(Struct, frozen=True):
    through: int  # It covers the hits that were stored before this microsecond.
    marks: int  # The digest of the erasures.
    newest_link: int = 0  # A later one has no hit that was stored before `through`.
    members: int = 0  # The digest of its links up to that one.
    days: list[Day] = []


def marks_sql(link_id: str | None = None) -> str:
    theirs = "1" if link_id is None else f"link_id IN (0, {link_id}, {WITHDRAWN + int(link_id)})"
    return f"(SELECT {MARKS} FROM erasures FINAL WHERE {theirs})"


def on_days(days: Collection[int]) -> str:
    start, end = (from_millis(day * DAY_MILLIS) for day in (min(days), max(days) + 1))
    return f"time >= '{start:%F}' AND time < '{end:%F}' AND {DAY} IN {sorted(days)}"


async def read(ch: ClickHouse, name: str) -> Index | None:
    sql = "SELECT body FROM rollup_indexes FINAL WHERE subject = {name:String}"
    rows = await ch.rows("quick", sql, {"name": name})
    return msgspec.json.decode(rows[0][0], type=Index) if rows else None


async def write(ch: ClickHouse, name: str, index: Index) -> None:
    row = msgspec.json.encode([name, time.time_ns() // 1000, msgspec.json.encode(index).decode()])
    await ch.insert("rollup", "rollup_indexes", ("subject", "stamp", "body"), lambda: row)


class State(NamedTuple):
    marks: int
    members: int
    changed: dict[int, tuple[int, int]]  # By day, the span of the hits stored since `through`.

    def upholds(self, index: Index) -> bool:
        return (self.marks, self.members) == (index.marks, index.members)


async def state(ch: ClickHouse, subject: Subject, index: Index) -> State:
    """What is so now, to compare with an index."""
    links, new, members = of_links(subject.query), "version <= -{through:Int64}", "0"
    link_id = None if subject.link_id is None else str(subject.link_id)
    if link_id:
        new += f" AND link_id = {link_id}"
    elif links.parameters:
        theirs = f"FROM stored_links FINAL WHERE {links.sql}"
        # Not 0 for no links, as that stands for all.
        members = f"(SELECT 1 + sum(cityHash64(id)) {theirs} AND id <= {{newest:UInt64}})"
        clicked = f"SELECT link_id FROM stored_hits WHERE {new}"
        new += f" AND link_id IN (SELECT id {theirs} AND id IN ({clicked}))"
    sql = f"""
        SELECT {marks_sql(link_id)}, {members}, groupArray(span)
        FROM (SELECT ({DAY}, {SPAN}) AS span FROM stored_hits WHERE {new} GROUP BY {DAY})
    """
    parameters = {**links.parameters, "through": index.through, "newest": index.newest_link}
    [[marks, digest, spans]] = await ch.rows("report", sql, parameters)
    return State(marks, digest, {day: (first, last) for day, first, last in spans})

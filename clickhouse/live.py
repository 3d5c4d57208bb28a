"""The history's side of live counts: exact, and quick however many clicks a link has.

A link's counts start from its stored total, and are remembered with the horizon at which they were
complete. A read then asks only what has been stored since, and counts again from the earliest
minute that this touches.
"""

import asyncio
import time
from contextlib import suppress
from datetime import datetime

from cachetools import LRUCache
from msgspec import Struct

from clickhouse.clock import floor_millis, instant
from clickhouse.connection import ClickHouse
from clickhouse.erasure import ALL_LINKS, WITHDRAWN
from clickhouse.horizon import horizon
from clickhouse.rollups.index import marks_sql
from clickhouse.selection import PERSON
from schemas.problems import Unavailable

REMEMBERED_LINKS = 1_000
# Any past horizon is a true one, so reads share it. An older one only means more recounting.
SHARED_SECONDS = 1.0
PATIENCE_SECONDS = 0.5

_MINUTE = "intDiv(toUnixTimestamp64Milli(time), 60000)"
_NEW = "version <= -{horizon:Int64}"
_COUNT = f"""
SELECT
    greatest({_MINUTE}, {{since:Int64}} - 1) AS minute, countIf({PERSON}), countIf(NOT {PERSON}),
    countIf({PERSON} AND NOT {_NEW}), countIf(NOT {PERSON} AND NOT {_NEW})
FROM stored_hits FINAL
WHERE link_id = {{link:UInt64}} AND time >= {instant("start")}
GROUP BY minute
"""
_MARK = f"""
(SELECT maxOrNull(through) FROM erasures WHERE link_id IN ({ALL_LINKS}, {{link:UInt64}}))
"""
_UNDONE = f"(SELECT max(through) FROM erasures WHERE link_id = {WITHDRAWN} + {{link:UInt64}})"
_CHANGES = f"""
SELECT minOrNull({_MINUTE}), {_MARK}, {_UNDONE} FROM stored_hits
WHERE link_id = {{link:UInt64}} AND {_NEW}
"""
_TOTAL = f"""
WITH (
    SELECT max((through, people, bots)) FROM rollup_totals
    WHERE link_id = {{link:UInt64}} AND marks = {marks_sql()}
) AS total
SELECT minOrNull({_MINUTE}), {_MARK}, total FROM stored_hits
WHERE link_id = {{link:UInt64}} AND total.1 > 0 AND version <= -total.1
"""


class LinkCounts(Struct, frozen=True):
    """Totals before some minute, and (clicks, bots) for each minute from it on that has any."""

    clicks: int
    bots: int
    minutes: dict[int, tuple[int, int]]


class _Known(Struct, frozen=True):
    counts: LinkCounts
    since: int
    start: int  # The first millisecond that is not erased.
    horizon: int
    undone: int  # When an import of its hits last was, as far as that is known.


class LiveHistory:
    def __init__(self, ch: ClickHouse) -> None:
        self._ch = ch
        self._known: LRUCache[int, _Known] = LRUCache(REMEMBERED_LINKS)
        self._horizon = 0
        self._checked = -SHARED_SECONDS
        self._checking: asyncio.Task[None] | None = None

    async def read(self, link_id: int, since_minute: int, erased_at: datetime | None) -> LinkCounts:
        """`since_minute` is in minutes since the epoch."""
        settled = await self._shared_horizon()
        erased, counts, start = floor_millis(erased_at) if erased_at else -1, None, 0
        undone = 0
        if (known := self._known.get(link_id)) and known.since <= since_minute:
            parameters = {"link": link_id, "horizon": known.horizon}
            [[changed, mark, undone]] = await self._ch.rows("quick", _CHANGES, parameters)
            start = _start(mark, erased)
            is_same = (known.start, known.undone) == (start, undone)
            if is_same and (changed is None or changed >= known.since):
                counts = _fold(await self._update(link_id, known, changed), since_minute)
        if not counts:
            counts, start = await self._from_total(link_id, since_minute, erased)
        self._known[link_id] = _Known(counts, since_minute, start, settled, undone)
        return LinkCounts(counts.clicks, counts.bots, dict(counts.minutes))

    async def _from_total(self, link_id: int, since: int, erased: int) -> tuple[LinkCounts, int]:
        [[changed, mark, total]] = await self._ch.rows("quick", _TOTAL, {"link": link_id})
        start = _start(mark, erased)
        if not total[0] or start != _start(mark, -1):
            return await self._count(link_id, since, start), start
        minute = since if changed is None else min(changed, since)
        return await self._count(link_id, since, max(start, minute * 60_000), *total), start

    async def _shared_horizon(self) -> int:
        """The last one serves while a replica is away or behind."""
        if not self._checking and time.monotonic() - self._checked >= SHARED_SECONDS:
            self._checking = asyncio.create_task(self._advance())
            await asyncio.wait([self._checking], timeout=PATIENCE_SECONDS)
        return self._horizon

    async def _advance(self) -> None:
        try:
            with suppress(Unavailable):
                self._horizon = await horizon(self._ch)
        finally:
            self._checked, self._checking = time.monotonic(), None

    async def _update(self, link_id: int, known: _Known, changed: int | None) -> LinkCounts:
        """Counts again from the minute `changed`."""
        if changed is None:
            return known.counts
        fresh = await self._count(link_id, changed, max(known.start, changed * 60_000))
        kept = {minute: pair for minute, pair in known.counts.minutes.items() if minute < changed}
        return LinkCounts(known.counts.clicks, known.counts.bots, kept | fresh.minutes)

    async def _count(
        self, link_id: int, since: int, start: int, through: int = 0, people: int = 0, bots: int = 0
    ) -> LinkCounts:
        """From `start` on, and with a total of the hits that were stored before `through`."""
        parameters = {"link": link_id, "since": since, "start": start, "horizon": through}
        rows = await self._ch.rows("quick", _COUNT, parameters)
        earlier = people - sum(row[3] for row in rows), bots - sum(row[4] for row in rows)
        return _fold(LinkCounts(*earlier, {row[0]: (row[1], row[2]) for row in rows}), since)


def _start(mark: int | None, erased: int) -> int:
    """Rows go some time after their mark, so the mark decides what counts."""
    return 1 + max(-1 if mark is None else mark, erased)


def _fold(counts: LinkCounts, since: int) -> LinkCounts:
    """Moves the minutes before `since` into the totals."""
    old = [pair for minute, pair in counts.minutes.items() if minute < since]
    return LinkCounts(
        counts.clicks + sum(clicks for clicks, _ in old),
        counts.bots + sum(bots for _, bots in old),
        {minute: pair for minute, pair in sorted(counts.minutes.items()) if minute >= since},
    )

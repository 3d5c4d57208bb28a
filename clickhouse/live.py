"""The history's side of live counts: exact, and quick however many clicks a link has.

A link's counts is remembered with the horizon at which it was complete. A read then asks only
what has been stored since, and counts again from the earliest minute that this touches.
"""

import asyncio
import time
from contextlib import suppress
from datetime import datetime

from cachetools import LRUCache
from msgspec import Struct

from clickhouse.clock import floor_millis, instant
from clickhouse.connection import ClickHouse
from clickhouse.erasure import ALL_LINKS
from clickhouse.horizon import horizon
from clickhouse.selection import PERSON
from schemas.problems import Unavailable

REMEMBERED_LINKS = 1_000
# Any past horizon is a true one, so reads share it. An older one only means more recounting.
SHARED_SECONDS = 1.0
PATIENCE_SECONDS = 0.5

_MINUTE = "intDiv(toUnixTimestamp64Milli(time), 60000)"
_COUNT = f"""
SELECT greatest({_MINUTE}, {{since:Int64}} - 1) AS minute, countIf({PERSON}), count()
FROM stored_hits FINAL
WHERE link_id = {{link:UInt64}} AND time >= {instant("start")}
GROUP BY minute
"""
_CHANGES = f"""
SELECT
    minOrNull({_MINUTE}),
    (SELECT maxOrNull(through) FROM erasures WHERE link_id IN ({ALL_LINKS}, {{link:UInt64}}))
FROM stored_hits
WHERE link_id = {{link:UInt64}} AND version <= -{{horizon:Int64}}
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
        known = self._known.get(link_id)
        parameters = {"link": link_id, "horizon": known.horizon if known else settled}
        [[changed, mark]] = await self._ch.rows("quick", _CHANGES, parameters)
        # Rows go some time after their mark, so the mark decides what counts.
        start = 1 + max(-1 if mark is None else mark, floor_millis(erased_at) if erased_at else -1)
        if (
            known
            and known.start == start
            and known.since <= since_minute
            and (changed is None or changed >= known.since)
        ):
            counts = _fold(await self._update(link_id, known, changed), since_minute)
        else:
            counts = await self._count(link_id, since_minute, start)
        self._known[link_id] = _Known(counts, since_minute, start, settled)
        return LinkCounts(counts.clicks, counts.bots, dict(counts.minutes))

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

    async def _count(self, link_id: int, since: int, start: int) -> LinkCounts:
        parameters = {"link": link_id, "since": since, "start": start}
        rows = await self._ch.rows("quick", _COUNT, parameters)
        minutes = {minute: (clicks, hits - clicks) for minute, clicks, hits in rows}
        return _fold(LinkCounts(0, 0, minutes), since)


def _fold(counts: LinkCounts, since: int) -> LinkCounts:
    """Moves the minutes before `since` into the totals."""
    old = [pair for minute, pair in counts.minutes.items() if minute < since]
    return LinkCounts(
        counts.clicks + sum(clicks for clicks, _ in old),
        counts.bots + sum(bots for _, bots in old),
        {minute: pair for minute, pair in sorted(counts.minutes.items()) if minute >= since},
    )

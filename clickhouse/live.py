"""The history's side of live counts: exact, and quick however many clicks a link has.

A link's counts start from its stored total, and are remembered with the horizon at which they were
complete. A read then asks only what has been stored since, and counts again from the earliest
minute that this touches.
"""

import asyncio
import time
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime
from typing import NamedTuple

from cachetools import LRUCache
from msgspec import Struct

from clickhouse.clock import floor_millis, instant
from clickhouse.connection import ClickHouse
from clickhouse.erasure import ALL_LINKS, WITHDRAWN
from clickhouse.horizon import horizon
from clickhouse.rollups import index, totals
from clickhouse.rollups.index import MARKS
from clickhouse.selection import PERSON
from schemas.problems import Unavailable

REMEMBERED_LINKS = 1_000
# Any past horizon is a true one, so reads share it. An older one only means more recounting.
SHARED_SECONDS = 1.0
PATIENCE_SECONDS = 0.5

_MINUTE = "intDiv(toUnixTimestamp64Milli(time), 60000)"
_NEW = "version <= -{horizon:Int64}"
_FROM_START = f"time >= {instant('start')}"
_MARK = f"maxOrNullIf(through, link_id IN ({ALL_LINKS}, {{link:UInt64}}))"
_UNDONE = f"maxIf(through, link_id = {WITHDRAWN} + {{link:UInt64}})"
_CHANGES = f"""
SELECT minOrNull({_MINUTE}), (
    SELECT ({_MARK}, {_UNDONE}) FROM erasures
    WHERE link_id IN ({ALL_LINKS}, {{link:UInt64}}, {WITHDRAWN} + {{link:UInt64}})
)
FROM stored_hits WHERE link_id = {{link:UInt64}} AND {_NEW}
"""
_ERASURES = f"SELECT {_MARK}, {MARKS} FROM erasures FINAL"
_TOTALS = "SELECT through, marks, people, bots FROM rollup_totals WHERE link_id = {link:UInt64}"


class _Total(NamedTuple):
    """Of the hits that were stored before `through`, while the erasures had this digest."""

    through: int = 0
    marks: int | None = None
    people: int = 0
    bots: int = 0


class _Group(NamedTuple):
    minute: int  # Those before `since` are all in the one before it.
    is_person: int
    is_new: int
    hits: int
    first: int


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
        self._summed = _Total()  # That of a link that had no hit when the totals were last made.
        self._checked = -SHARED_SECONDS
        self._checking: asyncio.Task[None] | None = None

    async def read(self, link_id: int, since_minute: int, erased_at: datetime | None) -> LinkCounts:
        """`since_minute` is in minutes since the epoch."""
        settled = await self._shared_horizon()
        erased, counts, start = floor_millis(erased_at) if erased_at else -1, None, 0
        undone = 0
        if (known := self._known.get(link_id)) and known.since <= since_minute:
            parameters = {"link": link_id, "horizon": known.horizon}
            [[changed, [mark, undone]]] = await self._ch.rows("quick", _CHANGES, parameters)
            start = _start(mark, erased)
            is_same = (known.start, known.undone) == (start, undone)
            if is_same and (changed is None or changed >= known.since):
                counts = _fold(await self._update(link_id, known, changed), since_minute)
        if not counts:
            counts, start = await self._from_total(link_id, since_minute, erased)
        self._known[link_id] = _Known(counts, since_minute, start, settled, undone)
        return LinkCounts(counts.clicks, counts.bots, dict(counts.minutes))

    async def _from_total(self, link_id: int, since: int, erased: int) -> tuple[LinkCounts, int]:
        """Also returns the first millisecond that is not erased."""
        total = await self._total(link_id)
        reading = self._ch.rows("quick", _ERASURES, {"link": link_id})
        if total.through:
            recent = self._groups(link_id, since, since * 60_000, total.through, all_new=True)
            [[mark, marks]], groups = await asyncio.gather(reading, recent)
        else:
            [[mark, marks]], groups = await reading, []
        start = _start(mark, erased)
        if marks != total.marks or start != _start(mark, -1):
            return await self._count(link_id, since, start), start
        if late := [group.first for group in groups if group.minute < since]:
            # They may be replays, which only their first copies can show.
            groups = await self._groups(link_id, since, min(late), total.through)
        return _counts(groups, since, total), start

    async def _total(self, link_id: int) -> _Total:
        summed = self._summed
        if not (rows := await self._ch.rows("quick", _TOTALS, {"link": link_id})):
            return summed
        total = _Total(*max(rows))
        # It was still right when the totals were last made, so older parts need not be opened.
        is_current = total.marks == summed.marks
        return total._replace(through=max(total.through, summed.through)) if is_current else total

    async def _shared_horizon(self) -> int:
        """The last one serves while a replica is away or behind."""
        if not self._checking and time.monotonic() - self._checked >= SHARED_SECONDS:
            self._checking = asyncio.create_task(self._advance())
            await asyncio.wait([self._checking], timeout=PATIENCE_SECONDS)
        return self._horizon

    async def _advance(self) -> None:
        try:
            with suppress(Unavailable):
                reads = horizon(self._ch), index.read(self._ch, totals.NAME)
                self._horizon, summed = await asyncio.gather(*reads)
                self._summed = _Total(summed.through, summed.marks) if summed else _Total()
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
        return _counts(await self._groups(link_id, since, start), since, _Total())

    async def _groups(
        self, link_id: int, since: int, start: int, through: int = 0, *, all_new: bool = False
    ) -> list[_Group]:
        """The hits from `start` on. With `all_new`, also earlier ones stored since `through`."""
        sql = f"""
            SELECT greatest({_MINUTE}, {{since:Int64}} - 1) AS minute, {PERSON} AS is_person,
                {_NEW} AS is_new, count(), toUnixTimestamp64Milli(min(time))
            FROM stored_hits FINAL
            WHERE link_id = {{link:UInt64}} AND ({_FROM_START} {"OR is_new" if all_new else ""})
            GROUP BY minute, is_person, is_new
        """
        parameters = {"link": link_id, "since": since, "start": start, "horizon": through}
        return [_Group(*row) for row in await self._ch.rows("quick", sql, parameters)]


def _counts(groups: Iterable[_Group], since: int, total: _Total) -> LinkCounts:
    earlier, minutes = [total.people, total.bots], defaultdict[int, list[int]](lambda: [0, 0])
    for group in groups:
        place = 0 if group.is_person else 1
        minutes[group.minute][place] += group.hits
        if not group.is_new:  # The total has them too.
            earlier[place] -= group.hits
    pairs = {minute: (people, bots) for minute, (people, bots) in minutes.items()}
    return _fold(LinkCounts(earlier[0], earlier[1], pairs), since)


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

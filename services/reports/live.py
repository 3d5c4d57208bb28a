"""Live counts. Redis and the history are both lower bounds, so each minute takes the larger."""

import asyncio
from collections.abc import Mapping
from datetime import UTC, datetime

from cachetools import LRUCache
from msgspec import Struct

from clickhouse.live import LinkCounts, LiveHistory
from resilience.breaker import Breaker
from schemas.link import Link
from schemas.problems import Unavailable
from schemas.stats import Loss
from streams.counters import WINDOW_MINUTES, Counters, first_minute

_HISTORY_SECONDS = 2
_NOTHING = LinkCounts(0, 0, {})
NO_HISTORY = "ClickHouse cannot be reached. Clicks older than two hours are as last known."
NO_BASE = "ClickHouse cannot be reached, so these are only the clicks of the last two hours."
NO_REDIS = "Redis cannot be reached, so these figures come from the history alone."
NO_STORE = "The click history cannot be reached, so these figures are as last known."


class Minute(Struct, frozen=True):
    start: datetime
    clicks: int
    bots: int


class LiveCounts(Struct, frozen=True):
    """Totals for all time, and the last two hours, oldest first."""

    clicks: int
    bots: int
    minutes: list[Minute]
    complete: bool  # False if the totals may be too low: a store is down, or hits were lost.
    notes: list[str]
    lost: Loss | None = None


def merge(history: LinkCounts, recent: Mapping[int, tuple[int, int]], since: int) -> LinkCounts:
    clicks, bots, minutes = history.clicks, history.bots, {}
    for minute in history.minutes.keys() | recent.keys():
        stored, counted = history.minutes.get(minute, (0, 0)), recent.get(minute, (0, 0))
        larger = max(stored[0], counted[0]), max(stored[1], counted[1])
        if minute >= since:
            minutes[minute] = larger
        else:
            clicks, bots = clicks + larger[0], bots + larger[1]
    return LinkCounts(clicks, bots, minutes)


class Live:
    def __init__(self, history: LiveHistory, counters: Counters | None) -> None:
        self._history, self._counters = history, counters
        self._history_breaker = Breaker("the history in live counts", Unavailable)
        self._redis_breaker = Breaker("Redis in live counts", Unavailable)
        self._last_known: LRUCache[tuple[int, datetime | None], LinkCounts] = LRUCache(5000)

    async def _stored(self, link: Link, since: int) -> LinkCounts:
        # Without Redis there is nothing else to answer with, so waiting is best.
        reading = asyncio.ensure_future(self._history.read(link.id, since, link.erased_at))
        reading.add_done_callback(lambda task: task.cancelled() or task.exception())
        async with asyncio.timeout(_HISTORY_SECONDS if self._counters else None):
            return await asyncio.shield(reading)  # A big link's first count goes on, and is kept.

    async def _recent(self, link: Link, since: int) -> dict[int, tuple[int, int]] | None:
        if not self._counters:
            return None
        recent = await self._redis_breaker.call(self._counters.read, link.id, since)
        if recent and link.erased_at:
            erased = link.erased_at.timestamp() // 60
            return {minute: counts for minute, counts in recent.items() if minute > erased}
        return recent

    async def counts(self, link: Link, now: datetime) -> LiveCounts:
        since, name = first_minute(now.timestamp()), (link.id, link.erased_at)
        stored, recent = await asyncio.gather(
            self._history_breaker.call(self._stored, link, since), self._recent(link, since)
        )
        known = self._last_known.get(name)
        notes = []
        if stored is None and recent is None:
            if known is None:
                raise Unavailable("The click history cannot be reached, so there is no count.")
            notes.append(NO_STORE)
        elif stored is None:
            notes.append(NO_HISTORY if known else NO_BASE)
        elif recent is None and self._counters:
            notes.append(NO_REDIS)
        merged = merge(stored or known or _NOTHING, recent or {}, since)
        if stored or known:
            self._last_known[name] = merged
        minutes = [
            Minute(datetime.fromtimestamp(minute * 60, UTC), *merged.minutes.get(minute, (0, 0)))
            for minute in range(since, since + WINDOW_MINUTES)
        ]
        return LiveCounts(
            merged.clicks + sum(clicks for clicks, _ in merged.minutes.values()),
            merged.bots + sum(bots for _, bots in merged.minutes.values()),
            minutes,
            stored is not None,
            notes,
        )

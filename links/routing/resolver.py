"""From `domain/code` to a route: this worker's memory, Redis, a replica, then the source.

The disk stands in while the source cannot be reached. The one rule that keeps an edit from being
undone: an answer is used only if its tier had applied every edit that this worker has seen.
"""

import asyncio
import time
from collections import Counter
from collections.abc import Callable
from itertools import islice

from links.routing.follower import Follower
from links.routing.routes import RouteSource
from resilience.breaker import Breaker
from schemas.problems import Unavailable
from schemas.route import Route, decode_route
from schemas.routing import MAX_KEYS, RouteBatch

MISSING_SECONDS = 0.5
_MAX_MISSING = 10_000

# Takes the route, None if there is no such link, or the reason why that cannot be known.
OnRoute = Callable[[Route | Exception | None], None]


class Resolver:
    def __init__(self, follower: Follower, replica: RouteSource | None = None) -> None:
        self.follower, self.cached = follower, follower.memory.get
        self.batches = 0
        self.other_hits: Counter[str] = Counter()
        self._replica, self._replica_breaker = replica, Breaker("the replica", Unavailable)
        # Kept apart, so that a flood of unknown codes evicts no link.
        self._missing: dict[str, float] = {}
        self._wanted: dict[str, list[OnRoute]] = {}
        self._fetcher: asyncio.Task[None] | None = None

    def resolve(self, key: str, found: OnRoute) -> None:
        """Calls `found`, now or later. A callback costs a visit far less than a task would."""
        if route := self.cached(key):
            found(route)
        elif key in self._missing and self._missing[key] > time.monotonic():
            self.other_hits["missing"] += 1
            found(None)
        else:
            self._wanted.setdefault(key, []).append(found)
            if not self._fetcher or self._fetcher.done():
                self._fetcher = asyncio.create_task(self._fetch_wanted())

    async def _fetch_wanted(self) -> None:
        """One look-up at a time for all who wait, which bounds the load on the stores."""
        while keys := list(islice(self._wanted, MAX_KEYS)):
            self.batches += 1
            try:
                await self._fetch(keys)
            except Exception as error:
                for key in keys:
                    for found in self._wanted.pop(key, ()):
                        found(error)

    async def _fetch(self, keys: list[str]) -> None:
        follower = self.follower
        shared, disk = follower.shared, follower.disk
        if follower.seen is None:
            raise Unavailable("The link database has not answered yet.")
        if disk and not follower.is_current():
            keys = self._take(await disk.read(keys), keys, "disk")
        if keys and shared:
            keys = self._take(await shared.read(keys, follower.seen), keys, "redis")
        if keys and self._replica:
            found = await self._replica_breaker.call(self._replica.look_up, keys)
            keys = self._take(found, keys, "replica")
            await self._share(found)
        try:
            if keys:
                await self._ask_source(keys)
        except Unavailable:
            if not disk or self._take(await disk.read(keys), keys, "disk"):
                raise

    async def _ask_source(self, keys: list[str]) -> None:
        follower = self.follower
        if follower.is_cut_off():
            raise Unavailable("The link database cannot be reached.")
        forget_at, seen = time.monotonic() + MISSING_SECONDS, follower.seen
        found = await follower.source.look_up(keys)
        if not self._is_fresh(found):
            if follower.seen != seen:
                return  # An edit overtook the answer. The keys are still wanted, so we ask again.
            raise Unavailable("The link database has lost its last commits.")
        if len(self._missing) > _MAX_MISSING:
            self._missing.clear()
        for key in self._take(found, keys, "primary"):
            self._missing[key] = forget_at
            self._answer(key, None, "not_found")
        await self._share(found)

    def _is_fresh(self, found: RouteBatch) -> bool:
        return found.revision >= (self.follower.seen or 0)

    async def _share(self, found: RouteBatch | None) -> None:
        if (shared := self.follower.shared) and found and found.routes and self._is_fresh(found):
            await shared.fill(found, self.follower.seen or 0)

    def _take(self, found: RouteBatch | None, keys: list[str], tier: str) -> list[str]:
        """Keeps and hands out what was found. Returns the keys that were not."""
        if not found or not self._is_fresh(found):
            return keys
        self.follower.keep(found.routes)
        for key, encoded in found.routes.items():
            self._answer(key, decode_route(encoded), tier)
        return [key for key in keys if key not in found.routes]

    def _answer(self, key: str, route: Route | None, tier: str) -> None:
        for found in self._wanted.pop(key):
            self.other_hits[tier] += 1
            found(route)

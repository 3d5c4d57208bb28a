"""From `domain/code` to a route: this worker's memory, Redis, the replica, then the primary.

The one rule that keeps an edit from being undone: an answer is used only if its source had
applied every edit that this worker has seen in the change log.
"""

import asyncio
import time
from collections import Counter
from collections.abc import Callable
from itertools import islice

from redis import RedisError

from database.connection import Database
from links.domains import load_domains
from links.routing import routes
from links.routing.shared_cache import SharedCache
from resilience.breaker import Breaker
from resilience.outages import Outage
from schemas.domain import Domain
from schemas.problems import Unavailable
from schemas.route import Route, decode_route

POLL_SECONDS = 0.25
MISSING_SECONDS = 0.5
_MAX_MISSING = 10_000
_MAX_BATCH = 500
_MAX_RECENT_BYTES = 2 * 1024 * 1024
_ENTRY_BYTES = 160  # What Python spends on an entry beyond the bytes of its route.
_PRIMARY_SECONDS = 3.0
_REPLICA_SECONDS = 0.5

# Takes the route, None if there is no such link, or the reason why that cannot be known.
OnRoute = Callable[[Route | Exception | None], None]


class Resolver:
    def __init__(
        self,
        primary: Database,
        *,
        max_bytes: int,
        replica: Database | None = None,
        shared: SharedCache | None = None,
    ) -> None:
        self.domains: dict[str, Domain] = {}
        self.memory_hits = self.batches = 0
        self.other_hits: Counter[str] = Counter()
        self._primary, self._replica, self._shared = primary, replica, shared
        self._redis_breaker = Breaker("the shared link cache", RedisError)
        self._replica_breaker = Breaker("the replica", Unavailable)
        # Encoded, since objects would take twice the memory. The oldest go first.
        self._routes: dict[str, bytes] = {}
        self._room = self._max_bytes = max_bytes
        # Those in use lately, decoded. They are passed over when room is made.
        self._recent: dict[str, Route] = {}
        self._recent_bytes = 0
        # Kept apart, so that a flood of unknown codes evicts no link.
        self._missing: dict[str, float] = {}
        self._wanted: dict[str, list[OnRoute]] = {}
        self._fetcher: asyncio.Task[None] | None = None
        self._seen: int | None = None
        self._outage = Outage("Only cached links redirect for now.", "The link database is back")

    def cached(self, key: str) -> Route | None:
        if (route := self._recent.get(key)) is None:
            if (encoded := self._routes.get(key)) is None:
                return None
            self._recent_bytes += len(encoded) + _ENTRY_BYTES
            if self._recent_bytes > _MAX_RECENT_BYTES:
                self._recent, self._recent_bytes = {}, 0
            route = self._recent[key] = decode_route(encoded)
        self.memory_hits += 1
        return route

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
        while keys := list(islice(self._wanted, _MAX_BATCH)):
            self.batches += 1
            try:
                await self._fetch(keys)
            except Exception as error:
                for key in keys:
                    for found in self._wanted.pop(key, ()):
                        found(error)

    async def _fetch(self, keys: list[str]) -> None:
        if self._seen is None:
            raise Unavailable("The link database has not answered yet.")
        if self._shared:
            found = await self._redis_breaker.call(self._shared.read, keys, self._seen)
            if found and found.revision >= self._seen:
                keys = self._take(found, keys, "redis")
        if keys and self._replica:
            found = await self._replica_breaker.call(
                routes.look_up, self._replica, keys, _REPLICA_SECONDS
            )
            if found and found.revision >= self._seen:
                keys = self._take(found, keys, "replica")
                await self._share(found)
        if not keys:
            return
        if self._outage.since is not None:
            raise Unavailable("The link database cannot be reached.")
        forget_at, seen = time.monotonic() + MISSING_SECONDS, self._seen
        found = await routes.look_up(self._primary, keys, _PRIMARY_SECONDS)
        if found.revision < self._seen != seen:
            return  # An edit overtook the answer. The keys are still wanted, so we ask again.
        if len(self._missing) > _MAX_MISSING:
            self._missing.clear()
        for key in self._take(found, keys, "primary"):
            self._missing[key] = forget_at
            self._answer(key, None, "not_found")
        await self._share(found)

    async def _share(self, found: routes.RouteBatch) -> None:
        if self._shared and found.routes and self._seen is not None:
            await self._redis_breaker.call(self._shared.fill, found, self._seen)

    def _take(self, found: routes.RouteBatch, keys: list[str], tier: str) -> list[str]:
        """Keeps and hands out what was found. Returns the keys that were not."""
        for key, encoded in found.routes.items():
            self._routes[key] = encoded
            self._room -= len(encoded) + _ENTRY_BYTES
            self._answer(key, decode_route(encoded), tier)
        while self._room < 0:
            self._make_room()
        return [key for key in keys if key not in found.routes]

    def _answer(self, key: str, route: Route | None, tier: str) -> None:
        for found in self._wanted.pop(key):
            self.other_hits[tier] += 1
            found(route)

    def _make_room(self) -> None:
        # Many at once, as each look at a dictionary's start steps over all that were deleted.
        for key in list(islice(self._routes, 1 + len(self._routes) // 256)):
            if self._recent.pop(key, None):
                self._routes[key] = self._routes.pop(key)
            else:
                self._forget(key)

    def _forget(self, key: str) -> None:
        self._recent.pop(key, None)
        if encoded := self._routes.pop(key, None):
            self._room += len(encoded) + _ENTRY_BYTES

    async def follow(self) -> None:
        while True:
            await asyncio.sleep(POLL_SECONDS)
            await self.poll()

    async def poll(self) -> None:
        try:
            await self._apply_edits()
        except Unavailable as error:
            self._outage.failed(error)
        else:
            self._outage.recovered()

    async def _apply_edits(self) -> None:
        head = await routes.last_edit(self._primary, _PRIMARY_SECONDS)
        if head == self._seen:
            return
        domains = await load_domains(self._primary)
        since = self._seen if self._seen is not None else await self._shared_revision(head)
        # A head that went back means that the database was restored.
        edited = (
            await routes.edited_since(self._primary, since, _PRIMARY_SECONDS)
            if head >= since
            else None
        )
        if self._shared and edited is None:
            await self._redis_breaker.call(self._shared.clear)
        elif self._shared and edited is not None:
            await self._redis_breaker.call(self._shared.advance, since, head, edited)
        if edited is None:
            self._routes.clear()
            self._recent.clear()
            self._room = self._max_bytes
        for key in edited or ():
            self._forget(key)
        self.domains, self._seen = domains, head

    async def _shared_revision(self, default: int) -> int:
        """A new worker reads the log from where Redis stands, so that Redis stays warm."""
        found = await self._redis_breaker.call(self._shared.read, [], 0) if self._shared else None
        return found.revision if found else default

"""Keeping a worker's caches in step with the change log."""

import asyncio
import math
import time
from collections import deque
from collections.abc import Mapping
from typing import TYPE_CHECKING

from msgspec.structs import replace

from links.routing.disk_cache import MAX_ROUTES, DiskCache
from links.routing.memory_cache import MemoryCache
from links.routing.routes import RouteSource
from resilience.outages import Outage
from schemas.domain import Domain
from schemas.problems import Unavailable
from schemas.routing import News, Standing

if TYPE_CHECKING:
    from links.routing.shared_cache import SharedCache

POLL_SECONDS = 0.25
CURRENT_SECONDS = 2  # A worker that says it is current has applied every edit older than this.

_SAVE_BATCH = 2000
_SAVE_AGAIN_SECONDS = 60  # The routes in use, so that newer ones do not push them off the disk.


class Follower:
    def __init__(
        self,
        source: RouteSource,
        max_bytes: int,
        shared: "SharedCache | None" = None,
        disk: DiskCache | None = None,
    ) -> None:
        self.source, self.shared, self.disk = source, shared, disk
        self.memory = MemoryCache(max_bytes)
        self.seen: int | None = None  # The last edit that was applied.
        self.domains: dict[str, Domain] = {}
        self.key = b""
        self.current_at = -math.inf  # When it last had every edit, on the monotonic clock.
        self._unsaved: deque[str] = deque(maxlen=MAX_ROUTES if disk else 0)
        self._sorting_out = asyncio.Lock()  # While memory holds routes that were lost.
        self._outage = Outage("Only cached links redirect for now.", "All links redirect again")

    def is_current(self) -> bool:
        return time.monotonic() < self.current_at + CURRENT_SECONDS and not self.is_cut_off()

    def is_cut_off(self) -> bool:
        return self._outage.since is not None

    def keep(self, routes: Mapping[str, bytes]) -> None:
        self.memory.add(routes)
        self._unsaved.extend(routes)

    async def start(self) -> None:
        if self.disk and (standing := await self.disk.standing()):
            self._stand(standing)
        await self.poll()

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            if self.disk:
                tasks.create_task(self._keep_saving())
            while True:
                await asyncio.sleep(POLL_SECONDS)
                await self.poll()

    async def poll(self) -> None:
        began = time.monotonic()
        try:
            if news := await self.source.news(self.seen):
                await self._apply(news)
        except Unavailable as error:
            self._outage.failed(error)
        else:
            self._outage.recovered()
            self.current_at = began

    def _stand(self, standing: Standing) -> None:
        self.seen, self.key = standing.revision, standing.key
        self.domains = {domain.name: domain for domain in standing.domains}

    async def _apply(self, news: News) -> None:
        if news.standing.key != self.key:  # This is another install's log.
            news = replace(news, routes=None)
        through, seen = news.standing.revision, self.seen
        # Redis cannot be searched for what was lost. Left behind, it starts a new generation.
        if self.shared and seen is not None and news.routes is not None and not news.lost:
            await self.shared.advance(seen, through, news.routes)
        if self.disk and not await self.disk.advance(seen, news):
            self._unsaved.extend(self.memory.newest(MAX_ROUTES))
        self._stand(news.standing)
        if news.routes is None:
            return self.memory.clear()
        self.memory.edit(news.routes, through)
        if news.lost:
            async with self._sorting_out:
                await self.memory.forget_lost(news.lost)
        return None

    async def _keep_saving(self) -> None:
        save_again_at, hits = 0.0, 0
        while True:
            await asyncio.sleep(POLL_SECONDS)
            if time.monotonic() >= save_again_at and hits != self.memory.hits:
                save_again_at, hits = time.monotonic() + _SAVE_AGAIN_SECONDS, self.memory.hits
                self._unsaved.extend(self.memory.in_use())
            await self.save()

    async def save(self) -> None:
        """Puts on disk some of the routes that are not there yet, the newest first."""
        if not (self.disk and self._unsaved) or self.seen is None or self._sorting_out.locked():
            return
        keys = [self._unsaved.pop() for _ in range(min(_SAVE_BATCH, len(self._unsaved)))]
        standing = Standing(self.seen, list(self.domains.values()), self.key)
        if not await self.disk.save(standing, self.memory.encoded(keys)):
            self._unsaved.extend(keys)

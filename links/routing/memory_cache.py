"""The routes in one worker's memory. Nothing here ages, so they outlast any outage."""

import asyncio
from collections.abc import Iterable, Mapping, Sequence
from itertools import islice

from schemas.route import Route, decode_route, revision_of
from schemas.routing import Span, is_within

_MAX_RECENT_BYTES = 2 * 1024 * 1024
_ENTRY_BYTES = 160  # What Python spends on an entry beyond the bytes of its route.
_SCAN_BATCH = 2000


class MemoryCache:
    def __init__(self, max_bytes: int) -> None:
        self.hits = 0
        # Encoded, since objects would take twice the memory. The oldest go first.
        self._routes: dict[str, bytes] = {}
        self._room = self._max_bytes = max_bytes
        # Those in use lately, decoded. They are passed over when room is made.
        self._recent: dict[str, Route] = {}
        self._recent_bytes = 0

    def get(self, key: str) -> Route | None:
        if (route := self._recent.get(key)) is None:
            if (encoded := self._routes.get(key)) is None:
                return None
            self._recent_bytes += len(encoded) + _ENTRY_BYTES
            if self._recent_bytes > _MAX_RECENT_BYTES:
                self._recent, self._recent_bytes = {}, 0
            route = self._recent[key] = decode_route(encoded)
        self.hits += 1
        return route

    def encoded(self, keys: Iterable[str]) -> dict[str, bytes]:
        return {key: route for key in keys if (route := self._routes.get(key))}

    def newest(self, count: int) -> list[str]:
        return list(islice(reversed(self._routes), count))[::-1]

    def in_use(self) -> list[str]:
        return list(self._recent)

    def add(self, routes: Mapping[str, bytes]) -> None:
        """Their keys must be new."""
        self._routes |= routes
        self._room -= sum(map(len, routes.values())) + len(routes) * _ENTRY_BYTES
        while self._room < 0:
            self._make_room()

    def edit(self, routes: Mapping[str, bytes | None], through: int) -> None:
        """Changes only those that it holds. One may have been read after these edits."""
        for key, route in routes.items():
            if (held := self._routes.get(key)) and revision_of(held) <= through:
                self._forget(key)
                self.add({key: route} if route else {})

    async def forget_lost(self, lost: Sequence[Span]) -> None:
        keys = list(self._routes)
        for start in range(0, len(keys), _SCAN_BATCH):
            for key, route in self.encoded(keys[start : start + _SCAN_BATCH]).items():
                if is_within(revision_of(route), lost):
                    self._forget(key)
            await asyncio.sleep(0)

    def clear(self) -> None:
        self._routes.clear()
        self._recent.clear()
        self._room = self._max_bytes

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

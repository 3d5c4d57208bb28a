"""Choosing among the hosts of a PostgreSQL URL.

asyncpg tries them in turn under one timeout, so it never gets past a host that is frozen.
"""

import asyncio
import random
import time
from contextlib import suppress
from typing import Any
from weakref import WeakKeyDictionary

import asyncpg

from database.sessions import Sessions
from database.url import PostgresUrl

_HEAD_START_SECONDS = 0.2


def _discard(attempt: asyncio.Task[Any]) -> None:
    if not attempt.cancelled() and not attempt.exception():
        attempt.result().terminate()


class Hosts:
    """Stays with one host for as long as it works."""

    def __init__(self, url: str, *, replicas: bool) -> None:
        parsed = PostgresUrl.parse(url)
        self._urls, self._sessions = list(parsed.hosts), Sessions(parsed)
        self._roles: list[str | None] = [None]  # One host is taken as its URL says.
        if len(self._urls) > 1:
            role = parsed.role or ("prefer-standby" if replicas else "primary")
            self._roles = ["standby", "any"] if role == "prefer-standby" else [role]
        if replicas:
            random.shuffle(self._urls)  # So that the workers spread over them.
        self._opened: WeakKeyDictionary[Any, tuple[str, float]] = WeakKeyDictionary()
        self._doubted: str | None = None
        self._doubted_at = 0.0

    async def connect(self) -> Any:
        for role in self._roles[:-1]:
            with suppress(OSError, asyncpg.PostgresError, asyncpg.InternalClientError):
                return await self._connect_as(role)
        return await self._connect_as(self._roles[-1])

    def doubt(self, connection: Any) -> None:
        """Its server gave no answer, or takes no writes. Others come first from now on."""
        if connection in self._opened:
            url, _ = self._opened[connection]
            self._doubted, self._doubted_at = url, time.monotonic()
            self._put_last(url)

    def usable(self, connection: Any) -> bool:
        """Costs no round trip. Without it, each pooled connection would run out of time in turn."""
        url, opened_at = self._opened[connection]
        if url == self._doubted and opened_at < self._doubted_at:
            connection.terminate()
        return not connection.is_closed()

    def _put_last(self, url: str) -> None:
        self._urls.sort(key=lambda each: each == url)

    async def _connect_as(self, role: str | None) -> Any:
        url, connection = await self._race(role)
        self._urls.sort(key=lambda each: each != url)
        if self._doubted and self._doubted != url:
            # Work with no time limit would wait for the old host for ever.
            for old in [old for old, (at, _) in self._opened.items() if at == self._doubted]:
                old.terminate()
            self._doubted = None
        self._opened[connection] = url, time.monotonic()
        return connection

    async def _race(self, role: str | None) -> tuple[str, Any]:
        """Each host has a head start on the next, and the first to fit the role wins."""
        untried, errors = list(self._urls), []
        attempts: dict[asyncio.Task[Any], str] = {}
        try:
            while untried or attempts:
                if untried:
                    url = untried.pop(0)
                    attempts[asyncio.create_task(self._sessions.open(url, role))] = url
                done, _ = await asyncio.wait(
                    attempts,
                    timeout=_HEAD_START_SECONDS if untried else None,
                    return_when=asyncio.FIRST_COMPLETED,
                )
                if not done:  # At once, as the caller may run out of time before any host wins.
                    self._put_last(url)
                for attempt in done:
                    url = attempts.pop(attempt)
                    if not (error := attempt.exception()):
                        return url, attempt.result()
                    errors.append(error)
        finally:
            for attempt in attempts:  # Not cancelled, at which asyncpg may log an error.
                attempt.add_done_callback(_discard)
        # A server's own refusal, as of a password, says the most.
        raise max(errors, key=lambda error: isinstance(error, asyncpg.PostgresError))

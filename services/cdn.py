"""Telling a CDN to drop the redirects that an edit has outdated, until it has."""

import asyncio
import math
import time
from http import HTTPStatus
from typing import Any

import aiohttp

from database.connection import Database
from links import changes
from links.followers import Cursor
from links.routing.cache_tags import EVERY_LINK, link_tag
from links.routing.follower import CURRENT_SECONDS
from links.routing.routes import workers_key
from schemas.cdn import CdnUrl
from schemas.problems import Unavailable

_MAX_TAGS = 100  # Cloudflare's limit for one call, and the lowest of the three.
# A worker that has not seen an edit by then lets no CDN keep its answers.
_WAIT_SECONDS = CURRENT_SECONDS + 1
_CALL_SECONDS = 10
_LONGEST_PAUSE = 30
_IDLE_SECONDS = 600  # The cursor moves on without a purge too, so that the log can be trimmed.
_LATE_SECONDS = 10


def _call(cdn: CdnUrl, tags: list[str]) -> tuple[str, dict[str, Any]]:
    match cdn.kind:
        case "cloudflare":
            headers = {"Authorization": f"Bearer {cdn.token}"}
            return "POST", {"headers": headers, "json": {"tags": tags}}
        case "fastly":
            return "POST", {"headers": {"Fastly-Key": cdn.token}, "json": {"surrogate_keys": tags}}
        case _:
            return "BAN", {"headers": {"Surrogate-Key": " ".join(tags)}}


async def _purge(cdn: CdnUrl, tags: list[str]) -> None:
    method, options = _call(cdn, tags)
    try:
        async with (
            asyncio.timeout(_CALL_SECONDS),
            aiohttp.request(method, cdn.url, allow_redirects=False, **options) as response,
        ):
            if response.status != HTTPStatus.OK:
                raise Unavailable(f"{cdn.url} answered a purge with {response.status}.")
            if cdn.kind == "cloudflare" and not (answer := await response.json())["success"]:
                raise Unavailable(f"{cdn.url} refused a purge: {answer['errors']!r:.300}")
    except (aiohttp.ClientError, TimeoutError) as error:
        cause = str(error) or "no answer in time"
        raise Unavailable(f"{cdn.url} cannot be purged: {cause}") from error


class CdnPurger:
    def __init__(self, database: Database, cdn: CdnUrl) -> None:
        self._database, self._cdn = database, cdn
        self._cursor = Cursor(database, f"cdn {cdn.url}")
        self._due: tuple[int, float] | None = None  # Where the cursor is held up, and since when.
        self._pause, self._moved_at = 0, -math.inf

    @property
    def is_late(self) -> bool:
        return bool(self._due and time.monotonic() > self._due[1] + _LATE_SECONDS)

    async def catch_up(self) -> None:
        revision = await self._cursor.read()
        head, link_ids = await changes.outdated_after(self._database, revision, _MAX_TAGS)
        if link_ids == set():
            self._due = None
            if time.monotonic() > self._moved_at + _IDLE_SECONDS:
                await self._cursor.end_turn(head)
                self._moved_at = time.monotonic()
            return
        if not self._due or self._due[0] != revision:
            self._due = revision, time.monotonic()
        seconds = _WAIT_SECONDS + self._pause
        if not await self._cursor.take_turn(revision, seconds + _CALL_SECONDS):
            return
        try:
            await asyncio.sleep(seconds)
            key = await workers_key(self._database)
            tags = [link_tag(key, link_id) for link_id in link_ids or ()]
            await _purge(self._cdn, tags or [EVERY_LINK])
            revision, self._pause = head, 0
        except Unavailable:
            self._pause = min(self._pause * 2 + 1, _LONGEST_PAUSE)
            raise
        finally:
            await self._cursor.end_turn(revision)

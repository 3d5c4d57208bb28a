"""The one adapter to Google Safe Browsing. Only 4-byte prefixes of hashes leave the machine."""

import asyncio
import time
from base64 import urlsafe_b64encode
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import aiohttp
from cachetools import LRUCache
from google.protobuf.message import DecodeError

from links.screening.canonical import Canonical
from links.screening.safe_browsing_messages import PREFIX_BYTES, full_hashes, read_response
from resilience.outages import Outage
from schemas.problems import Unavailable

ORIGIN = "https://safebrowsing.googleapis.com"
URGENT_SECONDS = 2
SWEEP_SECONDS = 10

# Google allows 1,000, but they travel in the URL, which this keeps under 8 KB.
_PREFIXES_PER_REQUEST = 300
_CONNECTIONS = 8
_CACHED_PREFIXES = 50_000
_MAX_CACHE_SECONDS = 30 * 60  # Google's terms forbid acting on an older answer.
_MAX_REST_SECONDS = 300
_NOTHING: Mapping[bytes, str] = {}


class _Answer(NamedTuple):
    expires: float
    reasons: Mapping[bytes, str]  # By full hash.


class Verdicts(NamedTuple):
    listed: dict[str, str]
    complete: bool  # False if Google failed, so that other URLs may be listed too.


class SafeBrowsing:
    def __init__(self, key: str, origin: str = ORIGIN) -> None:
        self._url = f"{origin.rstrip('/')}/v5/hashes:search"
        # In a header, the key stays out of the URLs that errors and proxies' logs quote.
        self._session = aiohttp.ClientSession(
            headers={"X-Goog-Api-Key": key}, connector=aiohttp.TCPConnector(limit=_CONNECTIONS)
        )
        self._cache: LRUCache[bytes, _Answer] = LRUCache(_CACHED_PREFIXES)
        self._outage = Outage(
            "Going on without Safe Browsing, and the sweep will catch up:",
            "Using Safe Browsing again",
        )
        self._retry_at = 0.0

    async def close(self) -> None:
        await self._session.close()

    def is_resting(self, *, urgent: bool = False) -> bool:
        """After a failure the sweep gets to try first, so that no user waits to find out."""
        head_start = 2 * SWEEP_SECONDS if urgent else 0
        return self._outage.since is not None and time.monotonic() < self._retry_at + head_start

    async def check(self, urls: Mapping[str, Canonical], *, urgent: bool) -> Verdicts:
        hashes = await asyncio.to_thread(lambda: {t: full_hashes(url) for t, url in urls.items()})
        reasons: dict[bytes, str] = {}
        unknown, now = [], time.monotonic()
        for prefix in {full[:PREFIX_BYTES] for fulls in hashes.values() for full in fulls}:
            if (answer := self._cache.get(prefix)) and answer.expires > now:
                reasons |= answer.reasons
            else:
                unknown.append(prefix)
        complete = not unknown or await self._ask(unknown, reasons, urgent)
        listed = {t: reasons[h] for t, fulls in hashes.items() for h in fulls if h in reasons}
        return Verdicts(listed, complete)

    async def _ask(self, prefixes: list[bytes], reasons: dict[bytes, str], urgent: bool) -> bool:
        """Adds what Google says to `reasons`, and returns whether it answered for all."""
        if self.is_resting(urgent=urgent):
            return False
        starts = iter(range(0, len(prefixes), _PREFIXES_PER_REQUEST))

        async def work() -> None:
            for start in starts:
                reasons.update(await self._search(prefixes[start : start + _PREFIXES_PER_REQUEST]))

        try:
            async with (
                asyncio.timeout(URGENT_SECONDS if urgent else None),
                asyncio.TaskGroup() as tasks,
            ):
                for _ in range(_CONNECTIONS // 2):
                    tasks.create_task(work())
        except* (Unavailable, TimeoutError) as failures:
            self._outage.failed(Unavailable(str(failures.exceptions[0])))
            now = time.monotonic()
            # The longer it has been down, the longer it is left alone.
            self._retry_at = now + min(now - (self._outage.since or now), _MAX_REST_SECONDS)
        else:
            self._outage.recovered()
            return True
        return False

    async def _search(self, prefixes: Sequence[bytes]) -> dict[bytes, str]:
        query = [("hashPrefixes", urlsafe_b64encode(prefix).decode()) for prefix in prefixes]
        timeout = aiohttp.ClientTimeout(SWEEP_SECONDS)
        try:
            # A redirect would take the key along.
            async with self._session.get(
                self._url, params=query, timeout=timeout, allow_redirects=False
            ) as response:
                if response.status in (400, 401, 403):
                    raise Unavailable(
                        f"it answered {response.status}. Check HOPCOUNT_SAFE_BROWSING_KEY"
                    )
                if response.status != 200:
                    raise Unavailable(f"it answered {response.status}")
                reasons, seconds = read_response(await response.read())
        except (aiohttp.ClientError, DecodeError) as error:
            raise Unavailable(type(error).__name__) from None  # Its text may quote the request.
        expires = time.monotonic() + min(seconds, _MAX_CACHE_SECONDS)
        for prefix in prefixes:
            own = {full: reason for full, reason in reasons.items() if full.startswith(prefix)}
            self._cache[prefix] = _Answer(expires, own or _NOTHING)
        return reasons

"""An edge's client of its origin, which stands in for every store."""

import asyncio
import time
import zlib
from collections.abc import Sequence
from ipaddress import ip_address
from typing import Any, TypeVar
from urllib.parse import urlsplit

import aiohttp
import msgspec

from schemas import edge
from schemas.image import Image
from schemas.losses import Run
from schemas.problems import InDoubt, Invalid, Unavailable
from schemas.routing import Claim, News, RouteBatch, Verdict

T = TypeVar("T")

_JSON = "application/json"
_QUICK = aiohttp.ClientTimeout(total=60, connect=3, sock_read=4)  # The origin's own limit is 3.
_PATIENT = aiohttp.ClientTimeout(total=120, connect=3, sock_read=20)
_REQUEST_BYTES = 1024 * 1024  # Before compression, so it passes a proxy's usual limit.
_REST_SECONDS = 30  # After a refused key, or the origin would lock this address out.


class _Refused(Unavailable):
    code = "key_refused"


class _Refusal(msgspec.Struct):
    detail: str
    code: str


def _is_private(host: str) -> bool:
    try:
        return not ip_address(host).is_global
    except ValueError:
        return host == "localhost"


class Origin:
    """Every call raises Unavailable, which is InDoubt if the request may have arrived."""

    def __init__(self, url: str, key: str) -> None:
        parts = urlsplit(url)
        if parts.scheme != "https" and not _is_private(parts.hostname or ""):
            raise Invalid(
                "An edge sends its key and visitors' addresses to HOPCOUNT_API_URL, "
                "so that must use https:// or name a private IP address."
            )
        if parts.username is not None:
            raise Invalid("HOPCOUNT_API_URL cannot hold a user or a password.")
        self._url, self._name = f"{url.rstrip('/')}/api/v1/edge/", f"The origin at {parts.netloc}"
        self._session = aiohttp.ClientSession(headers={"Authorization": f"Bearer {key}"})
        self._refusal, self._rest_until = "", 0.0

    async def close(self) -> None:
        await self._session.close()

    async def _request(self, method: str, path: str, **options: Any) -> bytes:
        if time.monotonic() < self._rest_until:
            raise _Refused(self._refusal)
        options = {"timeout": _QUICK, "allow_redirects": False, **options}
        try:
            async with self._session.request(method, self._url + path, **options) as response:
                body = await response.read()
        except (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError) as error:
            raise Unavailable(f"{self._name} cannot be reached: {error}") from error
        except (aiohttp.ClientError, TimeoutError) as error:
            raise InDoubt(f"{self._name} did not answer.") from error
        # A proxy's own page must not pass for a receipt, as segments are deleted on one.
        if response.status == 204 or (response.status, response.content_type) == (200, _JSON):
            return body
        if response.content_type != "application/problem+json":
            raise InDoubt(f"{self._name} answered {response.status}. Is the API there?")
        refusal = self._read(body, _Refusal)
        if response.status in (401, 403):
            self._refusal = f"{self._name} refuses HOPCOUNT_API_KEY. {refusal.detail}"
            self._rest_until = time.monotonic() + _REST_SECONDS
            raise _Refused(self._refusal)
        raise InDoubt(f"{self._name} says this. {refusal.detail}", code=refusal.code)

    def _read(self, body: bytes, kind: type[T]) -> T:
        try:
            return msgspec.json.decode(body, type=kind)
        except msgspec.DecodeError:
            raise self._stranger() from None

    def _stranger(self) -> InDoubt:
        return InDoubt(f"{self._name} gave an answer that is not the API's.")

    async def _post(self, path: str, record: object) -> bytes:
        body = aiohttp.BytesPayload(msgspec.json.encode(record), content_type=_JSON)
        return await self._request("POST", path, data=body)

    async def ping(self) -> None:
        """Raises Invalid if the key is refused."""
        try:
            await self.news(None)
        except _Refused as refusal:
            raise Invalid(refusal.detail) from None

    async def look_up(self, keys: Sequence[str]) -> RouteBatch:
        return self._read(await self._post("routes", edge.WantedRoutes([*keys])), RouteBatch)

    async def news(self, seen: int | None) -> News | None:
        query = {} if seen is None else {"after": seen}
        return self._read(await self._request("GET", "changes", params=query), edge.Changes).news

    async def with_clicks_left(self, link_ids: Sequence[int]) -> list[int]:
        body = await self._post("caps/left", edge.CappedLinks([*link_ids]))
        return self._read(body, edge.CappedLinks).link_ids

    async def spend(self, batch: str, claims: Sequence[Claim], last: str | None) -> list[Verdict]:
        body = await self._post("caps/spend", edge.Spending(batch, [*claims], last))
        return self._read(body, edge.Verdicts).verdicts

    async def refund(self, batch: str, link_ids: Sequence[int]) -> None:
        await self._post("caps/refund", edge.Refund(batch, [*link_ids]))

    async def file_report(self, link_id: int, reason: Any, details: str) -> bool:
        report = edge.VisitorReport(link_id, reason, details)
        return self._read(await self._post("reports", report), bool)

    async def find_image(self, image_id: str) -> Image | None:
        found = self._read(await self._post("images", edge.ImageWanted(image_id)), list[Image])
        return found[0] if found else None

    async def warn_of_proxy(self) -> None:
        await self._request("POST", "proxy-warning")

    async def save_losses(self, runs: list[Run]) -> None:
        await self._post("losses", edge.LostRuns(runs))

    async def report(self, report: edge.EdgeReport) -> None:
        await self._post("status", report)

    async def deliver(self, segments: Sequence[bytes]) -> None:
        """Several requests at once, so that a long round trip does not bound the rate."""
        parts: list[list[bytes]] = []
        room = 0
        for segment in segments:
            if len(segment) > room:
                parts.append([])
                room = _REQUEST_BYTES
            parts[-1].append(segment)
            room -= len(segment)
        for failure in await asyncio.gather(*map(self._send, parts), return_exceptions=True):
            if failure:
                raise failure

    async def _send(self, segments: list[bytes]) -> None:
        packed = await asyncio.to_thread(zlib.compress, msgspec.msgpack.encode(segments), 3)
        headers = {"Content-Type": edge.SEGMENTS_TYPE, "Content-Encoding": "deflate"}
        if await self._request("POST", "segments", data=packed, headers=headers, timeout=_PATIENT):
            raise self._stranger()

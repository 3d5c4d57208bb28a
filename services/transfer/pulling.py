"""Reads another shortener's API into files. Its answers are kept, so a second try resumes."""

import asyncio
import hmac
import shutil
import time
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime
from hashlib import sha256
from typing import IO, Annotated, Any

import msgspec
from msgspec import Meta, Struct
from yarl import URL

from resilience.files import write_whole
from schemas.caller import Caller
from schemas.decoding import whole
from schemas.problems import Forbidden, Invalid, TooLarge, Unavailable
from services.stores import Stores
from services.transfer.imports import Progress, Step
from services.transfer.peers import PEERS, Name, Row

_KEPT_SECONDS = 6 * 3600
_TRIES = 8
_MAX_ANSWER = 32 * 1024**2
_MAX_KEPT = 2 * 1024**3
_LONGEST_WAIT = 3600


class Source(Struct, frozen=True, forbid_unknown_fields=True):
    """`url` may be left out for a hosted service. The key is never stored."""

    service: Name
    key: Annotated[str, Meta(pattern=whole("[!-~]{1,500}"))]
    url: Annotated[str, Meta(max_length=500, examples=["https://go.example.com"])] = ""


class Puller:
    def __init__(self, stores: Stores, caller: Caller, source: Source) -> None:
        self._outbound, self._source, self._peer = stores.outbound, source, PEERS[source.service]
        try:
            self._base = URL((source.url or self._peer.address).removesuffix("/yourls-api.php"))
        except ValueError:
            self._base = URL()
        if self._base.scheme not in ("http", "https") or not self._base.host or self._base.user:
            raise Invalid("Give the old service's address, as https://go.example.com.", field="url")
        whose = msgspec.json.encode([caller.id, source])
        self.folder = stores.scratch / f"pull-{hmac.digest(stores.secret, whose, 'sha256').hex()}"
        self._asked: set[str] = set()
        self._kept = 0
        self.notes = [self._peer.note] if self._peer.note else []

    def forget(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)

    def _forget_if_old(self) -> None:
        """The folder may be that of a later try by now."""
        with suppress(FileNotFoundError):
            if (self.folder / "until").stat().st_mtime <= time.time() - _KEPT_SECONDS + 1:
                self.forget()

    def _begin(self) -> str:
        """The instant up to which clicks are read, so that their pages stay as they are."""
        if not (mark := self.folder / "until").exists():
            self.folder.mkdir(exist_ok=True)
            mark.write_text(datetime.now(UTC).isoformat(timespec="seconds"))
            loop = asyncio.get_running_loop()
            loop.call_later(_KEPT_SECONDS, loop.run_in_executor, None, self._forget_if_old)
        return mark.read_text()

    async def write(
        self, links: IO[bytes], clicks: IO[bytes] | None, progress: Progress | None
    ) -> None:
        until, done = self._begin(), 0
        try:
            async for row in self._peer.links(self._get):
                if clicks and self._peer.clicks and row["imported_clicks"]:
                    await self._write_clicks(row, until, clicks)
                row.pop("source", None)
                links.write(msgspec.json.encode(row) + b"\n")
                if progress and (done := done + 1) % 20 == 1:
                    await progress(Step("fetching", done, 0))
        except (LookupError, TypeError, AttributeError, ValueError):
            self.forget()
            name = self._source.service.capitalize()
            raise Invalid(f"That address does not answer as {name} does.", field="url") from None
        links.flush()
        if clicks:
            clicks.flush()

    async def _write_clicks(self, row: Row, until: str, clicks: IO[bytes]) -> None:
        assert self._peer.clicks
        written = 0
        try:
            async for click in self._peer.clicks(self._get, row, until):
                clicks.write(msgspec.json.encode(click | {"code": row["short_url"]}) + b"\n")
                written += 1
        except Forbidden:
            self._peer = self._peer._replace(clicks=None)
            self.notes.append("This key or plan gets no single clicks, so only totals came.")
        # The total is for what the history does not have.
        row["imported_clicks"] = max(0, int(row["imported_clicks"]) - written)

    async def _get(self, path: str, query: Mapping[str, object]) -> Any:
        url = URL(str(self._base).rstrip("/") + path, encoded=True)
        url = url.with_query({name: str(value) for name, value in query.items()})
        file = self.folder / sha256(str(url).encode()).hexdigest()
        if file.name in self._asked:
            raise ValueError("Its pages go in a circle.")
        self._asked.add(file.name)
        is_kept = file.exists()
        body = await asyncio.to_thread(file.read_bytes) if is_kept else await self._fetch(url)
        self._kept += len(body) + 4096
        if self._kept > _MAX_KEPT:
            raise TooLarge("The old service has more than 2 GiB. Import files from it, in parts.")
        answer = await asyncio.to_thread(msgspec.json.decode, body)
        if not is_kept:
            with suppress(FileNotFoundError):  # A pull that outlasts its folder keeps no more.
                await asyncio.to_thread(write_whole, file, body)
        return answer

    async def _fetch(self, url: URL) -> bytes:
        header, key = self._peer.key_header, self._source.key
        headers = {"Accept": "application/json", "Accept-Encoding": "identity"}
        headers |= {header: f"Bearer {key}" if header == "Authorization" else key} if header else {}
        form = None if header else {"signature": key}
        for attempt in range(_TRIES):
            got, body = await self._outbound.fetch(url, headers, form, _MAX_ANSWER)
            if got.status == 200:
                return body
            cause = got.error or f"It answered {got.status}."
            if got.status in (401, 403):
                raise Forbidden(f"The old service refuses the key. {cause}", field="key")
            is_passing = got.status == 429 or (got.status or 0) >= 500 or (got.error and self._kept)
            if got.is_refused or not is_passing:
                raise Invalid(
                    f"The old service cannot be read at that address. {cause}", field="url"
                )
            if got.retry_after > _LONGEST_WAIT or (got.status != 429 and attempt >= 2):
                break
            await asyncio.sleep(got.retry_after or 2**attempt)
        raise Unavailable(f"The old service stopped answering. {cause} Run this again to resume.")

"""Raw clicks: a page for a poller, or all of them as a file."""

import asyncio
from collections.abc import AsyncIterator, Mapping

import msgspec
from msgspec import Struct
from msgspec.structs import astuple, replace
from multidict import MultiDict

from clickhouse.feed import read_clicks, stream_clicks
from links import catalog
from schemas.click import ClickPage, ClickRecord
from schemas.dimensions import BOT_DIMENSIONS, DIMENSIONS
from schemas.key import Key
from schemas.problems import Invalid
from schemas.stats import StatsQuery
from services.downloads import Download, Format, download
from services.links import LinkService
from services.reports.service import ReportService
from services.stores import Stores
from services.transfer import cells

FILTERS = ("code", "bots", "from", "to", "tz", "tag", "domain", *DIMENSIONS)

_IDS_PER_QUERY = 2000
_UNNAMED = b'"code":null'  # Within a value, its quotation marks would be escaped.

_decode_lines = msgspec.json.Decoder(ClickRecord).decode_lines
_encode_lines = msgspec.json.Encoder().encode_lines


class ClickQuery(Struct, frozen=True):
    query: StatsQuery
    bots: bool = False  # Whether to add them to people's clicks.


class ClickService:
    def __init__(self, stores: Stores, links: LinkService, reports: ReportService) -> None:
        self._stores, self._links, self._reports = stores, links, reports

    async def query(self, caller: Key, parameters: Mapping[str, str]) -> ClickQuery:
        """Reads the parameters named in FILTERS."""
        caller.require("read")
        rest = MultiDict(parameters)
        code, bots = rest.pop("code", None), rest.pop("bots", "false")
        link = None
        if code is not None:
            link = await self._links.get(caller, code, rest.get("domain"), deleted=True)
        try:
            wants_bots = cells.truth(bots, "bots") or any(rest.get(name) for name in BOT_DIMENSIONS)
        except Invalid as problem:
            raise Invalid(problem.detail, field="bots") from None
        return ClickQuery(await self._reports.query(caller, rest, link), wants_bots)

    async def page(
        self, caller: Key, chosen: ClickQuery, cursor: str | None, limit: int
    ) -> ClickPage:
        caller.require("read")
        page = await read_clicks(self._stores.history, chosen.query, cursor, limit, chosen.bots)
        notes = await self._reports.caveats(caller, chosen.query)
        return replace(page, items=await self._named(page.items), notes=notes)

    async def export(self, caller: Key, chosen: ClickQuery, kind: Format) -> Download:
        caller.require("read")

        pages = stream_clicks(self._stores.history, chosen.query, chosen.bots)

        async def records(page: bytes) -> list[ClickRecord]:
            return await self._named(await asyncio.to_thread(_decode_lines, page))

        async def lines() -> AsyncIterator[bytes]:
            async for page in pages:
                yield _encode_lines(await records(page)) if _UNNAMED in page else page
            yield b""

        if kind == "jsonl":
            file = Download("clicks", kind, lines())
        else:
            batches = (await records(page) async for page in pages)
            file = download("clicks", kind, ClickRecord.__struct_fields__, batches, astuple)
        return file._replace(notes=await self._reports.caveats(caller, chosen.query))

    async def _named(self, clicks: list[ClickRecord]) -> list[ClickRecord]:
        """The history learns of a new link a moment later than of its first click."""
        unnamed = list({click.link_id for click in clicks if click.code is None})
        if not unnamed:
            return clicks
        names: dict[int, dict[str, str | None]] = {}
        for start in range(0, len(unnamed), _IDS_PER_QUERY):
            ids = unnamed[start : start + _IDS_PER_QUERY]
            names |= {
                link.id: {
                    "code": link.code,
                    "domain": link.domain or None,
                    "external_id": link.external_id,
                }
                for link in (await catalog.by_id(self._stores.database, ids)).values()
            }
        return [replace(click, **names.get(click.link_id, {})) for click in clicks]

"""Raw clicks: a page for a poller, or all of them as a file."""

import asyncio
import re
from collections.abc import AsyncIterator, Mapping

import msgspec
from msgspec import Struct
from msgspec.structs import astuple, replace
from multidict import MultiDict

from clickhouse.export import Page, pages
from clickhouse.feed import read_clicks
from clickhouse.horizon import horizon
from database.connection import Database
from links import catalog
from schemas.caller import Caller
from schemas.click import ClickPage, ClickRecord
from schemas.dimensions import BOT_DIMENSIONS
from schemas.problems import Invalid
from schemas.stats import StatsQuery
from services.downloads import Download, Format, json_lines, with_header
from services.links import LinkService
from services.reports.scopes import Scopes, confined
from services.reports.service import ReportService
from services.spreadsheet import FORMULA, csv_lines
from services.stores import Stores
from services.transfer import cells

CHOICES = ("code", "bots", "from", "to", "tz", "domain")  # Besides the filters.

_CHUNK_BYTES = 256 * 1024  # A whole page would be copied again and again on its way out.
_CSV_WITHOUT_CODE = re.compile(rb'\+00:00",\d+,"",')

_decode_lines = msgspec.json.Decoder(ClickRecord).decode_lines


class ClickQuery(Struct, frozen=True):
    query: StatsQuery
    bots: bool = False  # Whether to add them to people's clicks.


def _lacks_a_code(text: bytes, kind: Format) -> bool:
    # Within a value, these quotation marks would be escaped.
    return bool(_CSV_WITHOUT_CODE.search(text)) if kind == "csv" else b'"code":null' in text


class ClickService:
    def __init__(self, stores: Stores, links: LinkService, reports: ReportService) -> None:
        self._stores, self._links, self._reports = stores, links, reports
        self._scopes = Scopes(stores.database, stores.link_copy)

    async def query(self, caller: Caller, parameters: Mapping[str, str]) -> ClickQuery:
        """Reads the parameters named in CHOICES, and filters."""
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
        self, caller: Caller, chosen: ClickQuery, cursor: str | None, limit: int
    ) -> ClickPage:
        caller.require("read")
        history = self._stores.history
        settled = await horizon(history)
        query = await self._scopes.for_feed(confined(caller, chosen.query))
        page = await read_clicks(history, query, cursor, limit, chosen.bots, settled)
        notes = await self._reports.caveats(caller, chosen.query)
        return replace(page, items=await named(self._stores.database, page.items), notes=notes)

    async def export(self, caller: Caller, chosen: ClickQuery, kind: Format) -> Download:
        caller.require("read")
        query = await self._scopes.for_history(confined(caller, chosen.query))

        async def chunks() -> AsyncIterator[bytes]:
            async for page in pages(self._stores.history, query, chosen.bots):
                text = await self._text(page, kind)
                for start in range(0, len(text), _CHUNK_BYTES):
                    yield text[start : start + _CHUNK_BYTES]

        file = with_header(kind, ClickRecord.__struct_fields__, chunks())
        return Download("clicks", kind, file, await self._reports.caveats(caller, chosen.query))

    async def _text(self, page: Page, kind: Format) -> bytes:
        text = await (page.csv(FORMULA) if kind == "csv" else page.json_lines())
        if not _lacks_a_code(text, kind):
            return text
        unnamed = await asyncio.to_thread(_decode_lines, await page.json_lines())
        clicks = await named(self._stores.database, unnamed)
        if kind == "csv":
            return await asyncio.to_thread(csv_lines, map(astuple, clicks))
        columns = list(zip(*map(astuple, clicks), strict=True))
        return await asyncio.to_thread(json_lines(ClickRecord.__struct_fields__), columns)


async def named(database: Database, clicks: list[ClickRecord]) -> list[ClickRecord]:
    """The history learns of a new link a moment later than of its first click."""
    links = await catalog.by_id(database, {c.link_id for c in clicks if c.code is None})
    return [
        replace(click, code=link.code, domain=link.domain or None, external_id=link.external_id)
        if (link := links.get(click.link_id))
        else click
        for click in clicks
    ]

"""Raw clicks in and out."""

from functools import partial
from typing import Annotated, Literal

from aiohttp import web
from msgspec import Meta, Struct
from multidict import MultiDict

from api.bodies import json_response, send_download
from api.endpoints import Call, Routes
from api.filters import described
from api.uploads import NDJSON, PROGRESS, answer_upload
from schemas.click import ClickPage
from schemas.decoding import from_text
from schemas.problems import Invalid
from schemas.stats import check_names
from services.downloads import MEDIA_TYPES
from services.reports.clicks import CHOICES, ClickQuery
from services.transfer.click_import import ClickOptions, ClickSummary
from services.transfer.click_rows import ClickLine

routes = Routes()

DEFAULT_PAGE = 1000
MAX_PAGE = 10_000


class Paging(Struct, frozen=True):
    format: Literal["json", "csv", "jsonl"] = "json"
    cursor: str | None = None
    limit: Annotated[int, Meta(ge=1, le=MAX_PAGE)] | None = None


_SINGLE = (*Paging.__struct_fields__, *CHOICES)
PARAMETERS = described(_SINGLE)


async def chosen_clicks(call: Call) -> tuple[Paging, ClickQuery]:
    given = call.query
    check_names(given, _SINGLE)
    paging = from_text(given, Paging)
    if paging.format != "json" and (paging.cursor or paging.limit):
        raise Invalid("A file holds every row, so it takes no cursor or limit.", field="format")
    filters = MultiDict(pair for pair in given.items() if pair[0] not in Paging.__struct_fields__)
    return paging, await call.services.clicks.query(call.caller, filters)


@routes.add(
    "POST /clicks",
    "write",
    parameters=(PROGRESS,),
    consumes={NDJSON: ClickLine, "text/csv": bytes, "text/plain": bytes},
    produces={"application/json": ClickSummary, NDJSON: bytes},
)
async def import_click_file(call: Call, query: ClickOptions) -> web.StreamResponse:
    """Add past clicks, or those that a CDN served.

    The body is JSON, a table, or a server's or a CDN's log, up to 2 GiB.
    The same file twice counts once.
    """
    return await answer_upload(
        call, partial(call.services.transfer.import_clicks, call.caller, query)
    )


@routes.add(
    "GET /clicks",
    "read",
    parameters=PARAMETERS,
    produces={"application/json": ClickPage, **dict.fromkeys(MEDIA_TYPES.values(), bytes)},
)
async def list_clicks(call: Call) -> web.StreamResponse:
    """Raw clicks, a page at a time in order of storage, or all of them as a file.

    Keep `next` and ask again later: a click that arrives late is not missed.
    """
    paging, chosen = await chosen_clicks(call)
    if paging.format == "json":
        limit = paging.limit or DEFAULT_PAGE
        return json_response(
            await call.services.clicks.page(call.caller, chosen, paging.cursor, limit)
        )
    return await send_download(
        call.request, await call.services.clicks.export(call.caller, chosen, paging.format)
    )

"""Raw clicks in and out."""

from functools import partial
from typing import Annotated, Literal

from aiohttp import web
from msgspec import Meta, Struct
from multidict import MultiDict

from api.bodies import json_response, send_download
from api.endpoints import Call, Routes, parameter
from api.uploads import NDJSON, PROGRESS, answer_upload
from schemas.click import ClickPage
from schemas.decoding import from_text
from schemas.dimensions import DIMENSIONS
from schemas.problems import Invalid
from services.downloads import MEDIA_TYPES
from services.reports.clicks import FILTERS, ClickQuery
from services.transfer.click_import import ClickOptions, ClickSummary
from services.transfer.click_rows import ClickLine

routes = Routes()

DEFAULT_PAGE = 1000
MAX_PAGE = 10_000


class Paging(Struct, frozen=True):
    format: Literal["json", "csv", "jsonl"] = "json"
    cursor: str | None = None
    limit: Annotated[int, Meta(ge=1, le=MAX_PAGE)] | None = None


_PARAMETERS = (*Paging.__struct_fields__, *FILTERS)
_SCHEMAS: dict[str, dict[str, object]] = {
    "format": {"enum": ["json", *MEDIA_TYPES]},
    "limit": {"type": "integer", "minimum": 1, "maximum": MAX_PAGE},
    "bots": {"type": "boolean"},
    "qr": {"type": "boolean"},
    "link": {"type": "integer", "minimum": 1},
    "tz": {"examples": ["Europe/Berlin"]},
}
PARAMETERS = tuple(parameter(name, "query", **_SCHEMAS.get(name, {})) for name in _PARAMETERS)


async def chosen_clicks(call: Call) -> tuple[Paging, ClickQuery]:
    given = call.query
    for name in given:
        if name not in _PARAMETERS:
            valid = ", ".join(_PARAMETERS)
            raise Invalid(f"Unknown parameter {name!r}. The valid ones are: {valid}.", field=name)
        if len(given.getall(name)) > 1 and name not in DIMENSIONS:
            raise Invalid(f"`{name}` is given twice, but takes one value.", field=name)
    paging = from_text(given, Paging)
    if paging.format != "json" and (paging.cursor or paging.limit):
        raise Invalid("A file holds every row, so it takes no cursor or limit.", field="format")
    filters = MultiDict((name, value) for name, value in given.items() if name in FILTERS)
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

    The body is JSON Lines, a YOURLS log table or a combined log, up to 2 GiB.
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

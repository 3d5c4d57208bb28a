"""Conversions in and out."""

from typing import Annotated

from aiohttp import web
from msgspec import Meta, Raw

from api.bodies import json_response, send_download
from api.click_routes import DEFAULT_PAGE, PARAMETERS, chosen_clicks
from api.endpoints import Call, Routes
from schemas.conversion import MAX_BULK, ConversionPage, ConversionView, NewConversion
from schemas.decoding import decode_json
from services.downloads import MEDIA_TYPES

routes = Routes()

_Bulk = Annotated[list[NewConversion], Meta(max_length=MAX_BULK)]


@routes.add(
    "POST /conversions",
    "write",
    statuses=(201, 200),
    consumes={"application/json": NewConversion | _Bulk},
    produces={"application/json": ConversionView | list[ConversionView]},
)
async def add_conversions(call: Call, body: Raw) -> web.Response:
    """Record a sign-up, a sale or a refund, or an array of up to 1,000: all of them or none.

    Any 2xx means that it is on disk. 200 means that it was here already.
    """
    is_bulk = bytes(body).lstrip().startswith(b"[")
    posted = decode_json(body, _Bulk) if is_bulk else [decode_json(body, NewConversion)]
    views, is_new = await call.services.conversions.add(call.caller, posted)
    return json_response(views if is_bulk else views[0], 201 if is_new else 200)


@routes.add(
    "GET /conversions",
    "read",
    parameters=PARAMETERS,
    produces={"application/json": ConversionPage, **dict.fromkeys(MEDIA_TYPES.values(), bytes)},
)
async def list_conversions(call: Call) -> web.StreamResponse:
    """Conversions with their clicks' dimensions, newest first, or all of them as a file."""
    paging, chosen = await chosen_clicks(call)
    service, caller = call.services.conversions, call.caller
    if paging.format == "json":
        limit = paging.limit or DEFAULT_PAGE
        return json_response(await service.page(caller, chosen.query, paging.cursor, limit))
    return await send_download(
        call.request, await service.export(caller, chosen.query, paging.format)
    )

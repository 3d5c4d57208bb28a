"""Reports, live counts and analysts' SQL."""

from typing import Annotated, Literal

from aiohttp import web
from msgspec import Meta, Struct

from api.bodies import json_response, send_download
from api.endpoints import Call, Routes, parameter
from api.link_routes import OnDomain
from schemas.decoding import from_text
from schemas.dimensions import DIMENSIONS
from schemas.link import Erased, Erasure, Link
from schemas.stats import INTERVALS, PARAMETERS, Report, SqlResult
from services.downloads import MEDIA_TYPES
from services.reports.flat import report_file
from services.reports.live import LiveCounts

routes = Routes()

_SCHEMAS: dict[str, dict[str, object]] = {
    "interval": {"enum": INTERVALS},
    "format": {"enum": ["json", *MEDIA_TYPES]},
    "limit": {"type": "integer", "minimum": 1},
    "visitors": {"type": "boolean"},
    "qr": {"type": "boolean"},
    "link": {"type": "integer", "minimum": 1},
    "tz": {"examples": ["Europe/Berlin"]},
}
_REPORT = {
    "parameters": tuple(
        parameter(name, "query", **_SCHEMAS.get(name, {}))
        for name in (*PARAMETERS, "format", *DIMENSIONS)
    ),
    "produces": {
        "application/json": Report,
        **dict.fromkeys(MEDIA_TYPES.values(), bytes),
    },
}


class _Output(Struct):
    format: Literal["json", "csv", "jsonl"]


class Sql(Struct, frozen=True, forbid_unknown_fields=True):
    query: Annotated[str, Meta(examples=["SELECT count() FROM clicks"])]


async def _report(call: Call, link: Link | None) -> web.StreamResponse:
    parameters = call.query
    kind = from_text({"format": parameters.pop("format", "json")}, _Output).format
    reports = call.services.reports
    report = await reports.report(call.caller, await reports.query(call.caller, parameters, link))
    if kind == "json":
        return json_response(report)
    return await send_download(call.request, report_file(report, kind))


@routes.add("GET /stats", "read", **_REPORT)
async def report_on_all(call: Call) -> web.StreamResponse:
    """Report on all links, a tag or a domain."""
    return await _report(call, None)


@routes.add("GET /urls/{code}/stats", "read", **_REPORT)
async def report_on_link(call: Call, code: str) -> web.StreamResponse:
    """Report on one link."""
    domain = call.request.query.get("domain")
    return await _report(
        call, await call.services.links.get(call.caller, code, domain, deleted=True)
    )


@routes.add("GET /urls/{code}/live", "read")
async def count_live(call: Call, code: str, query: OnDomain) -> LiveCounts:
    """A link's totals, and its last two hours by minute."""
    link = await call.services.links.get(call.caller, code, query.domain, deleted=True)
    return await call.services.reports.live(call.caller, link)


@routes.add("DELETE /urls/{code}/clicks", "admin")
async def erase_clicks(call: Call, code: str, query: OnDomain) -> None:
    """Erase a link's clicks up to now, for good."""
    link = await call.services.links.get(call.caller, code, query.domain, deleted=True, purged=True)
    await call.services.erasures.erase_clicks(call.caller, link)


@routes.add("POST /erasures", "admin")
async def erase_links(call: Call, body: Erasure) -> Erased:
    """Erase links and their clicks for good, by external id or by id, or a customer's conversions.

    Their codes stay taken, and answer 410.
    """
    return await call.services.erasures.erase_links(call.caller, body)


@routes.add("POST /sql", "read")
async def query_history(call: Call, body: Sql) -> SqlResult:
    """Run one SELECT on the views clicks, hits, links, conversions and destinations."""
    return await call.services.reports.sql(call.caller, body.query)

"""Reports, live counts and analysts' SQL."""

from typing import Annotated, Literal

from aiohttp import web
from msgspec import Meta, Struct

from api.bodies import json_response, send_download
from api.endpoints import Call, Routes
from api.filters import described
from api.link_routes import OnDomain
from schemas.decoding import from_text
from schemas.link import Erased, Erasure, Link
from schemas.saved import NewQuery, SavedQuery
from schemas.stats import PARAMETERS, Report, SqlResult
from services.downloads import MEDIA_TYPES
from services.reports.flat import report_file, result_file
from services.reports.live import LiveCounts

routes = Routes()

_FILES = dict.fromkeys(MEDIA_TYPES.values(), bytes)
_REPORT = {
    "parameters": described((*PARAMETERS, "format")),
    "produces": {"application/json": Report, **_FILES},
}


class _Output(Struct):
    format: Literal["json", "csv", "jsonl"] = "json"


class SavedQueries(Struct, frozen=True):
    items: list[SavedQuery]


class Sql(Struct, frozen=True, forbid_unknown_fields=True):
    query: Annotated[str, Meta(examples=["SELECT count() FROM clicks"])]


async def _report(call: Call, link: Link | None) -> web.StreamResponse:
    parameters = call.query
    kind = from_text({"format": parameters.pop("format", "json")}, _Output).format
    reports = call.services.reports
    query = await reports.query(call.caller, parameters, link)
    report = await reports.report(call.caller, query)
    if kind == "json":
        return json_response(report)
    address = reports.address(call.caller, link) if link else None
    return await send_download(call.request, report_file(report, kind, query, address))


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


@routes.add("POST /sql", "read", produces={"application/json": SqlResult, **_FILES})
async def query_history(call: Call, query: _Output, body: Sql) -> web.StreamResponse:
    """Run one SELECT on the views clicks, hits, links, conversions and destinations."""
    result = await call.services.reports.sql(call.caller, body.query)
    if query.format == "json":
        return json_response(result)
    return await send_download(call.request, result_file(result, query.format))


@routes.add("GET /queries", "read")
async def list_queries(call: Call) -> SavedQueries:
    """The workspace's saved SQL, by name."""
    return SavedQueries(await call.services.queries.all(call.caller))


@routes.add("POST /queries", "write")
async def save_query(call: Call, body: NewQuery) -> SavedQuery:
    """Save SQL under a name, in place of what had that name."""
    return await call.services.queries.save(call.caller, body)


@routes.add("DELETE /queries/{name}", "write")
async def delete_query(call: Call, name: str) -> None:
    """Delete saved SQL."""
    await call.services.queries.delete(call.caller, name)

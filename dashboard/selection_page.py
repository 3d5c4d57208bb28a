"""The page that acts on many links at once."""

from typing import Any

from aiohttp import web

from api.bodies import send_download
from dashboard.history_pages import new_owners
from dashboard.image_pages import PRINT_SCALE
from dashboard.link_form import items_in
from dashboard.pages import PageCall, Pages
from dashboard.rendering import see, url
from schemas.decoding import from_text
from schemas.link import Batch, Listing, Selection
from schemas.problems import Conflict, Problem
from services import qr
from services.downloads import Download

pages = Pages()


def _filters(call: PageCall) -> dict[str, str]:
    query = call.request.query
    return {name: query[name] for name in Selection.__struct_fields__ if query.get(name)}


@pages.add("GET /selection")
async def selection(call: PageCall, problem: Problem | None = None) -> web.Response:
    links, filters = call.services.links, _filters(call)
    first = (await links.page(call.caller, from_text({**filters, "limit": 5}, Listing))).items
    count = await links.count(call.caller, from_text(filters, Selection))
    targets = await new_owners(call) if call.caller.may("write") else []
    values = {"filters": filters, "count": count, "first": first, "targets": targets}
    return call.page("selection", problem, **values)


def _changes(call: PageCall) -> dict[str, Any]:
    form = call.form
    match form.get("do"):
        case "add_tags" | "remove_tags" as field:
            return {field: items_in(form.get("tags", ""), "tags")}
        case "expire":
            return {"expiration_date": call.instant("expiration_date")}
        case "expire_now":
            return {"expiration_date": call.now}
        case "move":
            workspace, _, owner = form.get("to", "").partition("/")
            return {"to_workspace": workspace, "to_owner": owner}
        case "delete" | "restore" as verb:
            return {"deleted": verb == "delete"}
    return {}


@pages.add("POST /selection")
async def change_selection(call: PageCall) -> web.StreamResponse:
    services, which = call.services, from_text(filters := _filters(call), Selection)
    try:
        if "format" in call.form:
            typed = call.filled("format", "color", "background", "logo")
            style = from_text({**typed, "scale": PRINT_SCALE}, qr.Style)
            chunks = services.qr.zipped(call.caller, which, style)
            return await send_download(call.request, Download("qr-codes", "zip", chunks))
        call.caller.require("write")
        if str(await services.links.count(call.caller, which)) != call.form.get("count"):
            raise Conflict("Other links match now than when this page was shown. Look again.")
        batch = from_text({"links": filters, "all": True, **_changes(call)}, Batch)
        await services.batches.change(call.caller, batch)
    except Problem as problem:
        if call.request.writer.output_size:
            raise
        return await selection(call, problem)
    filters.pop("ids", None)
    return see(url("/", **filters, done="changed"))

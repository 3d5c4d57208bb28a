"""Many links at once, tags, UTM presets, images and QR codes."""

from contextlib import suppress
from typing import Any

from aiohttp import web
from markupsafe import Markup

from api.bodies import attachment, read_body, send_download
from dashboard.history_pages import new_owners
from dashboard.link_form import items_in
from dashboard.pages import LINK, PageCall, Pages
from dashboard.rendering import see, url
from schemas.decoding import from_text
from schemas.image import MAX_UPLOAD
from schemas.link import Batch, Listing, Selection, TagPatch
from schemas.problems import Conflict, NotFound, Problem
from schemas.saved import NewPreset
from services import qr
from services.downloads import Download
from services.links import MOST_TAGS

pages = Pages()

_PRINT_SCALE = 30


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
            style = from_text({**typed, "scale": _PRINT_SCALE}, qr.Style)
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


@pages.add("GET /tags")
async def tags(call: PageCall, problem: Problem | None = None) -> web.Response:
    start = call.request.query.get("from", "")
    found = await call.services.links.tags(call.caller, start, MOST_TAGS + 1)
    presets = await call.services.presets.all(call.caller)
    return call.page("tags", problem, tags=found, start=start, presets=presets)


@pages.add("POST /tags", "write")
async def change_tags(call: PageCall) -> web.Response:
    services, form = call.services, call.form
    try:
        if "preset" in form:
            with suppress(NotFound):  # A second click, or an old tab.
                await services.presets.delete(call.caller, form["preset"])
            return see(url("/tags", done="preset"))
        name = None if "remove" in form else from_text(call.filled("name"), TagPatch).name
        await services.batches.rename_tag(call.caller, form.get("tag", ""), name)
    except Problem as problem:
        return await tags(call, problem)
    return see(url("/tags", done="renamed" if name else "untagged"))


@pages.add("POST /presets", "write")
async def save_preset(call: PageCall) -> web.Response:
    typed = {name: call.form.get(name, "").strip() for name in NewPreset.__struct_fields__}
    await call.services.presets.save(call.caller, from_text(typed, NewPreset))
    return web.Response(text="The preset is saved.")


@pages.add("POST /images", "write", max_form=None)
async def upload_image(call: PageCall) -> web.Response:
    call.check_token(call.request.headers.get("Hopcount-Token", ""))
    image = await call.services.images.add(call.caller, await read_body(call.request, MAX_UPLOAD))
    return web.Response(text=Markup('<p data-id="{}" data-url="{}">').format(image.id, image.url))


@pages.add("GET /images/{image_id:[0-9a-f]{32}}")
async def show_image(call: PageCall) -> web.Response:
    image = await call.services.images.get(call.caller, call.request.match_info["image_id"])
    return web.Response(body=image.data, content_type=image.media_type)


@pages.add(f"GET {LINK}/qr")
async def qr_code(call: PageCall) -> web.StreamResponse:
    """With a format, it is a download."""
    query, link = call.request.query, await call.link()
    typed = {name: query[name] for name in qr.Style.__struct_fields__ if query.get(name)}
    style = from_text({"scale": _PRINT_SCALE, **typed}, qr.Style)
    drawn = await call.services.qr.draw(call.caller, link, style)
    response = web.Response(body=drawn, content_type=qr.MEDIA_TYPES[style.format])
    if "format" in query:
        response.headers["Content-Disposition"] = attachment(f"{link.code}.{style.format}")
    return response

"""The page of tags and UTM presets."""

from contextlib import suppress

from aiohttp import web

from dashboard.pages import PageCall, Pages
from dashboard.rendering import see, url
from schemas.decoding import from_text
from schemas.link import TagPatch
from schemas.problems import NotFound, Problem
from schemas.saved import NewPreset
from services.links import MOST_TAGS

pages = Pages()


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

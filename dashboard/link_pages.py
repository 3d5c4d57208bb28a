"""Making and changing a link."""

from typing import get_args
from zoneinfo import ZoneInfo

import msgspec
from aiohttp import web

from dashboard import link_form
from dashboard.link_form import LinkForm
from dashboard.pages import LINK, PageCall, Pages
from dashboard.rendering import see, url
from schemas.decoding import decode_json, from_text
from schemas.link import SYSTEMS, Block, Device, LinkPatch, LinkView, Rule, Trial, Weekday
from schemas.problems import Problem, Unavailable

pages = Pages()

_MAX_FORM = 16 * 1024 * 1024  # Room for the longest URL in every arm of every rule, twice.


async def _editor(
    call: PageCall,
    form: LinkForm,
    zone: ZoneInfo,
    link: LinkView | None = None,
    problem: Problem | None = None,
) -> web.Response:
    try:
        domains = [domain.name for domain in await call.services.domains.all(call.caller)]
        presets = await call.services.presets.all(call.caller)
    except Unavailable:
        presets = []
        domains = [form.text.get("domain", "")]  # What was typed must still come back.
    return call.page(
        "link_form",
        problem,
        form=form.text,
        rules=form.rules,
        blank_rule=link_form.show_rule(Rule(tz=zone.key), zone),
        link=link,
        shown=msgspec.json.encode(link).decode(),
        zone=zone,
        domains=[(name, name) for name in domains],
        presets=presets,
        systems=SYSTEMS,
        devices=get_args(Device),
        weekdays=get_args(Weekday),
    )


@pages.add("GET /links/new", "write")
async def new_link(call: PageCall) -> web.Response:
    given = {"long_url": call.request.query.get("long_url", "")}  # From a bookmarklet.
    return await _editor(call, LinkForm(given, []), call.zone)


@pages.add("POST /links/new", "write", max_form=_MAX_FORM)
async def create_link(call: PageCall) -> web.Response:
    form, zone = link_form.typed(call.form), call.form_zone
    if "expand" in call.form:  # From the first page's short form.
        return await _editor(call, form, call.zone)
    try:
        new = link_form.new_link(form, zone)
        created = await call.services.links.create(call.caller, new, call.once)
    except Problem as problem:
        return await _editor(call, form, zone, None, problem)
    return see(url(f"/links/{created.link.id}", done="reused" if created.reused else "created"))


@pages.add(f"GET {LINK}/edit", "write")
async def edit_link(call: PageCall) -> web.Response:
    call.caller.require_owner(stored := await call.link())
    link = call.services.links.view(stored)
    return await _editor(call, link_form.show(link, call.zone), call.zone, link)


@pages.add(f"POST {LINK}/edit", "write", max_form=_MAX_FORM)
async def save_link(call: PageCall) -> web.Response:
    form, zone = link_form.typed(call.form), call.form_zone
    shown = decode_json(call.form.get("shown", "").encode(), LinkView)
    try:
        link, patch = await call.link(), link_form.patch(form, shown, zone)
        if patch == LinkPatch():
            return see(url(f"/links/{link.id}", done="unchanged"))
        saved = await call.services.links.edit(call.caller, link, patch)
    except Problem as problem:
        return await _editor(call, form, zone, shown, problem)
    has_ended = patch.expiration_date and saved.status(call.now) == "expired"
    return see(url(f"/links/{link.id}", done="expired" if has_ended else "saved"))


@pages.add(f"POST {LINK}/{{action:delete|restore|block|unblock|erase|release}}", "write")
async def act_on_link(call: PageCall) -> web.Response:
    links, caller, link = call.services.links, call.caller, await call.link()
    match action := call.request.match_info["action"]:
        case "delete":
            await links.delete(caller, link)
        case "restore":
            await links.restore(caller, link)
        case "block":
            block = from_text({"reason": call.form.get("reason", "")}, Block)
            await links.block(caller, link, block.reason)
        case "unblock":
            await links.block(caller, link, None)
        case "erase":
            await call.services.erasures.erase_clicks(caller, link)
        case "release":
            await links.release(caller, link, code := call.form.get("code", ""))
            if code == link.code:
                return see(url("/", done=action))
    return see(url(f"/links/{link.id}", done=action))


@pages.add("POST /links/try", "write", max_form=_MAX_FORM)
async def try_visitor(call: PageCall) -> web.Response:
    zone = call.form_zone
    try:
        given = {name: call.form.get(f"try_{name}", "").strip() for name in Trial.__struct_fields__}
        time = link_form.instant(given["time"], zone, "time")
        new = link_form.new_link(link_form.typed(call.form), zone)
        trial = from_text({**given, "time": time}, Trial)
        outcomes = await call.services.links.try_rules(call.caller, new, trial)
    except Problem as problem:
        return call.page("trial", problem, outcomes=[])
    return call.page("trial", outcomes=outcomes)

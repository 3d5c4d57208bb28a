"""Keys, domains, edges and abuse reports."""

from contextlib import suppress

import msgspec
from aiohttp import web

from dashboard.pages import PageCall, Pages
from dashboard.rendering import see, url
from schemas.abuse import AbuseListing, Review
from schemas.decoding import from_text
from schemas.domain import APP_FILES, TARGETS, DomainPatch, NewDomain
from schemas.key import IssuedKey, NewKey, Rotation
from schemas.problems import Conflict, Invalid, NotFound, Problem, Taken

pages = Pages()


@pages.add("GET /keys", "manage")
async def keys(
    call: PageCall, problem: Problem | None = None, issued: IssuedKey | None = None
) -> web.Response:
    return call.page("keys", problem, keys=await call.services.keys.all(call.caller), issued=issued)


@pages.add("POST /keys", "manage")
async def change_keys(call: PageCall) -> web.Response:
    service, form = call.services.keys, call.form
    try:
        if "revoke" in form:
            await service.revoke(call.caller, form["revoke"])
            return see(url("/keys", done="revoked"))
        expiry = call.instant("expires_at")
        if "rotate" in form:
            issued = await service.rotate(call.caller, form["rotate"], Rotation(expiry))
        else:
            typed = {**call.filled("name", "role", "create_rate"), "expires_at": expiry}
            issued = await service.issue(call.caller, from_text(typed, NewKey))
    except Problem as problem:
        if "rotate" in form:
            problem.field = None
            form.clear()
        return await keys(call, problem)
    form.clear()
    return await keys(call, issued=issued)


def _json(text: str, field: str) -> object:
    try:
        return msgspec.json.decode(text.removeprefix("\ufeff"))
    except (ValueError, RecursionError) as error:
        raise Invalid(f"This is not JSON: {error}.", field=field) from None


@pages.add("GET /domains")
async def domains(call: PageCall, problem: Problem | None = None) -> web.Response:
    return call.page("domains", problem, domains=await call.services.domains.all(call.caller))


@pages.add("POST /domains", "manage")
async def change_domains(call: PageCall) -> web.Response:
    form, known = call.form, call.services.domains
    try:
        if "remove" in form:
            await known.remove(call.caller, form["remove"], release_purged="release" in form)
            return see(url("/domains", done="removed"))
        if "share" in form or "keep" in form:
            name = form.get("share") or form["keep"]
            await known.edit(call.caller, name, DomainPatch(shared="share" in form))
            return see(url("/domains", done="saved"))
        if "edit" in form:
            # Only what was changed here, so that an older tab undoes nobody's edit.
            typed = {name: form[name].strip() for name in (*TARGETS, *APP_FILES) if name in form}
            targets = {
                name: _json(text, name) if text and name in APP_FILES else text or None
                for name, text in typed.items()
                if text != form.get(f"was_{name}")
            }
            await known.edit(call.caller, form["edit"], from_text(targets, DomainPatch))
            return see(url("/domains", done="saved"))
        try:
            await known.add(call.caller, new := from_text(call.filled("name"), NewDomain))
        except Taken:  # Perhaps by this very form, sent twice.
            if new.name.lower() not in [
                d.name for d in await known.all(call.caller) if not d.default
            ]:
                raise
    except Problem as problem:
        if "name" in form:
            problem.field = "name"
        return await domains(call, problem)
    return see(url("/domains", done="added"))


@pages.add("GET /edges")
async def edges(call: PageCall) -> web.Response:
    return call.page("edges")


@pages.add("POST /edges", "admin")
async def forget_edge(call: PageCall) -> web.Response:
    with suppress(NotFound):  # A second click, or an old tab.
        await call.services.status.forget_edge(call.caller, call.form.get("forget", ""))
    return see(url("/edges", done="forgotten"))


@pages.add("GET /abuse", "admin")
async def abuse(call: PageCall, problem: Problem | None = None) -> web.Response:
    query = call.request.query
    listing = from_text({k: query[k] for k in ("status", "cursor") if k in query}, AbuseListing)
    reports = await call.services.abuse.page(call.caller, listing)
    return call.page("abuse", problem, reports=reports, status=listing.status)


@pages.add("POST /abuse", "admin")
async def judge(call: PageCall) -> web.Response:
    try:
        if "unblock" in call.form:
            await call.services.abuse.unblock(call.caller, call.form["unblock"])
            return see(url("/abuse", status="blocked", done="unblocked"))
        verdict = from_text(call.filled("status"), Review).status
        await call.services.abuse.review(call.caller, call.form.get("report", ""), verdict)
    except Conflict as problem:
        return await abuse(call, problem)
    return see(url("/abuse", done=verdict))

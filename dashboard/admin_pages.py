"""Keys, domains, edges and abuse reports."""

from contextlib import suppress

from aiohttp import web

from dashboard.pages import PageCall, Pages
from dashboard.rendering import see, url
from schemas.abuse import AbuseListing, Review
from schemas.decoding import from_text
from schemas.domain import TARGETS, Domain, DomainPatch
from schemas.key import IssuedKey, NewKey
from schemas.problems import NotFound, Problem

pages = Pages()


def _filled(call: PageCall, *names: str) -> dict[str, str]:
    return {name: text for name in names if (text := call.form.get(name, "").strip())}


@pages.add("GET /keys", "admin")
async def keys(
    call: PageCall, problem: Problem | None = None, issued: IssuedKey | None = None
) -> web.Response:
    return call.page("keys", problem, keys=await call.services.keys.all(call.caller), issued=issued)


@pages.add("POST /keys", "admin")
async def change_keys(call: PageCall) -> web.Response:
    try:
        if "revoke" in call.form:
            await call.services.keys.revoke(call.caller, call.form["revoke"])
            return see(url("/keys", done="revoked"))
        new = from_text(_filled(call, "name", "role", "create_rate"), NewKey)
        issued = await call.services.keys.issue(call.caller, new)
    except Problem as problem:
        return await keys(call, problem)
    call.form.clear()
    return await keys(call, issued=issued)


@pages.add("GET /domains")
async def domains(call: PageCall, problem: Problem | None = None) -> web.Response:
    return call.page("domains", problem, domains=await call.services.domains.all(call.caller))


@pages.add("POST /domains", "admin")
async def change_domains(call: PageCall) -> web.Response:
    form, known = call.form, call.services.domains
    try:
        if "remove" in form:
            await known.remove(call.caller, form["remove"], release_purged="release" in form)
            return see(url("/domains", done="removed"))
        if "edit" in form:
            # Only what was changed here, so that an older tab undoes nobody's edit.
            typed = {name: form.get(name, "").strip() for name in TARGETS}
            targets = {n: text or None for n, text in typed.items() if text != form.get(f"was_{n}")}
            await known.edit(call.caller, form["edit"], from_text(targets, DomainPatch))
            return see(url("/domains", done="saved"))
        await known.add(call.caller, from_text(_filled(call, "name"), Domain))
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
async def abuse(call: PageCall) -> web.Response:
    query = call.request.query
    listing = from_text({k: query[k] for k in ("status", "cursor") if k in query}, AbuseListing)
    reports = await call.services.abuse.page(call.caller, listing)
    return call.page("abuse", reports=reports, status=listing.status)


@pages.add("POST /abuse", "admin")
async def judge(call: PageCall) -> web.Response:
    verdict = from_text(_filled(call, "status"), Review).status
    await call.services.abuse.review(call.caller, call.form.get("report", ""), verdict)
    return see(url("/abuse", done=verdict))

"""Sharing a report, and letting a guest in to it."""

from collections.abc import Callable
from contextlib import suppress

from aiohttp import web

from api.endpoints import SERVICES, dashboard_url, peer_of
from dashboard import tokens
from dashboard.pages import Page, PageCall, Pages, read_form
from dashboard.rendering import see, url
from schemas.decoding import from_text
from schemas.problems import NotFound, Problem, Unauthorized
from schemas.share import SHARED_PATH, NewShare

pages = Pages()

_SHARED = SHARED_PATH + "{token:[0-9a-f]{32}}"
_PASS = "hopcount_pass"
_PASS_SECONDS = 7 * 86_400


def for_guests(part: str = "") -> Callable[[Page], Page]:
    def register(page: Page) -> Page:
        @pages.open(f"GET {_SHARED}{part}")
        async def serve(request: web.Request) -> web.StreamResponse:
            services, token = request.app[SERVICES], request.match_info["token"]
            try:
                guest = await services.authenticator.by_share(token, request.cookies.get(_PASS, ""))
            except Unauthorized:
                if part:
                    return web.Response(status=401)
                return tokens.open_form(request, "unlock", None, form={})
            return await page(PageCall(request, services, guest))

        return page

    return register


@pages.open(f"POST {_SHARED}")
async def unlock(request: web.Request) -> web.Response:
    form, token = await read_form(request, 4096), request.match_info["token"]
    try:
        tokens.check_open_form(request, form.get("token", ""))
        key = await request.app[SERVICES].authenticator.unlock_share(
            token, form.get("password", ""), peer_of(request)
        )
    except NotFound:
        raise
    except Problem as problem:
        problem.field = "password"
        return tokens.open_form(request, "unlock", problem, form={})
    response = see(str(request.rel_url))
    tokens.set_cookie(request, response, _PASS, key, path=request.path, max_age=_PASS_SECONDS)
    return response


@pages.add("GET /shares", "write")
async def shares(call: PageCall, problem: Problem | None = None) -> web.Response:
    services, query = call.services, call.request.query
    form = {name: call.form.get(name, query.get(name, "")) for name in ("code", "domain", "tag")}
    return call.page(
        "shares",
        problem,
        form=form | call.filled("expires_at", "revenue"),
        shares=await services.shares.all(call.caller, dashboard_url(call.request)),
        tags=await services.links.tags(call.caller),
        made=query.get("made"),
    )


@pages.add("POST /shares", "write")
async def change_shares(call: PageCall) -> web.Response:
    service, form = call.services.shares, call.form
    if "revoke" in form:
        with suppress(NotFound):  # A second click, or an old tab.
            await service.revoke(call.caller, form["revoke"])
        return see(url("/shares", done="unshared"))
    try:
        expiry = call.instant("expires_at")
        options = {"expires_at": expiry, "password": form.get("password") or None}
        new = from_text(call.filled("code", "domain", "tag", "revenue") | options, NewShare)
        made = await service.create(call.caller, new, "")
    except Problem as problem:
        return await shares(call, problem)
    return see(url("/shares", made=made.id))

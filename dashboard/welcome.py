"""The pages of one-time links: an invitation, a reset, or a sign-in with a key."""

from contextlib import suppress

from aiohttp import web

from api.endpoints import SERVICES, peer_of
from dashboard import tokens
from dashboard.pages import Form, Pages, read_form, signed_in
from dashboard.rendering import html, see, url
from schemas.decoding import from_text
from schemas.people import MIN_PASSWORD, Credentials, Person
from schemas.problems import NotFound, Problem
from services.sign_in import Offer

pages = Pages()

_WELCOME = "/welcome/{secret}"


async def _viewer(request: web.Request) -> Person | None:
    call = await signed_in(request)
    return await call.services.account.person(call.caller) if call else None


async def _page(
    request: web.Request, offer: Offer, form: Form, problem: Problem | None = None
) -> web.Response:
    return tokens.open_form(
        request,
        "welcome",
        problem,
        form={"name": form.get("name", "")},
        offer=offer,
        known=offer.person is not None and await _viewer(request) == offer.person,
        sso=request.app[SERVICES].sign_in.offers_sso,
        least=MIN_PASSWORD,
    )


async def _spent(request: web.Request, problem: NotFound) -> web.Response:
    return html("spent", 404, viewer=None, problem=problem, inside=await signed_in(request))


@pages.open(f"GET {_WELCOME}")
async def show(request: web.Request) -> web.Response:
    sign_in, secret = request.app[SERVICES].sign_in, request.match_info["secret"]
    try:
        offer = await sign_in.offer(secret)
        # Only this kind is spent by a GET: the others go through chat apps, which fetch them.
        if offer.ticket.kind == "sign_in":
            return tokens.admit(request, await sign_in.with_link(secret, peer_of(request)))
    except NotFound as problem:
        return await _spent(request, problem)
    return await _page(request, offer, Form())


async def _accept(request: web.Request, offer: Offer, form: Form) -> str:
    sign_in, secret = request.app[SERVICES].sign_in, request.match_info["secret"]
    peer, person = peer_of(request), offer.person
    if offer.ticket.kind == "reset" or not person:
        typed = {name: form.get(name, "") for name in Credentials.__struct_fields__}
        return await sign_in.choose_password(secret, from_text(typed, Credentials), peer)
    if await _viewer(request) != person:
        person = await sign_in.verify(person.email, form.get("password", ""), peer)
    return await sign_in.join(secret, person, peer)


@pages.open(f"POST {_WELCOME}")
async def accept(request: web.Request) -> web.Response:
    sign_in, form, offer = request.app[SERVICES].sign_in, await read_form(request, 4096), None
    try:
        offer = await sign_in.offer(request.match_info["secret"])
        tokens.check_open_form(request, form.get("token", ""))
        session = await _accept(request, offer, form)
    except NotFound as problem:
        # After a double click, the browser has dropped the answer that held the session.
        with suppress(Problem):
            tokens.check_open_form(request, form.get("token", ""))
            if await signed_in(request) and "password" not in form:
                return see("/")
            typed = form.get("email", ""), form.get("password", "")
            return tokens.admit(request, await sign_in.with_password(*typed, peer_of(request)))
        return await _spent(request, problem)
    except Problem as problem:
        if not offer:
            raise
        return await _page(request, offer, form, problem)
    return tokens.admit(request, session, url("/", workspace=offer.ticket.workspace or None))

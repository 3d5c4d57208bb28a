"""Signing in with a password, a key or a provider, and out again."""

import secrets
from contextlib import suppress
from urllib.parse import quote, unquote

from aiohttp import web

from api.endpoints import SERVICES, dashboard_url, peer_of
from dashboard import tokens
from dashboard.pages import Form, PageCall, Pages, read_form, signed_in
from dashboard.rendering import see
from schemas.problems import Forbidden, NotFound, Problem, Unavailable

pages = Pages()

_SSO = "/sign-in/sso"
_CALLBACK = f"{_SSO}/callback"
_SSO_SECONDS = 1800


async def _ask(request: web.Request, form: Form, problem: Problem | None = None) -> web.Response:
    sign_in, passwords = request.app[SERVICES].sign_in, True
    with suppress(Unavailable):
        passwords = await sign_in.offers_passwords()
    return tokens.open_form(
        request,
        "sign_in",
        problem,
        form={"email": form.get("email", "")},
        passwords=passwords or "email" in form,
        sso=sign_in.offers_sso,
        next=request.query.get("next"),
    )


@pages.open("GET /sign-in")
async def ask(request: web.Request) -> web.Response:
    return await _ask(request, Form())


@pages.open("POST /sign-in")
async def admit(request: web.Request) -> web.Response:
    sign_in, peer, form = request.app[SERVICES].sign_in, peer_of(request), Form()
    try:
        form = await read_form(request, 4096)
        tokens.check_open_form(request, form.get("token", ""))
        if "email" in form:
            session = await sign_in.with_password(form["email"], form.get("password", ""), peer)
        else:
            session = await sign_in.with_key(form.get("key", "").strip(), peer)
    except Problem as problem:
        problem.field = (problem.field or "password") if "email" in form else "key"
        return await _ask(request, form, problem)
    return tokens.admit(request, session, request.query.get("next", ""))


def _state_cookie(state: str) -> str:
    """One for each try, so that two tabs can sign in at once."""
    return f"hopcount_sso_{state}"


@pages.open(f"GET {_SSO}")
async def go_to_provider(request: web.Request) -> web.Response:
    state, callback = secrets.token_hex(16), dashboard_url(request) + _CALLBACK
    try:
        response = see(await request.app[SERVICES].sign_in.provider_address(callback, state))
    except Problem as problem:
        return await _ask(request, Form(), problem)
    wanted = quote(request.query.get("next", "/")[:2000], safe="", errors="replace") or "/"
    options = {"max_age": _SSO_SECONDS, "path": _SSO}
    tokens.set_cookie(request, response, _state_cookie(state), wanted, **options)
    return response


@pages.open(f"GET {_CALLBACK}")
async def back_from_provider(request: web.Request) -> web.Response:
    sign_in, query, state = request.app[SERVICES].sign_in, request.query, request.query.get("state")
    try:
        if not state or not (wanted := request.cookies.get(_state_cookie(state))):
            if await signed_in(request):  # By Back, or a reload.
                return see("/")
            raise Forbidden("This sign-in has expired, or began in another browser. Try again.")
        if "code" not in query:
            reason = query.get("error_description") or query.get("error", "")
            raise Forbidden(f"Your provider did not sign you in. {reason[:300]}")
        callback = dashboard_url(request) + _CALLBACK
        session = await sign_in.with_provider(callback, query["code"], state, peer_of(request))
    except Problem as problem:
        return await _ask(request, Form(), problem)
    response = tokens.admit(request, session, unquote(wanted))
    response.del_cookie(_state_cookie(state), path=_SSO)
    return response


@pages.add("GET /session")
async def form_token(call: PageCall) -> web.Response:
    """Asked before a form is sent, so that an ended session does not lose what was typed."""
    return web.Response(text=call.token)


@pages.add("POST /sign-out")
async def sign_out(call: PageCall) -> web.Response:
    with suppress(NotFound):
        await call.services.account.end_session(call.caller, call.session)
    response = see("/sign-in")
    tokens.set_cookie(call.request, response, tokens.cookie_name(call.services), "", max_age=0)
    return response

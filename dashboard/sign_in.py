"""Trading a key for a session."""

import re
import secrets

from aiohttp import web

from api.endpoints import SERVICES
from dashboard import tokens
from dashboard.pages import PageCall, Pages, read_form
from dashboard.rendering import html, see
from schemas.problems import Forbidden, Problem
from services.authenticator import SESSION_SECONDS

pages = Pages()

# Before there is a session, this ties the form to the browser, so no site can sign it in.
_NONCE = "hopcount_form"
_LOCAL_PATH = re.compile(r"/(?![/\\])[!-~]*")


def _set_cookie(
    request: web.Request, response: web.Response, name: str, value: str, seconds: int | None = None
) -> None:
    # These are believed from anyone: a lie only makes the liar's own cookie stricter.
    hints = (request.headers.get(header, "") for header in ("X-Forwarded-Proto", "Origin"))
    secure = request.secure or any(hint.lower().startswith("https") for hint in hints)
    response.set_cookie(name, value, max_age=seconds, httponly=True, samesite="Lax", secure=secure)


def _form(request: web.Request, problem: Problem | None = None) -> web.Response:
    nonce = request.cookies.get(_NONCE, "")
    if not re.fullmatch("[0-9a-f]{32}", nonce):
        nonce = secrets.token_hex(16)
    token = tokens.form_token(request.app[SERVICES], nonce)
    status = problem.status if problem else 200
    response = html("sign_in", status, viewer=None, token=token, problem=problem, form={})
    _set_cookie(request, response, _NONCE, nonce)
    return response


async def _ask(request: web.Request) -> web.Response:
    return _form(request)


async def _admit(request: web.Request) -> web.Response:
    services = request.app[SERVICES]
    try:
        form, nonce = await read_form(request, 4096), request.cookies.get(_NONCE, "")
        expected = tokens.form_token(services, nonce)
        if not nonce or not tokens.same_token(expected, form.get("token", "")):
            raise Forbidden("This form had expired. Allow cookies, and try again.")
        secret = form.get("key", "").strip()
        cookie = await services.authenticator.begin_session(
            secret, request.remote or "", request.headers
        )
    except Problem as problem:
        problem.field = "key"
        return _form(request, problem)
    wanted = request.query.get("next", "")
    response = see(wanted if _LOCAL_PATH.fullmatch(wanted) else "/")
    _set_cookie(request, response, tokens.cookie_name(services), cookie, SESSION_SECONDS)
    return response


pages += [web.get("/sign-in", _ask), web.post("/sign-in", _admit)]


@pages.add("POST /sign-out")
async def sign_out(call: PageCall) -> web.Response:
    name, response = tokens.cookie_name(call.services), see("/sign-in")
    await call.services.authenticator.end_session(call.request.cookies[name])
    _set_cookie(call.request, response, name, "", 0)
    return response

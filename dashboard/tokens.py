"""Cookies, and the tokens that tie a form to its browser."""

import hmac
import re
import secrets
from typing import Any

from aiohttp import web

from api.endpoints import SERVICES, is_https
from dashboard.rendering import html, see
from schemas.problems import Forbidden, Problem
from services.application import Services
from services.sign_in import SESSION_SECONDS

# Before there is a session, this ties a form to the browser, so no site can sign it in.
_NONCE = "hopcount_form"
_LOCAL_PATH = re.compile(r"/(?![/\\])[!-~]*")


def cookie_name(services: Services) -> str:
    """Cookies ignore ports, so two installs on one host need a name each."""
    return "hopcount_" + services.authenticator.signature("name")[:8]


def form_token(services: Services, cookie: str) -> str:
    return services.authenticator.signature("form", cookie)


def same_token(expected: str, sent: str) -> bool:
    return hmac.compare_digest(expected.encode(errors="replace"), sent.encode(errors="replace"))


def set_cookie(
    request: web.Request, response: web.Response, name: str, value: str, **options: Any
) -> None:
    secure = is_https(request)
    response.set_cookie(name, value, httponly=True, samesite="Lax", secure=secure, **options)


def open_form(
    request: web.Request, template: str, problem: Problem | None, /, **values: object
) -> web.Response:
    """A page whose form is for somebody with no session."""
    nonce = request.cookies.get(_NONCE, "")
    if not re.fullmatch("[0-9a-f]{32}", nonce):
        nonce = secrets.token_hex(16)
    token, status = form_token(request.app[SERVICES], nonce), problem.status if problem else 200
    response = html(template, status, viewer=None, token=token, problem=problem, **values)
    set_cookie(request, response, _NONCE, nonce)
    return response


def check_open_form(request: web.Request, sent: str) -> None:
    nonce = request.cookies.get(_NONCE, "")
    if not nonce or not same_token(form_token(request.app[SERVICES], nonce), sent):
        raise Forbidden("This form had expired. Allow cookies, and try again.")


def admit(request: web.Request, session: str, wanted: str = "/") -> web.Response:
    response = see(wanted if _LOCAL_PATH.fullmatch(wanted) else "/")
    name = cookie_name(request.app[SERVICES])
    set_cookie(request, response, name, session, max_age=SESSION_SECONDS)
    return response

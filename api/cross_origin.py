"""Lets pages on other sites call the APIs with a key, and never with a cookie."""

from aiohttp import web
from aiohttp.typedefs import Handler

from api.compat import yourls
from api.endpoints import PREFIX

_PATHS = (f"{PREFIX}/", "/rest/", yourls.PATH)
_PREFLIGHT = {
    "Access-Control-Allow-Methods": "GET, POST, PUT, PATCH, DELETE",
    # The wildcard does not cover the first.
    "Access-Control-Allow-Headers": "Authorization, *",
    "Access-Control-Max-Age": "7200",
}


@web.middleware
async def preflights(request: web.Request, handler: Handler) -> web.StreamResponse:
    is_one = request.method == "OPTIONS" and "Access-Control-Request-Method" in request.headers
    if is_one and request.path.startswith(_PATHS):
        return web.Response(status=204, headers=_PREFLIGHT)
    return await handler(request)


async def allow_reading(request: web.Request, response: web.StreamResponse) -> None:
    if "Origin" in request.headers and request.path.startswith(_PATHS):
        response.headers["Access-Control-Allow-Origin"] = "*"
        response.headers["Access-Control-Expose-Headers"] = "*"

"""The routes of both."""

from aiohttp import web

from api.bodies import json_response
from api.compat import shlink_calls, shlink_groups, shlink_links, yourls
from api.probes import Probed

_SHLINK_VERSION = "4.6.0"  # Clients choose their features by it.


def compatible_routes(processes: Probed) -> list[web.RouteDef]:
    async def health(request: web.Request) -> web.Response:
        is_ready = await processes.ready()
        document = {"status": "pass" if is_ready else "fail", "version": _SHLINK_VERSION}
        return json_response(document | {"links": {}}, 200 if is_ready else 503)

    return [
        *(web.get(path, health) for path in ("/rest/health", f"{shlink_calls.PREFIX}/health")),
        *shlink_links.routes,
        *shlink_groups.routes,
        web.get(yourls.PATH, yourls.serve, allow_head=False),
        web.post(yourls.PATH, yourls.serve),
    ]

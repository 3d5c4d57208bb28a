"""The application on the API port."""

from functools import cache
from typing import Any

from aiohttp import web

from api import (
    admin_routes,
    backup_routes,
    batch_routes,
    click_routes,
    conversion_routes,
    edge_routes,
    image_routes,
    link_file_routes,
    link_routes,
    preset_routes,
    share_routes,
    stats_routes,
    team_routes,
    webhook_routes,
)
from api.bodies import MAX_BODY, json_response
from api.compat.app import compatible_routes
from api.cross_origin import allow_reading, preflights
from api.endpoints import DASHBOARD_URL, PREFIX, SERVICES, bearer
from api.openapi import specification
from api.probes import Probed, probe_routes
from api.problems import problems
from schemas.problems import Forbidden, NotFound
from services.application import Services

ENDPOINTS = [
    *link_routes.routes,
    *batch_routes.routes,
    *preset_routes.routes,
    *image_routes.routes,
    *stats_routes.routes,
    *click_routes.routes,
    *link_file_routes.routes,
    *conversion_routes.routes,
    *webhook_routes.routes,
    *share_routes.routes,
    *team_routes.routes,
    *admin_routes.routes,
    *backup_routes.routes,
    *edge_routes.routes,
]


@cache
def openapi_document() -> dict[str, Any]:
    return specification(ENDPOINTS)


async def _openapi(request: web.Request) -> web.Response:
    return json_response(openapi_document())


async def _safe_headers(request: web.Request, response: web.StreamResponse) -> None:
    response.headers["X-Content-Type-Options"] = "nosniff"
    response.headers.setdefault("Cache-Control", "no-store")


async def _admit_reader(request: web.Request) -> None:
    if not (await bearer(request)).oversees_install:
        raise Forbidden("The metrics are the whole install's. Use a key of the workspace default.")


async def _allow_certificate(request: web.Request) -> web.Response:
    """For a proxy that gets them on demand. It needs no key: a visit to the name tells as much."""
    if not await request.app[SERVICES].domains.is_served(request.query.get("domain", "")):
        raise NotFound("That is none of the short domains.")
    return web.Response(text="ok\n")


def create_app(services: Services, processes: Probed, dashboard_url: str | None) -> web.Application:
    app = web.Application(middlewares=[preflights, problems], client_max_size=MAX_BODY)
    app[SERVICES], app[DASHBOARD_URL] = services, dashboard_url or ""
    app.on_response_prepare.append(_safe_headers)
    app.on_response_prepare.append(allow_reading)
    app.router.add_get(f"{PREFIX}/openapi.json", _openapi)
    app.router.add_get("/tls/allowed", _allow_certificate)
    app.add_routes(compatible_routes(processes))
    for each in ENDPOINTS:  # By aiohttp's own pattern, a name could hold no brace.
        app.add_routes([web.route(each.method, each.path.replace("}", ":[^/]+}"), each.serve)])
    app.add_routes(probe_routes(processes, _admit_reader))
    return app

"""/healthz, /readyz and /metrics."""

from collections.abc import Awaitable, Callable
from typing import NamedTuple

from aiohttp import web


class Probed(NamedTuple):
    ready: Callable[[], Awaitable[bool]]
    metrics: Callable[[], Awaitable[bytes]]
    waiting: Callable[[], list[str]]  # Stores that were away at the start, and still are.


def probe_routes(
    processes: Probed,
    admit: Callable[[web.Request], Awaitable[object]] | None = None,
) -> list[web.RouteDef]:
    async def healthz(request: web.Request) -> web.Response:
        return web.Response(text="ok\n")

    async def readyz(request: web.Request) -> web.Response:
        # Said here too, as /status needs a key, and keys are in the link database.
        waiting = "".join(f"waiting for {store}\n" for store in processes.waiting())
        if await processes.ready():
            return web.Response(text=f"ready\n{waiting}")
        return web.Response(status=503, text=f"not ready\n{waiting}")

    async def scrape(request: web.Request) -> web.Response:
        if admit:
            await admit(request)
        headers = {"Content-Type": "text/plain; version=0.0.4; charset=utf-8"}
        return web.Response(body=await processes.metrics(), headers=headers)

    return [web.get("/healthz", healthz), web.get("/readyz", readyz), web.get("/metrics", scrape)]

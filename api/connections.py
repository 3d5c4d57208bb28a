"""Serving an aiohttp application with bounded connections."""

import asyncio
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from aiohttp import web
from aiohttp.typedefs import Handler

from resilience.connections import Connection, Connections


class _Watched(Connection):
    """Passes everything on to aiohttp's own protocol."""

    def __init__(self, connections: Connections, server: web.Server) -> None:
        super().__init__(connections)
        self._aiohttp = server()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._aiohttp.connection_made(transport)
        super().connection_made(transport)

    def connection_lost(self, exc: Exception | None) -> None:
        super().connection_lost(exc)
        self._aiohttp.connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        self._aiohttp.data_received(data)

    def pause_writing(self) -> None:
        self._aiohttp.pause_writing()

    def resume_writing(self) -> None:
        self._aiohttp.resume_writing()


@web.middleware
async def _mark_busy(request: web.Request, handler: Handler) -> web.StreamResponse:
    connection = request.transport and request.transport.get_protocol()
    if not isinstance(connection, Connection):  # The caller has left already.
        return await handler(request)
    connection.busy = True
    try:
        return await handler(request)
    finally:
        connection.busy = False
        connection.answers += 1


@asynccontextmanager
async def serving(
    app: web.Application, listener: socket.socket, idle_seconds: float = 0, **options: Any
) -> AsyncIterator[None]:
    """`idle_seconds` is how long idle connections are kept in a handover."""
    connections = Connections(share=0.25)

    async def say_if_last(request: web.Request, response: web.StreamResponse) -> None:
        if connections.closing:
            response.force_close()
            response.headers["Connection"] = "close"

    app.middlewares.insert(0, _mark_busy)
    app.on_response_prepare.append(say_if_last)
    runner = web.AppRunner(app, access_log=None, **options)
    await runner.setup()
    server = runner.server
    assert server
    accepting = await asyncio.get_running_loop().create_server(
        lambda: _Watched(connections, server), sock=listener, backlog=1024
    )
    sweeping = asyncio.create_task(connections.sweep())
    try:
        yield
    finally:
        accepting.close()
        await connections.finish(idle_seconds)
        sweeping.cancel()
        await runner.cleanup()

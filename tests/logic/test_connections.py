"""Timeouts, on a clock that runs fifty times as fast."""

import asyncio
import socket
from contextlib import suppress

import pytest
from aiohttp import web

from api.connections import serving
from resilience import connections


@pytest.fixture
async def connect(monkeypatch):
    for name, seconds in {"_SWEEP": 0.1, "FIRST_REQUEST": 0.4, "IDLE": 1.5}.items():
        monkeypatch.setattr(connections, f"{name}_SECONDS", seconds)

    async def handle(request):
        await asyncio.sleep(float(request.query.get("takes", 0)))
        return web.Response(body=bytes(int(request.query.get("size", 0))))

    app, listener = web.Application(), socket.create_server(("127.0.0.1", 0))
    app.router.add_get("/", handle)
    address = listener.getsockname()
    async with serving(app, listener, shutdown_timeout=0.1):
        yield lambda: asyncio.open_connection(*address)


async def rest_of(reader):
    received = b""
    with suppress(ConnectionError):
        while chunk := await asyncio.wait_for(reader.read(2**20), 20):
            received += chunk
    return received


async def test_silent_trickling_and_idle_connections_are_closed_but_not_a_slow_answer(connect):
    (silent, _a), (trickling, trickle), (idle, asker), (slow, waiter) = [
        await connect() for _ in range(4)
    ]
    asker.write(b"GET / HTTP/1.1\r\nHost: a\r\n\r\n")
    waiter.write(b"GET /?takes=2.5 HTTP/1.1\r\nHost: a\r\n\r\n")
    trickle.write(b"GET / HTTP/1.1\r\nX: ")
    closed = asyncio.create_task(rest_of(trickling))
    for _ in range(200):
        if (await asyncio.wait([closed], timeout=0.05))[0]:
            break
        trickle.write(b"x")
    assert closed.result() == await rest_of(silent) == b""
    for reader in (idle, slow):
        assert (await rest_of(reader)).startswith(b"HTTP/1.1 200")


async def test_a_peer_that_never_reads_is_dropped(connect):
    reader, writer = await connect()
    writer.write(b"GET /?size=50000000 HTTP/1.1\r\nHost: a\r\n\r\n")
    for _ in range(30):  # In steps, so that the server has its turns on a busy machine too.
        await asyncio.sleep(0.1)
    assert 0 < len(await rest_of(reader)) < 50_000_000

"""What the front's TCP server does when a socket is full, is reset, or cannot be accepted."""

import asyncio
import errno
import socket
import struct
from contextlib import asynccontextmanager

import pytest

from redirect.sockets import Server

LARGE = bytes(range(256)) * 100_000


class Answering(asyncio.Protocol):
    def __init__(self, events):
        self.events = events

    def connection_made(self, transport):
        self.transport = transport

    def data_received(self, data):
        self.transport.write({b"large": LARGE, b"small": b"ok"}[data])
        self.transport.close()

    def pause_writing(self):
        self.events.put_nowait("paused")

    def connection_lost(self, error):
        self.events.put_nowait("lost")


@asynccontextmanager
async def asked(request, kind=socket.socket):
    listener, events = kind(), asyncio.Queue()
    listener.bind(("127.0.0.1", 0))
    listener.listen()
    server = Server(listener, lambda: Answering(events))
    reader, writer = await asyncio.open_connection(*listener.getsockname())
    writer.write(request)
    try:
        async with asyncio.timeout(20):
            yield reader, writer, events
            assert await events.get() == "lost"
        assert not server.open
    finally:
        writer.close()
        server.stop_accepting()
        server.close()


async def test_all_that_was_written_leaves_before_a_close():
    async with asked(b"large") as (reader, _, events):
        assert await events.get() == "paused"
        assert await reader.read() == LARGE


async def test_a_reset_frees_a_connection_that_has_bytes_to_send(caplog):
    async with asked(b"large") as (_, writer, events):
        assert await events.get() == "paused"
        at_once = struct.pack("ii", 1, 0)
        writer.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, at_once)
        writer.transport.abort()
    assert not caplog.text


async def test_a_protocol_that_fails_loses_its_connection(caplog):
    async with asked(b"other") as (reader, _, _):
        assert await reader.read() == b""
    assert "KeyError" in caplog.text


@pytest.mark.parametrize("number", [errno.EMFILE, errno.ECONNABORTED])
async def test_accepting_goes_on_after_a_failure(number):
    failures = [OSError(number, "for now")]

    class Failing(socket.socket):
        def _accept(self):
            if failures:
                raise failures.pop()
            return super()._accept()

    async with asked(b"small", Failing) as (reader, _, _):
        assert (await reader.read(), failures) == (b"ok", [])

"""The short-link port's connections. Simple requests are served here, and aiohttp gets the rest.

A connection has one request in hand at a time, so its answers keep their order. aiohttp is given
the bytes of exactly one request, by the length that its own parser found, and the next request is
ours again. Where the length is not known beforehand, as with chunks, it keeps the connection.
"""

import asyncio
import math
import socket
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from functools import partial

from aiohttp import web

from redirect import heads
from redirect.answers import Answer
from redirect.handler import Handler, create_server
from redirect.heads import HeadParser, Manner
from redirect.recorder import Recorder
from redirect.redirector import Redirector
from redirect.sockets import Server
from redirect.visit import VisitReader
from resilience.connections import LEAVING_SECONDS, Connection, Connections

_END = b"\r\n\r\n"
_MAX_WAITING_BYTES = 64 * 1024
_CLOSE_SECONDS = 1


class Front:
    """What a worker's connections share."""

    def __init__(self, reader: VisitReader, redirector: Redirector, recorder: Recorder) -> None:
        self.connections = Connections(share=0.5)
        self.parser = HeadParser(reader.headers)
        self.reader, self.redirector, self.recorder = reader, redirector, recorder
        self.aiohttp = create_server(self._handle)
        self._handler = Handler(reader, redirector)

    async def _handle(self, request: web.BaseRequest) -> web.StreamResponse:
        connection = request.transport and request.transport.get_protocol()
        if not isinstance(connection, _Visitor):
            raise ConnectionResetError
        connection.aiohttp_began(request)
        response = await self._handler(request)
        if self.connections.closing:
            response.force_close()
        with suppress(ConnectionError):
            await response.prepare(request)
            await response.write_eof()
        connection.aiohttp_answered(keep_alive=bool(response.keep_alive))
        return response

    async def _keep_date(self) -> None:
        while True:
            await asyncio.sleep(1.001 - time.time() % 1)
            self.parser.new_second()

    @asynccontextmanager
    async def serving(self, listener: socket.socket) -> AsyncIterator[None]:
        server = Server(listener, partial(_Visitor, self))
        chores = [asyncio.create_task(c) for c in (self.connections.sweep(), self._keep_date())]
        try:
            yield
        finally:
            server.stop_accepting()
            self.parser.end_keep_alive()
            await self.connections.finish(LEAVING_SECONDS)
            deadline = time.monotonic() + _CLOSE_SECONDS
            while any(c.busy for c in self.connections.open) and time.monotonic() < deadline:  # noqa: ASYNC110
                await asyncio.sleep(0.01)
            server.close()
            for chore in chores:
                chore.cancel()


class _Visitor(Connection):
    _manner: Manner
    _reading = True
    # While aiohttp has the request:
    _aiohttp: web.RequestHandler | None = None
    _head_tail: bytes | None = None  # The last bytes of a head that it has not had whole.
    _body_left: float = 0  # Infinite if it keeps the connection.

    def __init__(self, front: Front) -> None:
        # Set here and not on the class, as Python reads an instance's own much faster.
        self._connections, self._front = front.connections, front
        self._waiting = b""  # Received, and not yet given to anyone.
        self._held = False  # Whether new bytes must wait, or go to aiohttp.
        self._writable = True

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        peer = transport.get_extra_info("peername")
        self._peer = peer[0] if peer else ""
        super().connection_made(transport)

    def connection_lost(self, exc: Exception | None) -> None:
        super().connection_lost(exc)
        if self._aiohttp:
            self._aiohttp.connection_lost(exc)

    def eof_received(self) -> None:
        if self.busy:
            self._front.recorder.flush()  # The transport closes next, and an answer may be ready.

    def data_received(self, data: bytes) -> None:
        # Nearly always: one whole, simple request.
        if self._held or not self._serve(data):
            self._held = True
            self._waiting += data
            self._go_on()

    def _serve(self, head: bytes) -> bool:
        front = self._front
        if not (simple := front.parser.parse(head)):
            return False
        self._held = self.busy = True
        self._manner, target, values = simple
        visit = front.reader.read(self._reply, self._manner.method, target, self._peer, values)
        front.redirector.serve(visit)
        return True

    def _reply(self, answer: Answer) -> None:
        manner, transport = self._manner, self.transport
        self.busy = False
        self.answers += 1
        start = manner.starts[answer.status]
        if body := answer.body:
            head = f"{start}{answer.headers}Content-Length: {len(body)}\r\n\r\n".encode()
            transport.write(head + body if manner.wants_body else head)
        else:
            transport.write(f"{start}{answer.headers}Content-Length: 0\r\n\r\n".encode())
        if not manner.keep_alive:
            self.busy = True
            transport.close()
        elif self._waiting or not self._writable:
            self._go_on()
        else:
            self._held = False

    def _go_on(self) -> None:
        """Gives the waiting bytes to whoever's turn it is."""
        if self._head_tail is not None or self._body_left:
            self._pass_on()
        elif not self.busy and self._writable and not self.transport.is_closing():
            # Some clients put an empty line after a body.
            waiting = self._waiting = self._waiting.lstrip(b"\r\n")
            if not waiting:
                self._held = False
            elif self._serve(waiting[: (end := waiting.find(_END, 0, heads.MAX_BYTES) + 4)]):
                self._waiting = waiting[end:]
            else:
                self._head_tail = b""
                self._pass_on()
        if self._reading != (len(self._waiting) < _MAX_WAITING_BYTES):
            self._reading = not self._reading
            if not self.transport.is_closing():
                (self.transport.resume_reading if self._reading else self.transport.pause_reading)()

    def _pass_on(self) -> None:
        if not self._aiohttp:
            self._aiohttp = self._front.aiohttp()
            self._aiohttp.connection_made(self.transport)
        if self._head_tail is not None:
            seen = self._head_tail + self._waiting
            if (end := seen.find(_END)) < 0:
                count, self._head_tail = len(self._waiting), seen[-3:]
            else:
                count, self._head_tail, self.busy = end + 4 - len(self._head_tail), None, True
        else:
            count = int(min(self._body_left, len(self._waiting)))
            self._body_left -= count
        data, self._waiting = self._waiting[:count], self._waiting[count:]
        if data:
            self._aiohttp.data_received(data)
        if self._waiting and not (self.busy or self._body_left or self._head_tail is not None):
            self._go_on()  # The rest of a body came after its answer.

    def aiohttp_began(self, request: web.BaseRequest) -> None:
        unknown = "Transfer-Encoding" in request.headers or "Upgrade" in request.headers
        if unknown or request.method in ("CONNECT", "PRI") or self._head_tail is not None:
            self._body_left, self._head_tail = math.inf, None
        elif self._body_left != math.inf:
            self._body_left = request.content_length or 0
        self.busy = True
        self._go_on()

    def aiohttp_answered(self, *, keep_alive: bool) -> None:
        self.answers += 1
        self.busy = False
        if not keep_alive:
            self._body_left = math.inf  # It closes the connection once it has read the body.
        self._go_on()

    def pause_writing(self) -> None:
        self._writable = False
        if self._aiohttp:
            self._aiohttp.pause_writing()

    def resume_writing(self) -> None:
        self._writable = True
        if self._aiohttp and self._aiohttp.writing_paused:
            self._aiohttp.resume_writing()
        if self._held:
            self._go_on()

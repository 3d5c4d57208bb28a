"""A TCP server for asyncio protocols, made for connections that carry one short request.

The loop's own accepts one connection in a turn, and reads it in a later turn, so each visit pays
for several turns and a write to the spool. This one accepts all that wait and reads them at once.
One that is answered and closed straight away is never even polled.
"""

import asyncio
import logging
import os
import select
import socket
from collections.abc import Callable
from contextlib import suppress
from select import EPOLLIN, EPOLLOUT
from typing import Any

log = logging.getLogger(__name__)

_ACCEPTS_A_TURN = 64
_ACCEPT_AGAIN_SECONDS = 0.1
_READ_BYTES = 64 * 1024
_MAX_UNSENT_BYTES = 64 * 1024  # Past it, the protocol is asked to pause.
_NOBODY = asyncio.Protocol()


class Server:
    def __init__(self, listener: socket.socket, protocol: Callable[[], asyncio.Protocol]) -> None:
        self.loop, self.poller = asyncio.get_running_loop(), select.epoll()
        self.open: dict[int, _Transport] = {}
        self._listener, self._protocol = listener, protocol
        listener.setblocking(False)
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # Connections inherit it.
        self.loop.add_reader(self.poller.fileno(), self._poll)
        self._listen()

    def _listen(self) -> None:
        if self._listener.fileno() >= 0:
            self.loop.add_reader(self._listener.fileno(), self._accept)

    def _accept(self) -> None:
        accepted = []
        try:
            for _ in range(_ACCEPTS_A_TURN):
                # What `accept` calls, before it spends as much again on a socket object.
                file, peer = self._listener._accept()  # type: ignore[attr-defined]  # noqa: SLF001
                os.set_blocking(file, False)
                accepted.append(_Transport(self, file, peer, self._protocol()))
        except (BlockingIOError, ConnectionAbortedError):
            pass
        except OSError as error:  # Out of files or memory. The rest wait in the kernel's queue.
            log.warning("A connection could not be accepted: %s", error)
            self.loop.remove_reader(self._listener.fileno())
            self.loop.call_later(_ACCEPT_AGAIN_SECONDS, self._listen)
        self._read(accepted)
        self.loop.call_soon(self._watch, accepted)  # After the answers that those reads led to.

    def _watch(self, accepted: list["_Transport"]) -> None:
        for transport in accepted:
            transport.watch()

    def _poll(self) -> None:
        self._read([self.open[file] for file, _ in self.poller.poll(0)])

    def _read(self, transports: list["_Transport"]) -> None:
        for transport in transports:
            try:
                if transport.unsent:
                    transport.send_rest()
                if not transport.reading:
                    continue
                if data := os.read(transport.file, _READ_BYTES):
                    transport.protocol.data_received(data)
                else:
                    transport.protocol.eof_received()
                    transport.close()
            except BlockingIOError:
                pass
            except Exception as error:
                if not isinstance(error, OSError):
                    log.exception("A connection failed")
                transport.abort()

    def stop_accepting(self) -> None:
        self.loop.remove_reader(self._listener.fileno())
        self._listener.close()

    def close(self) -> None:
        for transport in list(self.open.values()):
            transport.abort()
        self.loop.remove_reader(self.poller.fileno())
        self.poller.close()


class _Transport(asyncio.Transport):
    def __init__(self, server: Server, file: int, peer: Any, protocol: asyncio.Protocol) -> None:
        self._server, self.file, self._peer, self.protocol = server, file, peer, protocol
        self.unsent = b""
        self.reading = True
        self._closing = self._full = False
        self._watched = 0  # The events that the poller looks for.
        server.open[file] = self
        protocol.connection_made(self)

    def watch(self) -> None:
        wanted = (EPOLLIN if self.reading else 0) | (EPOLLOUT if self.unsent else 0)
        if wanted != self._watched:
            if self._watched:
                self._server.poller.unregister(self.file)
            if wanted:
                self._server.poller.register(self.file, wanted)
            self._watched = wanted

    def write(self, data: Any) -> None:
        if self._closing:
            return
        if not self.unsent:
            try:
                if (sent := os.write(self.file, data)) == len(data):
                    return
                data = data[sent:]
            except OSError:
                pass  # The socket is full or broken, and `send_rest` will find out which.
        self.unsent += data
        self.watch()
        if len(self.unsent) > _MAX_UNSENT_BYTES and not self._full:
            self._full = True
            self.protocol.pause_writing()

    def send_rest(self) -> None:
        with suppress(BlockingIOError):
            self.unsent = self.unsent[os.write(self.file, self.unsent) :]
        if self.unsent:
            return
        self.watch()
        if self._closing:
            self.abort()
        elif self._full:
            self._full = False
            self.protocol.resume_writing()

    def close(self) -> None:
        if self.unsent:
            self._closing = True
            self.pause_reading()
        else:
            self.abort()

    def abort(self) -> None:
        if not self._server.open.pop(self.file, None):
            return
        self._closing, self.reading, self.unsent = True, False, b""
        self.watch()
        os.close(self.file)
        self.file = -1  # The next file to be opened takes its number.
        self._server.loop.call_soon(self.protocol.connection_lost, None)
        self.protocol = _NOBODY  # The two refer to each other, and would wait for the collector.

    def pause_reading(self) -> None:
        self.reading = False
        self.watch()

    def resume_reading(self) -> None:
        self.reading = not self._closing
        self.watch()

    def is_closing(self) -> bool:
        return self._closing

    def get_protocol(self) -> asyncio.Protocol:
        return self.protocol

    def get_write_buffer_size(self) -> int:
        return len(self.unsent)

    def get_extra_info(self, name: str, default: Any = None) -> Any:
        return self._peer if name == "peername" else default

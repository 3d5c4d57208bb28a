"""Bounding a port's connections, so that idle ones cannot use up a process's open files."""

import asyncio
import resource
import threading
import time
from collections import OrderedDict
from typing import cast

FIRST_REQUEST_SECONDS = 20
# Longer than the 60 s after which nginx and most balancers drop their side.
IDLE_SECONDS = 75
MOST_CONNECTIONS = 30_000
LEAVING_SECONDS = 30  # How long a process that has been replaced may keep its connections.

# Set while this process ends in favour of another, which takes the new connections.
handing_over = threading.Event()

_SWEEP_SECONDS = 5
_ENOUGH_FILES = 4 * MOST_CONNECTIONS


def allow_open_files() -> int:
    """Raises this process's limit, usually 1,024, as far as it may and needs. Returns it."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    most = _ENOUGH_FILES if hard == resource.RLIM_INFINITY else min(hard, _ENOUGH_FILES)
    if 0 <= soft < most:
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, hard))
    return most


class Connection(asyncio.Protocol):
    """A subclass counts its `answers`, and is `busy` while it works on one."""

    transport: asyncio.Transport
    answers = 0
    busy = False
    _progress = (0, 0)
    _quiet_seconds = 0

    def __init__(self, connections: "Connections") -> None:
        self._connections = connections

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)
        self._connections.add(self)

    def connection_lost(self, exc: Exception | None) -> None:
        self._connections.open.pop(self, None)

    def has_moved(self) -> bool:
        """Whether it was in use since this was last asked. Bytes that trickle in do not count."""
        unsent = self.transport.get_write_buffer_size()
        before, self._progress = self._progress, (self.answers, unsent)
        if moved := before != self._progress or (self.busy and not unsent):
            self._quiet_seconds = 0
        return moved

    def has_timed_out(self, elapsed: int) -> bool:
        if not self.has_moved():
            self._quiet_seconds += elapsed
        used = self.answers or self.busy
        return self._quiet_seconds > (IDLE_SECONDS if used else FIRST_REQUEST_SECONDS)


class Connections:
    def __init__(self, share: float) -> None:
        """They may take this share of the open files. The rest are the spool's and the stores'."""
        self._most = min(MOST_CONNECTIONS, int(allow_open_files() * share))
        self.closing = False  # Whether each answer is its connection's last.
        self.open: OrderedDict[Connection, None] = OrderedDict()

    def add(self, connection: Connection) -> None:
        if len(self.open) < self._most or self._make_room():
            self.open[connection] = None
        else:
            connection.transport.abort()

    def _make_room(self) -> bool:
        """Drops the one that has been quiet longest, so that a real visitor gets in."""
        for _ in range(2 * len(self.open)):
            oldest = next(iter(self.open))
            if not (oldest.has_moved() or oldest.busy):
                self._drop(oldest)
                return True
            self.open.move_to_end(oldest)
        return False

    def _drop(self, connection: Connection) -> None:
        del self.open[connection]
        connection.transport.abort()

    async def finish(self, idle_seconds: float) -> None:
        """In a handover, waits for the connections to end, each with its next answer.

        To close even an idle one could cut a request that is on its way, so those get some time.
        """
        self.closing, began = True, time.monotonic()
        while handing_over.is_set():
            await asyncio.sleep(0.05)  # First, as one that was just accepted is not listed yet.
            waited = time.monotonic() - began
            awaited = (each.busy or waited < idle_seconds for each in self.open)
            if waited > LEAVING_SECONDS or not any(awaited):
                return

    async def sweep(self) -> None:
        while True:
            await asyncio.sleep(_SWEEP_SECONDS)
            for connection in [c for c in self.open if c.has_timed_out(_SWEEP_SECONDS)]:
                self._drop(connection)

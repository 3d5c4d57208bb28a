"""Running each role in a process of its own, and starting it again when it dies."""

import asyncio
import logging
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import AsyncExitStack, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from aiohttp import web

from api.connections import serving
from api.probes import Probed, probe_routes
from hopcount.runtime.processes import Processes
from hopcount.settings import Listen
from schemas.problems import Problem

log = logging.getLogger(__name__)

# Workers stop first, so that their last segment can still be shipped. Together, under 10 s.
_WORKER_SECONDS = 3
_OTHER_SECONDS = 5


def bind(listen: Listen, setting: str, count: int = 1) -> list[socket.socket]:
    """The supervisor keeps these, so a visitor waits out a worker's restart and is not refused."""
    family = socket.AF_INET6 if ":" in listen.host else socket.AF_INET
    try:
        # Without SO_REUSEPORT first, which would quietly share the port with another server.
        socket.create_server(listen, family=family).close()
        return [
            socket.create_server(listen, family=family, backlog=4096, reuse_port=count > 1)
            for _ in range(count)
        ]
    except OSError as error:
        cause = (error.strerror or str(error)).partition(" (while")[0]
        raise Problem(f"Cannot listen on {listen}: {cause}. Change HOPCOUNT_{setting}.") from None


class Supervisor:
    def __init__(
        self, children: Mapping[str, socket.socket | None], held: Sequence[int], secret: bytes
    ) -> None:
        """`children` maps each name to its listener. All inherit the `held` descriptors."""
        self._children, self._held, self._secret = children, held, secret
        self._running: dict[str, asyncio.subprocess.Process] = {}
        self._stop = asyncio.Event()
        self._started = False
        self._exit_code = 0

    async def run(self, probes: socket.socket | None, on_ready: Callable[[], None]) -> int:
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            if signal.getsignal(number) != signal.SIG_IGN or number != signal.SIGHUP:
                asyncio.get_running_loop().add_signal_handler(number, self._stop.set)
        async with AsyncExitStack() as stack:
            folder = Path(stack.enter_context(TemporaryDirectory(prefix="hopcount-")))
            processes = Processes(folder, list(self._children))
            if probes:
                app = web.Application()
                app.add_routes(probe_routes(Probed(processes.ready, processes.metrics)))
                await stack.enter_async_context(serving(app, probes, shutdown_timeout=0.1))
            async with asyncio.TaskGroup() as tasks:
                for name in self._children:
                    tasks.create_task(self._keep_running(name, folder))
                starting = tasks.create_task(self._await_start(processes, on_ready))
                await self._stop.wait()
                starting.cancel()
                workers = [name for name in self._children if name.startswith("redirect")]
                await self._end(workers, _WORKER_SECONDS)
                await self._end(list(self._children), _OTHER_SECONDS)
        return self._exit_code

    async def _await_start(self, processes: Processes, on_ready: Callable[[], None]) -> None:
        while not await processes.ready():  # noqa: ASYNC110
            await asyncio.sleep(0.05)
        self._started = True
        on_ready()

    async def _pause(self, seconds: float) -> None:
        with suppress(TimeoutError):
            await asyncio.wait_for(self._stop.wait(), seconds)

    async def _keep_running(self, name: str, folder: Path) -> None:
        listener = self._children[name]
        descriptor = listener.fileno() if listener else -1
        pause = 0.0
        while not self._stop.is_set():
            began = time.monotonic()
            # -P, or a folder named `api` or `links` where we were started would shadow ours.
            child = self._running[name] = await asyncio.create_subprocess_exec(
                *(sys.executable, "-P", "-m", "hopcount.runtime.child", name),
                *(str(descriptor), str(folder), ",".join(self._children)),
                stdin=subprocess.PIPE,  # It closes when we die, which ends the child.
                pass_fds=[*self._held, *([descriptor] if listener else [])],
            )
            assert child.stdin
            child.stdin.write(f"{self._secret.hex()}\n".encode())
            if self._stop.is_set():
                child.kill()
            code = await child.wait()
            if self._stop.is_set():
                return
            from_outside = code in (-signal.SIGKILL, -signal.SIGTERM, 0)
            if not self._started and not from_outside:
                if code < 0:  # Otherwise it has said why.
                    log.error("%s crashed as it started: %s", name, signal.strsignal(-code))
                self._exit_code = 1
                self._stop.set()
                return
            at_once = from_outside or time.monotonic() - began > 10
            pause = 0 if at_once else min(pause * 2 + 0.5, 10)
            log.warning("%s ended with status %d, and starts again", name, code)
            await self._pause(pause + 0.05)

    async def _end(self, names: Sequence[str], seconds: float) -> None:
        children = [self._running[name] for name in names if name in self._running]
        for end in (asyncio.subprocess.Process.terminate, asyncio.subprocess.Process.kill):
            for child in children:
                with suppress(ProcessLookupError):
                    end(child)
            with suppress(TimeoutError):
                await asyncio.wait_for(asyncio.gather(*(c.wait() for c in children)), seconds)

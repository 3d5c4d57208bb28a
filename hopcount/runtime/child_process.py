"""The supervisor's hold on one child. Unlike asyncio's, it can be passed on through an exec."""

import asyncio
import os
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path


class ChildProcess:
    def __init__(self, name: str, pid: int, lifeline: int) -> None:
        """`lifeline` is the child's standard input. It closes when we die, which ends the child."""
        self.name, self.pid, self.lifeline = name, pid, lifeline
        self.began = time.monotonic()
        self.status: int | None = None
        self.ended = asyncio.Event()
        self._popen: subprocess.Popen[bytes] | None = None
        threading.Thread(target=self._watch, args=[asyncio.get_running_loop()], daemon=True).start()

    @classmethod
    def spawn(
        cls, name: str, listener: int | None, held: Sequence[int], folder: Path, names: list[str]
    ) -> "ChildProcess":
        """The child loads its code, and then waits for `begin`."""
        theirs, lifeline = os.pipe()
        # -P, or a folder named `api` or `links` where we were started would shadow ours.
        command = [sys.executable, "-P", "-m", "hopcount.runtime.child", name]
        try:
            popen = subprocess.Popen(
                [*command, str(listener or -1), str(folder), ",".join(names)],
                stdin=theirs,
                pass_fds=[*held, *([listener] if listener else [])],
            )
        finally:
            os.close(theirs)
        child = cls(name, popen.pid, lifeline)
        child._popen = popen
        return child

    def begin(self, secret: bytes) -> None:
        if self.status is None:
            with suppress(BrokenPipeError):
                os.write(self.lifeline, f"{secret.hex()}\n".encode())

    def send(self, number: int) -> None:
        if self.status is None:
            os.kill(self.pid, number)

    async def reaches(self, state: Callable[["ChildProcess"], bool]) -> bool:
        """False if it ends first."""
        while self.status is None and not state(self):  # noqa: ASYNC110
            await asyncio.sleep(0.02)
        return self.status is None

    def _watch(self, loop: asyncio.AbstractEventLoop) -> None:
        # The loop reaps it, so that its id stays ours for as long as we may signal it.
        os.waitid(os.P_PID, self.pid, os.WEXITED | os.WNOWAIT)
        with suppress(RuntimeError):  # The loop has closed.
            loop.call_soon_threadsafe(self._reap)

    def _reap(self) -> None:
        self.status = os.waitstatus_to_exitcode(os.waitpid(self.pid, 0)[1])
        if self._popen:
            self._popen.returncode = self.status
        os.close(self.lifeline)
        self.ended.set()

"""The life of one detached server process."""

import fcntl
import os
import signal
import socket
import subprocess
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, ClassVar

from testbed.site import HOST, Failure, Site

WAIT_SECONDS = 120


class Server(ABC):
    name: ClassVar[str]
    # The tests kill these servers anyway, so only one that needs a clean end is asked for it.
    stop_signal: ClassVar[int] = signal.SIGKILL

    def __init__(self, site: Site) -> None:
        self.site = site
        self.port = site.ports[self.name]
        self.data = site.folder / self.name
        self.log = site.folder / f"{self.name}.log"
        self.pid_file = site.folder / f"{self.name}.pid"

    @abstractmethod
    def prepare(self) -> list[str | Path]:
        """Make the server's files if this is its first start, and return its command."""

    @abstractmethod
    def answers(self) -> bool: ...

    @abstractmethod
    def url(self) -> str: ...

    @abstractmethod
    def tls_url(self) -> str: ...

    def process_options(self) -> dict[str, Any]:
        return {}

    def children(self, pid: int) -> list[int]:
        """The processes that a kill must end too."""
        return []

    def running(self) -> bool:
        """A server inherits a lock on its pid file, so neither a zombie nor a reused id counts."""
        try:
            with self.pid_file.open() as file:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
        except FileNotFoundError:
            pass
        return False

    def start(self) -> None:
        if not self.running():
            self._launch(self.prepare())
        self._wait(lambda: not self.running() or self.answers(), "did not answer")
        if not self.running():
            raise self._failure("ended as it started")

    def stop(self) -> None:
        self._end(self.stop_signal)

    def kill(self) -> None:
        self._end(signal.SIGKILL)

    def reply(self, request: bytes) -> bytes:
        """The start of the server's answer, or nothing if it gives none."""
        with suppress(OSError), socket.create_connection((HOST, self.port), timeout=2) as peer:
            peer.sendall(request)
            return peer.recv(1024)
        return b""

    def _launch(self, command: list[str | Path]) -> None:
        with self.pid_file.open("w") as lock, self.log.open("ab") as log:
            fcntl.flock(lock, fcntl.LOCK_EX)
            process = subprocess.Popen(
                command,
                cwd=self.data,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                pass_fds=[lock.fileno()],
                start_new_session=True,
                **self.process_options(),
            )
            print(process.pid, file=lock)

    def _end(self, how: int) -> None:
        if self.running():
            pid = int(self.pid_file.read_text())
            # Frozen, it cannot fork a child that the list would miss.
            _send(pid, signal.SIGSTOP)
            for each in (*(self.children(pid) if how == signal.SIGKILL else ()), pid):
                _send(each, how)
            _send(pid, signal.SIGCONT)
            self._wait(lambda: not self.running(), "did not end")
        self.pid_file.unlink(missing_ok=True)

    def _wait(self, done: Callable[[], bool], otherwise: str) -> None:
        deadline = time.monotonic() + WAIT_SECONDS
        while not done():
            if time.monotonic() > deadline:
                raise self._failure(f"{otherwise} within {WAIT_SECONDS} s")
            time.sleep(0.05)

    def _failure(self, what: str) -> Failure:
        tail = self.log.read_text(errors="replace").splitlines()[-20:]
        return Failure("\n".join([f"{self.name} {what}. The end of {self.log}:", *tail]))


def _send(pid: int, how: int) -> None:
    with suppress(ProcessLookupError):
        os.kill(pid, how)

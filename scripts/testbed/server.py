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
from typing import Any, ClassVar, TypeVar

from testbed.site import HOST, Failure, Site

WAIT_SECONDS = 120

T = TypeVar("T")


class Server(ABC):
    kind: ClassVar[str]
    # The tests kill these servers anyway, so only one that needs a clean end is asked for it.
    stop_signal: ClassVar[int] = signal.SIGKILL

    def __init__(self, site: Site, number: int | None = None) -> None:
        self.site, self.number = site, number
        self.name = f"{self.kind}-{number}" if number else self.kind
        self.port = site.ports[self.name]
        self.data = site.folder / self.name
        self.log = site.folder / f"{self.name}.log"
        self.pid_file = site.folder / f"{self.name}.pid"

    @abstractmethod
    def prepare(self) -> list[str | Path]:
        """Make the server's files if this is its first start, and return its command."""

    @abstractmethod
    def answers(self) -> bool: ...

    def process_options(self) -> dict[str, Any]:
        return {}

    def pids(self) -> list[int]:
        """All its processes. PostgreSQL's each lead a group, so killpg would miss them."""
        return family(int(self.pid_file.read_text())) if self.running() else []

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

    def freeze(self) -> list[int]:
        frozen: list[int] = []
        # Until none is new, as one may fork between the listing and the signal.
        while new := [pid for pid in self.pids() if pid not in frozen]:
            send(new, signal.SIGSTOP)
            frozen += new
        return frozen

    def thaw(self) -> None:
        send(self.pids(), signal.SIGCONT)

    def reply(self, request: bytes) -> bytes:
        """The start of the server's answer, or nothing if it gives none."""
        with suppress(OSError), socket.create_connection((HOST, self.port), timeout=2) as peer:
            peer.sendall(request)
            return peer.recv(4096)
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
                # A group of its own lets a packet filter tell its connections from the others'.
                **self.process_options() | ({"group": self.port} if os.geteuid() == 0 else {}),
            )
            print(process.pid, file=lock)

    def _end(self, how: int) -> None:
        pids = self.freeze()
        send(pids if how == signal.SIGKILL else pids[:1], how)
        send(pids, signal.SIGCONT)
        self._wait(lambda: not self.running(), "did not end")
        self.pid_file.unlink(missing_ok=True)

    def _wait(self, done: Callable[[], bool], otherwise: str) -> None:
        if not wait(done):
            raise self._failure(f"{otherwise} within {WAIT_SECONDS} s")

    def _failure(self, what: str) -> Failure:
        tail = self.log.read_text(errors="replace").splitlines()[-20:]
        return Failure("\n".join([f"{self.name} {what}. The end of {self.log}:", *tail]))


def wait(find: Callable[[], T]) -> T | None:
    deadline, pause = time.monotonic() + WAIT_SECONDS, 0.02
    while not (found := find()):
        if time.monotonic() > deadline:
            return None
        time.sleep(pause := min(pause * 1.3, 0.3))
    return found


def family(pid: int) -> list[int]:
    """A process, followed by its descendants."""
    everyone, children = [], [pid]
    while children:
        everyone += children
        parents = ",".join(map(str, children))
        found = subprocess.run(["pgrep", "-P", parents], capture_output=True, timeout=30)
        children = [int(child) for child in found.stdout.split()]
    return everyone


def send(pids: list[int], how: int) -> None:
    for pid in pids:
        with suppress(ProcessLookupError):
            os.kill(pid, how)

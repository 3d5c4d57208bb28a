"""How `hopcount restart` finds the servers of a data folder, and learns how a restart went.

Each server locks a file of its own. The kernel names the lock's holder, so unlike an id that is
written down, it is never that of a dead server or of a process in another container.
"""

import fcntl
import os
import secrets
import signal
import struct
import time
from contextlib import suppress
from pathlib import Path

import msgspec

from schemas.problems import NotFound

_LOCK = struct.Struct("hhqqi4x")  # The kernel's struct flock.
_BYTES = 4096  # Taken at the start, so that an outcome fits on a full disk.
_Outcome = tuple[float, str | None]  # When the restart began, and why it failed.


def _holder(path: Path) -> int | None:
    """0 if it is out of this process's sight."""
    with suppress(FileNotFoundError), path.open("rb") as file:
        found = fcntl.fcntl(file, fcntl.F_GETLK, _LOCK.pack(fcntl.F_WRLCK, 0, 0, 0, 0))
        kind, *_, pid = _LOCK.unpack(found)
        return None if kind == fcntl.F_UNLCK else max(int(pid), 0)
    return None


def enrol(folder: Path) -> tuple[str, int] | None:
    """The path and descriptor of this server's file. Without one, it still takes the signal."""
    with suppress(OSError):
        folder.parent.mkdir(0o700, parents=True, exist_ok=True)
        folder.mkdir(0o700, exist_ok=True)
        for path in folder.iterdir():
            with suppress(FileNotFoundError):
                if path.stat().st_size and _holder(path) is None:  # An empty one is being made.
                    path.unlink()
        path = folder / secrets.token_hex(4)
        descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
        fcntl.lockf(descriptor, fcntl.LOCK_EX)
        report(descriptor, 0, None)
        return str(path), descriptor
    return None


def report(descriptor: int, began: float, failure: str | None) -> None:
    with suppress(OSError):
        outcome = msgspec.json.encode((began, failure and failure[:600]))
        os.pwrite(descriptor, outcome.ljust(_BYTES), 0)


def _restart(path: Path, pid: int) -> str | None:
    asked = time.monotonic()
    os.kill(pid, signal.SIGUSR2)
    while _holder(path):
        with suppress(FileNotFoundError, msgspec.DecodeError):
            began, failure = msgspec.json.decode(path.read_bytes(), type=_Outcome)
            if began >= asked:
                return failure
        time.sleep(0.1)
    return "The server stopped."


def restart_all(folder: Path) -> dict[int, str | None]:
    """Restarts one server after another. Returns why each failed, or None, by its process id."""
    servers = {path: pid for path in sorted(folder.glob("*")) if (pid := _holder(path))}
    if not servers:
        raise NotFound(f"No server is running on {folder.parent}. Check HOPCOUNT_DATA_DIR.")
    return {pid: _restart(path, pid) for path, pid in servers.items()}

"""What lies in a spool folder, and taking it."""

import fcntl
import os
import secrets
import shutil
import time
from contextlib import ExitStack, suppress
from pathlib import Path

from msgspec import Struct

SUFFIX = ".seg"
LEAST_DEFAULT_BYTES = 2 * 1024**3

_ABANDONED_SECONDS = 60


class Backlog(Struct, frozen=True):
    segments: int  # A pack counts as one.
    disk_bytes: int
    age_seconds: float


def new_path(folder: Path) -> Path:
    """Names sort by age."""
    return folder / f"{time.time_ns():020d}-{secrets.token_hex(4)}{SUFFIX}"


def opened_at(name: str) -> str:
    """The part of a name that tells when its first click came. It sorts as text."""
    return name.partition("-")[0]


def segment_names(folder: Path) -> list[str]:
    with os.scandir(folder) as entries:
        return sorted(entry.name for entry in entries if entry.name.endswith(SUFFIX))


def backlog(folder: Path) -> Backlog:
    segments = size = 0
    oldest = now = time.time()
    with os.scandir(folder) as entries:
        for entry in entries:
            if not entry.name.endswith(SUFFIX):
                continue
            with suppress(FileNotFoundError):  # Shipped meanwhile.
                status = entry.stat()
                segments += 1
                size += max(status.st_size, status.st_blocks * 512)
                oldest = min(oldest, status.st_mtime)
    return Backlog(segments, size, now - oldest)


def default_limit(folder: Path, used: int) -> int:
    """Half of the room that the spool has, so that the history has the rest to drain it into."""
    return max(LEAST_DEFAULT_BYTES, (shutil.disk_usage(folder).free + used) // 2)


def claim(path: Path, locks: ExitStack) -> bytes | None:
    """A sealed file's bytes, with its lock added to `locks`. None if someone else has it."""
    with suppress(FileNotFoundError, BlockingIOError), ExitStack() as lock:
        status = path.stat()
        # A worker makes the file first, and locks it next.
        if status.st_size or status.st_mtime < time.time() - _ABANDONED_SECONDS:
            file = lock.enter_context(path.open("rb"))
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            if os.fstat(file.fileno()).st_nlink:
                data = file.read()
                locks.push(lock.pop_all())
                return data
    return None

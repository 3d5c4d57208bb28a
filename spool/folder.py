"""What lies in a spool folder."""

import os
import secrets
import time
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

SUFFIX = ".seg"


class Backlog(Struct, frozen=True):
    segments: int
    disk_bytes: int
    age_seconds: float


def new_path(folder: Path) -> Path:
    """Names sort by age."""
    return folder / f"{time.time_ns():020d}-{secrets.token_hex(4)}{SUFFIX}"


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

"""Appending hits to this worker's open segment. It never waits and never raises."""

import asyncio
import errno
import fcntl
import logging
import os
import secrets
import time
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from resilience.files import sync_folder
from schemas.click import Hit
from schemas.segment import VERSION, Header, encode_lines, line
from spool.folder import LEAST_DEFAULT_BYTES, backlog, default_limit, new_path
from spool.losses import LossRecorder

log = logging.getLogger(__name__)

SEAL_SECONDS = 0.25
SEAL_HITS = 1000
SEAL_BYTES = 256 * 1024
_MAX_UNSYNCED = 128


class SpoolWriter:
    def __init__(self, folder: Path, max_bytes: int | None, losses: LossRecorder) -> None:
        """Without `max_bytes`, the limit follows the room on the disk."""
        self.drops: Counter[str] = Counter()
        self.limit = max_bytes or LEAST_DEFAULT_BYTES
        self._logged: Counter[str] = Counter()
        self._folder, self._max_bytes, self._losses = folder, max_bytes, losses
        self._used = 0
        self._file: int | None = None
        self._hits = self._bytes = 0
        self._timer: asyncio.TimerHandle | None = None
        self._syncing: set[asyncio.Future[None]] = set()
        self._failure: str | None = None

    def append(self, hits: Sequence[Hit]) -> None:
        """Once this returns, each hit survives the process, or is on record as lost."""
        file = self._file
        if file is None and (file := self._open()) is None:
            return self._drop(hits)
        records, written = encode_lines(hits), 0
        try:
            while written < len(records):
                written += os.write(file, records[written:] if written else records)
        except OSError as error:
            self._fail(error)
            self._drop(hits[records.count(b"\n", 0, written) :])
        self._hits += len(hits)
        self._bytes += written
        # Nothing may follow a torn record.
        if written < len(records) or self._hits >= SEAL_HITS or self._bytes >= SEAL_BYTES:
            self._seal()
        return None

    def _drop(self, hits: Sequence[Hit]) -> None:
        self.drops[self._failure or "spool_full"] += len(hits)
        self._losses.add(hits)

    def _fail(self, error: OSError) -> None:
        full = error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
        self._failure = "disk_full" if full else "disk_error"

    def _open(self) -> int | None:
        if self._failure or self._used >= self.limit:
            return None
        path, file = new_path(self._folder), None
        try:
            file = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
            # Shippers leave an empty file alone, so the lock is ours before they look.
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            header = line(Header("hits", VERSION, secrets.randbits(64)))
            if os.write(file, header) < len(header):
                raise OSError(errno.ENOSPC, "short write")
        except OSError as error:
            self._fail(error)
            if file is not None:
                with suppress(OSError):
                    path.unlink()
                os.close(file)
            return None
        self._file, self._hits, self._bytes = file, 0, len(header)
        self._timer = asyncio.get_running_loop().call_later(SEAL_SECONDS, self._seal)
        return file

    def _seal(self) -> None:
        file, self._file = self._file, None
        if file is None:
            return
        if self._timer:
            self._timer.cancel()
        self._used += self._bytes
        if len(self._syncing) >= _MAX_UNSYNCED:
            os.close(file)  # A stalled disk must not use up the descriptors that sockets need.
            return
        syncing = asyncio.get_running_loop().run_in_executor(None, self._sync_and_release, file)
        self._syncing.add(syncing)
        syncing.add_done_callback(self._syncing.discard)

    def _sync_and_release(self, file: int) -> None:
        try:
            os.fsync(file)
            sync_folder(self._folder)
        except OSError as error:
            log.warning("A segment could not be synced: %s", error)
        finally:
            os.close(file)

    async def watch(self) -> None:
        """Keeps the size of the shared folder current, retries a failed disk, and logs drops."""
        log_at = 0.0
        while True:
            started = time.monotonic()
            try:
                self._used, self.limit = await asyncio.to_thread(self._measure)
                self._failure = None
            except OSError as error:
                self._fail(error)
            self._losses.refresh()
            if started >= log_at and self._log_drops():
                log_at = started + 10
            # Measuring a large backlog is slow, and must not take the worker's time. The pause
            # is capped, as a disk that failed is tried again only here.
            await asyncio.sleep(min(max(1.0, 50 * (time.monotonic() - started)), 10))

    def _measure(self) -> tuple[int, int]:
        used = backlog(self._folder).disk_bytes
        return used, self._max_bytes or default_limit(self._folder, used)

    def _log_drops(self) -> bool:
        if new := self.drops - self._logged:
            log.error("Clicks were dropped, as the spool cannot take them: %s", dict(new))
            self._logged = self.drops.copy()
        return bool(new)

    async def close(self) -> None:
        self._log_drops()
        self._seal()
        await asyncio.gather(*self._syncing)

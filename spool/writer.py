"""Appending hits to this worker's open segment. It never waits and never raises."""

import asyncio
import errno
import fcntl
import logging
import os
import secrets
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

from resilience.files import sync_folder
from schemas.click import Hit
from schemas.segment import VERSION, Header, line
from spool.folder import backlog, new_path

log = logging.getLogger(__name__)

SEAL_SECONDS = 0.25
SEAL_HITS = 1000
SEAL_BYTES = 256 * 1024
_MAX_UNSYNCED = 256


class SpoolWriter:
    def __init__(self, folder: Path, max_bytes: int) -> None:
        self.drops: Counter[str] = Counter()
        self._logged: Counter[str] = Counter()
        self._folder = folder
        self._max_bytes = max_bytes
        self._used = 0
        self._file: int | None = None
        self._hits = self._bytes = 0
        self._timer: asyncio.TimerHandle | None = None
        self._syncing: set[asyncio.Future[None]] = set()
        self._failure: str | None = None

    def append(self, hit: Hit) -> None:
        """Once this returns, the hit survives the process, or is counted in `drops`."""
        file = self._file
        if file is None and (file := self._open()) is None:
            self.drops[self._failure or "spool_full"] += 1
            return
        record = line(hit)
        try:
            if os.write(file, record) < len(record):
                raise OSError(errno.ENOSPC, "short write")
        except OSError as error:
            self.drops[self._fail(error)] += 1
            self._seal()  # Nothing may follow a torn record.
            return
        self._hits += 1
        self._bytes += len(record)
        if self._hits >= SEAL_HITS or self._bytes >= SEAL_BYTES:
            self._seal()

    def _fail(self, error: OSError) -> str:
        full = error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
        self._failure = "disk_full" if full else "disk_error"
        return self._failure

    def _open(self) -> int | None:
        if self._failure or self._used >= self._max_bytes:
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
                self._used = (await asyncio.to_thread(backlog, self._folder)).disk_bytes
                self._failure = None
            except OSError as error:
                self._fail(error)
            if started >= log_at and self._log_drops():
                log_at = started + 10
            # Measuring a large backlog is slow, and must not take the worker's time.
            await asyncio.sleep(max(1.0, 50 * (time.monotonic() - started)))

    def _log_drops(self) -> bool:
        if new := self.drops - self._logged:
            log.error("Clicks were dropped, as the spool cannot take them: %s", dict(new))
            self._logged = self.drops.copy()
        return bool(new)

    async def close(self) -> None:
        self._log_drops()
        self._seal()
        await asyncio.gather(*self._syncing)

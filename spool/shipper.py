"""Handing sealed segments on. A segment is deleted only once it is delivered."""

import asyncio
import fcntl
import logging
import os
import time
from collections.abc import Awaitable, Callable, Sequence
from contextlib import ExitStack
from pathlib import Path

from resilience.outages import Outage
from resilience.retry import every
from schemas.problems import NewerFormat, Unreadable
from schemas.segment import open_segment
from spool.folder import segment_names

log = logging.getLogger(__name__)

Deliver = Callable[[Sequence[bytes]], Awaitable[None]]

POLL_SECONDS = 0.2
_BATCH_SEGMENTS = 200
_BATCH_BYTES = 4 * 1024 * 1024
_ABANDONED_SECONDS = 60


class Shipper:
    """Any number may work on one folder: whoever gets a segment's lock ships it."""

    def __init__(self, folder: Path, deliver: Deliver) -> None:
        self.refused: dict[str, NewerFormat] = {}
        self._folder = folder
        self._deliver = deliver

    async def run(self) -> None:
        outage = Outage("Clicks wait in the spool.", "The spool has drained")
        await every(POLL_SECONDS, "shipping", self.drain, outage)

    async def drain(self) -> int:
        """Ships what is sealed now, and returns how many segments that was."""
        names = await asyncio.to_thread(segment_names, self._folder)
        waiting = [name for name in reversed(names) if name not in self.refused]
        shipped = 0
        errors: list[OSError] = []
        while waiting:
            with ExitStack() as locks:
                claimed = await asyncio.to_thread(self._claim, waiting, locks, errors)
                if whole := [data for data in claimed.values() if b"\n" in data]:
                    await self._deliver(whole)
                for path in claimed:
                    path.unlink(missing_ok=True)
                shipped += len(whole)
        if errors:  # Only now, so that one bad file does not hold up the rest.
            raise errors[0]
        return shipped

    def _claim(
        self, waiting: list[str], locks: ExitStack, errors: list[OSError]
    ) -> dict[Path, bytes]:
        claimed: dict[Path, bytes] = {}
        size = 0
        while waiting and len(claimed) < _BATCH_SEGMENTS and size < _BATCH_BYTES:
            path = self._folder / waiting.pop()
            try:
                status = path.stat()
                if not status.st_size and status.st_mtime > time.time() - _ABANDONED_SECONDS:
                    continue
                with ExitStack() as lock:
                    file = lock.enter_context(path.open("rb"))
                    fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    linked = os.fstat(file.fileno()).st_nlink
                    if linked and self._is_known(path, data := file.read()):
                        locks.push(lock.pop_all())
                        claimed[path] = data
                        size += len(data)
            except (FileNotFoundError, BlockingIOError):
                pass  # Another shipper has it, or its owner is still writing.
            except OSError as error:
                errors.append(error)
        return claimed

    def _is_known(self, path: Path, data: bytes) -> bool:
        try:
            open_segment(data, "hits")
        except NewerFormat as refusal:
            log.error("%s: %s", path, refusal)
            self.refused[path.name] = refusal
            return False
        except Unreadable:
            pass  # Enrichment keeps it as a dead letter.
        return True

"""Handing sealed segments on. A segment is deleted only once it is delivered."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Sequence
from contextlib import ExitStack
from pathlib import Path

from resilience.outages import Outage
from resilience.retry import every
from schemas.problems import NewerFormat
from spool.folder import claim, segment_names
from spool.packs import segments_in

log = logging.getLogger(__name__)

Deliver = Callable[[Sequence[bytes]], Awaitable[None]]

POLL_SECONDS = 0.2
_BATCH_FILES = 200
_BATCH_BYTES = 4 * 1024 * 1024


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
                if whole := [segment for segments in claimed.values() for segment in segments]:
                    await self._deliver(whole)
                for path in claimed:
                    path.unlink(missing_ok=True)
                shipped += len(whole)
        if errors:  # Only now, so that one bad file does not hold up the rest.
            raise errors[0]
        return shipped

    def _claim(
        self, waiting: list[str], locks: ExitStack, errors: list[OSError]
    ) -> dict[Path, list[bytes]]:
        claimed: dict[Path, list[bytes]] = {}
        size = 0
        while waiting and len(claimed) < _BATCH_FILES and size < _BATCH_BYTES:
            path = self._folder / waiting.pop()
            try:
                if (data := claim(path, locks)) is not None:
                    claimed[path] = segments_in(data)
                    size += sum(map(len, claimed[path]))
            except NewerFormat as refusal:
                log.error("%s: %s", path, refusal)
                self.refused[path.name] = refusal
            except OSError as error:
                errors.append(error)
        return claimed

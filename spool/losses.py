"""A record of the hits that the spool could not take, which outlasts a full disk and a kill.

Each worker has a file of fixed slots, written out while there was room. A slot is one link's run
of losses. Whoever ships the spool copies the slots to the link database and marks them as saved,
which frees them.
"""

import asyncio
import fcntl
import os
import secrets
import time
from collections.abc import Awaitable, Callable, Iterable, Iterator
from contextlib import suppress
from itertools import count
from pathlib import Path
from struct import Struct as Layout

from msgspec.structs import astuple

from schemas.click import Hit
from schemas.losses import ANY_LINK, Run

SLOTS = 1024

_QUIET_MILLIS = 60_000  # A run ends when its link has lost nothing for this long.
_RUN, _SAVED, _SLOT = Layout("<5q"), Layout("<q"), Layout("<6q")


def _saved_mark(run: Run) -> int:
    """A mark that comes late, for an earlier count or an earlier run, does not match."""
    return run.id ^ run.hits


def _unsaved(descriptor: int) -> dict[int, Run]:
    data = os.pread(descriptor, SLOTS * _SLOT.size, 0)
    slots = (
        _SLOT.iter_unpack(data[: len(data) - len(data) % _SLOT.size]) if data.strip(b"\0") else ()
    )
    runs = ((slot, Run(*values), saved) for slot, (*values, saved) in enumerate(slots))
    return {slot: run for slot, run, saved in runs if run.hits and saved != _saved_mark(run)}


def unsaved_runs(folder: Path) -> Iterator[tuple[Path, int, Run]]:
    for path in folder.iterdir():
        with path.open("rb") as file:
            yield from ((path, slot, run) for slot, run in _unsaved(file.fileno()).items())


def mark_saved(runs: Iterable[tuple[Path, int, Run]]) -> None:
    for path, slot, run in runs:
        with path.open("r+b") as file:
            os.pwrite(file.fileno(), _SAVED.pack(_saved_mark(run)), slot * _SLOT.size + _RUN.size)


async def hand_on(folder: Path, save: Callable[[list[Run]], Awaitable[None]]) -> None:
    """Has this machine's runs saved, if it has any, and then frees their slots."""
    unsaved = await asyncio.to_thread(lambda: list(unsaved_runs(folder)))
    for start in range(0, len(unsaved), SLOTS):
        await save([run for *_, run in unsaved[start : start + SLOTS]])
        await asyncio.to_thread(mark_saved, unsaved[start : start + SLOTS])


class LossRecorder:
    """It never raises. What cannot be written now stays in memory, and `refresh` tries again."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._file: int | None = None
        self._runs: dict[int, Run] = {}  # By link.
        self._slots: dict[int, int] = {}  # Likewise.
        self._free: list[int] = []
        self._unwritten: set[int] = set()
        self.refresh()

    def add(self, hits: Iterable[Hit]) -> None:
        for hit in hits:
            link_id = hit.link_id
            if link_id not in self._runs and len(self._free) <= 1:
                link_id = ANY_LINK
            if not (run := self._runs.get(link_id)):
                run = self._runs[link_id] = Run(secrets.randbits(62), link_id, hit.time, 0, 0)
            run.last, run.hits = max(run.last, hit.time), run.hits + 1
            self._unwritten.add(link_id)
            if link_id not in self._slots and self._free:
                self._slots[link_id] = self._free.pop()
        with suppress(OSError):
            self._write()

    def _write(self) -> None:
        for link_id in self._unwritten & self._slots.keys():
            assert self._file is not None  # There are no slots without it.
            run = _RUN.pack(*astuple(self._runs[link_id]))
            os.pwrite(self._file, run, self._slots[link_id] * _SLOT.size)
            self._unwritten.remove(link_id)

    def refresh(self) -> None:
        """Ends the runs that have gone quiet, and finds the slots that can be used again."""
        with suppress(OSError):
            if self._file is None:
                self._file = self._open()
            quiet = time.time_ns() // 10**6 - _QUIET_MILLIS
            for link_id in self._slots.keys() - self._unwritten:
                if self._runs[link_id].last < quiet:
                    del self._runs[link_id], self._slots[link_id]
            if len(self._free) + len(self._slots) < SLOTS:
                taken = {*_unsaved(self._file), *self._slots.values()}
                self._free = [slot for slot in reversed(range(SLOTS)) if slot not in taken]
            if ANY_LINK in self._unwritten - self._slots.keys() and self._free:
                self._slots[ANY_LINK] = self._free.pop()
            self._write()

    def _open(self) -> int:
        """The first file that no other worker holds."""
        for number in count(1):
            file = os.open(self._folder / str(number), os.O_RDWR | os.O_CREAT, 0o600)
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                while missing := max(0, SLOTS * _SLOT.size - (size := os.fstat(file).st_size)):
                    os.pwrite(file, bytes(missing), size)
            except BlockingIOError:
                os.close(file)
            except OSError:
                os.close(file)
                raise
            else:
                break
        return file

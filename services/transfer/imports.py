"""What the imports of links and of clicks share: two passes over a file, and a list of faults."""

import asyncio
import os
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Iterable, Iterator
from contextlib import asynccontextmanager
from functools import partial
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Literal, TypeVar

from msgspec import Struct

from database.connection import Database
from links import catalog
from links.code_holders import by_domain
from schemas.link import Link, ShortName
from schemas.problems import Problem
from services.transfer.cells import quoted
from services.transfer.containers import unpack
from services.transfer.records import Columns, Lines

T = TypeVar("T")

MAX_LISTED = 1000
_BATCH_CHARACTERS = 4 * 1024 * 1024
_CODES_PER_QUERY = 2000

Stage = Literal["fetching", "checking", "importing"]


class Rejection(Struct, frozen=True, order=True):
    line: int
    reason: str
    code: str = ""  # As the row has it.


class Step(Struct, frozen=True):
    """How far a pass over the file has come."""

    stage: Stage
    done: int
    total: int  # 0 if it is not known.


Progress = Callable[[Step], Awaitable[None]]
Explain = Callable[[Problem], str]  # A page has other words than the API.


class Rejections:
    """Counts them all, and lists the first."""

    def __init__(self) -> None:
        self.count = 0
        self._kept: list[Rejection] = []

    def add(self, line: int, reason: str, code: str = "") -> None:
        self.count += 1
        self._kept.append(Rejection(line, reason, code))
        if len(self._kept) > 2 * MAX_LISTED:
            self._kept = self.listed()

    def listed(self) -> list[Rejection]:
        return sorted(self._kept)[:MAX_LISTED]


class Passes:
    """Reads a file in batches, off the event loop."""

    def __init__(self, lines: Lines, size: int, progress: Progress | None) -> None:
        self.lines, self._size, self._progress = lines, size, progress

    async def batches(self, stage: Stage, items: Iterable[T], most: int) -> AsyncIterator[list[T]]:
        source = iter(items)
        self.lines.done = 0
        while batch := await asyncio.to_thread(self._take, source, most):
            yield batch
            if self._progress:
                await self._progress(Step(stage, self.lines.done, self._size))

    def _take(self, source: Iterator[T], most: int) -> list[T]:
        batch = []
        end = self.lines.done + _BATCH_CHARACTERS
        for item in source:
            batch.append(item)
            if len(batch) == most or self.lines.done > end:
                break
        return batch


@asynccontextmanager
async def passes_over(
    path: Path, columns: Columns, progress: Progress | None, *, strict: bool
) -> AsyncIterator[Passes]:
    """`strict` refuses a file that is not UTF-8 throughout."""
    with NamedTemporaryFile(prefix="upload-", dir=path.parent) as unpacked:
        if await asyncio.to_thread(unpack, path, columns, unpacked.file):
            path = Path(unpacked.name)
        opening = partial(path.open, encoding="utf-8", errors="surrogateescape", newline="")
        with await asyncio.to_thread(opening) as file:
            yield Passes(Lines(file, strict=strict), os.fstat(file.fileno()).st_size, progress)


async def links_at(database: Database, names: Iterable[ShortName]) -> dict[ShortName, Link]:
    found: dict[ShortName, Link] = {}
    for asked in by_domain(set(names)):
        domain, codes = asked["domain"], asked["codes"]
        for start in range(0, len(codes), _CODES_PER_QUERY):
            part = codes[start : start + _CODES_PER_QUERY]
            links = await catalog.find_many(database, domain, part)
            found |= {(domain, code): link for code, link in links.items()}
    return found


def file_notes(rows: int, unread: Collection[str]) -> list[str]:
    if not rows:
        return ["The file holds no rows."]
    return [f"These columns were not read: {', '.join(map(quoted, unread))}."] if unread else []

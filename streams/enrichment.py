"""From segments of hits to segments of clicks. A hit that fails is set aside alone."""

import asyncio
import time
from collections import deque
from collections.abc import Awaitable, Callable, Collection, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import NamedTuple, TypeVar

from schemas.click import Columns, Hit
from schemas.problems import Unreadable
from schemas.segment import VERSION, DeadLetter, Enriched, Header, decode_hit, line, open_segment
from streams.labels import DAY, label
from visitors.places import Locator

T = TypeVar("T")

SaltsForDays = Callable[[Collection[int]], Awaitable[Mapping[int, bytes]]]


class _Segment(NamedTuple):
    id: int
    positions: list[int]
    hits: list[Hit]
    dead: list[DeadLetter]


def _dead_hit(segment: int, position: int, record: bytes, reason: str) -> DeadLetter:
    """A segment of one, so that the click keeps its id when it is replayed."""
    payload = line(Header("hits", VERSION, segment, position)) + record
    return DeadLetter("hits", reason, time.time(), payload)


def _read(data: bytes) -> _Segment:
    try:
        header, body = open_segment(data, "hits")
    except Unreadable as error:
        return _Segment(0, [], [], [DeadLetter("hits", error.detail, time.time(), data)])
    hits, dead = {}, []
    for position, record in enumerate(body.split(b"\n")[:-1], header.first):
        try:
            hits[position] = decode_hit(record)
        except (ValueError, RecursionError) as error:
            dead.append(_dead_hit(header.id, position, record + b"\n", f"not a hit: {error}"))
    return _Segment(header.id, list(hits), list(hits.values()), dead)


class Enricher:
    def __init__(self, locator: Locator, salts_for: SaltsForDays) -> None:
        self._locator, self.salts_for = locator, salts_for
        # One thread: the caches are not shared, and the event loop stays free.
        self._thread = ThreadPoolExecutor(1, "enrich")

    async def segments(
        self, records: Sequence[bytes], finish: Callable[[Enriched], T]
    ) -> tuple[list[T], list[DeadLetter]]:
        """`finish` gets each segment at once, while its values are in the processor's cache."""
        waiting = deque(records)
        done: list[T] = []
        dead: list[DeadLetter] = []

        def work(salts: Mapping[int, bytes]) -> set[int]:
            """Stops at a segment that needs another salt, and returns that segment's days."""
            while waiting:
                segment = _read(waiting[0])
                if (days := {hit.time // DAY for hit in segment.hits}) - salts.keys():
                    return days
                if (enriched := self._enrich(segment, salts)).positions:
                    done.append(finish(enriched))
                dead.extend(segment.dead)
                waiting.popleft()
            return set()

        days: set[int] = set()
        while waiting:
            days = await self._run(partial(work, await self.salts_for(days)))
        return done, dead

    async def hits(
        self, hits: Sequence[Hit], salts: Mapping[int, bytes]
    ) -> tuple[Columns, dict[int, str]]:
        """The columns of those that could be enriched, and by its place why each other failed."""
        return await self._run(lambda: self._label(hits, salts))

    async def _run(self, work: Callable[[], T]) -> T:
        return await asyncio.wrap_future(self._thread.submit(work))

    def _enrich(self, segment: _Segment, salts: Mapping[int, bytes]) -> Enriched:
        columns, failed = self._label(segment.hits, salts)
        for place, reason in failed.items():
            record = line(segment.hits[place])
            segment.dead.append(_dead_hit(segment.id, segment.positions[place], record, reason))
        for place in reversed(failed):
            del segment.positions[place]
        return Enriched(segment.id, segment.positions, columns)

    def _label(
        self, hits: Sequence[Hit], salts: Mapping[int, bytes]
    ) -> tuple[Columns, dict[int, str]]:
        self._locator.refresh()
        try:
            return label(hits, salts, self._locator), {}
        except Exception:
            return self._label_singly(hits, salts)

    def _label_singly(
        self, hits: Sequence[Hit], salts: Mapping[int, bytes]
    ) -> tuple[Columns, dict[int, str]]:
        columns = {name: list(values) for name, values in label([], salts, self._locator).items()}
        failed = {}
        for place, hit in enumerate(hits):
            try:
                one = label([hit], salts, self._locator)
            except Exception as error:
                # The type alone, as the message may quote the address.
                failed[place] = f"enrichment failed: {type(error).__name__}"
            else:
                for name, values in columns.items():
                    values += one[name]
        return {**columns}, failed

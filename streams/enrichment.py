"""From segments of hits to segments of clicks. A hit that fails is set aside alone."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Collection, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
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
    positions: Sequence[int]
    hits: Sequence[Hit]


def _dead_hit(segment: int, position: int, record: bytes, reason: str) -> DeadLetter:
    """A segment of one, so that the click keeps its id when it is replayed."""
    payload = line(Header("hits", VERSION, segment, position)) + record
    return DeadLetter("hits", reason, time.time(), payload)


def _read(data: bytes, dead: list[DeadLetter]) -> _Segment:
    try:
        header, body = open_segment(data, "hits")
    except Unreadable as error:
        dead.append(DeadLetter("hits", error.detail, time.time(), data))
        return _Segment(0, [], [])
    hits = {}
    for position, record in enumerate(body.split(b"\n")[:-1], header.first):
        try:
            hits[position] = decode_hit(record)
        except (ValueError, RecursionError) as error:
            dead.append(_dead_hit(header.id, position, record + b"\n", f"not a hit: {error}"))
    return _Segment(header.id, list(hits), list(hits.values()))


class Enricher:
    def __init__(self, locator: Locator, salts_for: SaltsForDays) -> None:
        self._locator, self.salts_for = locator, salts_for
        # One thread: the caches are not shared, and the event loop stays free.
        self._thread = ThreadPoolExecutor(1, "enrich")

    async def segments(self, records: Sequence[bytes]) -> tuple[list[Enriched], list[DeadLetter]]:
        dead: list[DeadLetter] = []
        read = await self._run(lambda: [_read(data, dead) for data in records])
        salts = await self.salts_for({hit.time // DAY for each in read for hit in each.hits})
        enriched = await self._run(lambda: [self._enrich(each, salts, dead) for each in read])
        return [each for each in enriched if each.positions], dead

    async def hits(
        self, hits: Sequence[Hit], salts: Mapping[int, bytes]
    ) -> tuple[Columns, dict[int, str]]:
        """The columns of those that could be enriched, and by its place why each other failed."""
        return await self._run(lambda: self._label(hits, salts))

    async def _run(self, work: Callable[[], T]) -> T:
        return await asyncio.wrap_future(self._thread.submit(work))

    def _enrich(
        self, segment: _Segment, salts: Mapping[int, bytes], dead: list[DeadLetter]
    ) -> Enriched:
        columns, failed = self._label(segment.hits, salts)
        positions = list(segment.positions)
        dead += (
            _dead_hit(segment.id, positions[place], line(segment.hits[place]), reason)
            for place, reason in failed.items()
        )
        for place in reversed(failed):
            del positions[place]
        return Enriched(segment.id, positions, columns)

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

"""What is done with a batch of records. Each stage can be repeated without harm."""

import time
from collections.abc import Sequence

from prometheus_client import Counter

from clickhouse.connection import ClickHouse
from clickhouse.writer import write_columns
from schemas.problems import Unreadable
from schemas.segment import DeadLetter, Enriched
from streams.counters import Counters
from streams.dead_letters import DeadLetters
from streams.enrichment import Enricher
from streams.kafka import CLICKS, Kafka

_DONE = Counter("hopcount_stream_clicks", "Clicks through each stage, replays too", ["stage"])


def _decode(records: Sequence[bytes]) -> tuple[list[Enriched], list[DeadLetter]]:
    segments, dead = [], []
    for data in records:
        try:
            segments.append(Enriched.decode(data))
        except Unreadable as error:
            dead.append(DeadLetter("clicks", error.detail, time.time(), data))
    return segments, dead


def _size(segments: Sequence[Enriched]) -> int:
    return sum(len(segment.positions) for segment in segments)


async def _store(history: ClickHouse, segments: Sequence[Enriched]) -> None:
    await write_columns(history, [segment.with_ids() for segment in segments])
    _DONE.labels("store").inc(_size(segments))


async def enrich(
    enricher: Enricher, kafka: Kafka, letters: DeadLetters, records: Sequence[bytes]
) -> None:
    encoded, dead, clicks = [], [], 0
    for data in records:  # One at a time, so that its objects stay in the processor's cache.
        segments, failed = await enricher.segments([data])
        encoded += [segment.encode() for segment in segments]
        dead += failed
        clicks += _size(segments)
    await kafka.send(CLICKS, encoded)
    await letters.keep(dead)
    _DONE.labels("enrich").inc(clicks)


async def count(counters: Counters, records: Sequence[bytes]) -> None:
    for data in records:
        segments, _ = _decode([data])  # The store stage keeps the dead letters of this topic.
        await counters.add(segments, time.time())
        _DONE.labels("count").inc(_size(segments))


async def store(history: ClickHouse, letters: DeadLetters, records: Sequence[bytes]) -> None:
    segments, dead = _decode(records)
    await _store(history, segments)
    await letters.keep(dead)


async def enrich_and_store(
    enricher: Enricher, history: ClickHouse, letters: DeadLetters, records: Sequence[bytes]
) -> None:
    """The whole stream, where there is no Kafka."""
    segments, dead = await enricher.segments(records)
    await _store(history, segments)
    await letters.keep(dead)

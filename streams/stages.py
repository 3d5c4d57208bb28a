"""What is done with a batch of records. Each stage can be repeated without harm."""

import time
from collections.abc import Iterator, Sequence
from contextlib import suppress

from prometheus_client import Counter

from clickhouse.connection import ClickHouse
from clickhouse.writer import write_columns
from schemas.click import Columns
from schemas.problems import Unreadable
from schemas.segment import DeadLetter, Enriched
from streams.counters import COUNTED_COLUMNS, Counters
from streams.dead_letters import DeadLetters
from streams.enrichment import Enricher
from streams.kafka import CLICKS, Kafka

_DONE = Counter("hopcount_stream_clicks", "Clicks through each stage, replays too", ["stage"])


async def enrich(
    enricher: Enricher, kafka: Kafka, letters: DeadLetters, records: Sequence[bytes]
) -> None:
    done, dead = await enricher.segments(records, lambda each: (each.encode(), len(each.positions)))
    await kafka.send(CLICKS, [record for record, _ in done])
    await letters.keep(dead)
    _DONE.labels("enrich").inc(sum(size for _, size in done))


async def count(counters: Counters, records: Sequence[bytes]) -> None:
    for data in records:
        with suppress(Unreadable):  # The store stage keeps the dead letters of this topic.
            segment = Enriched.decode(data, COUNTED_COLUMNS)
            await counters.add([segment], time.time())
            _DONE.labels("count").inc(len(segment.positions))


async def store(history: ClickHouse, letters: DeadLetters, records: Sequence[bytes]) -> None:
    dead = []

    def readable() -> Iterator[Columns]:
        for data in records:
            try:
                yield Enriched.decode(data).with_ids()
            except Unreadable as error:
                dead.append(DeadLetter("clicks", error.detail, time.time(), data))

    _DONE.labels("store").inc(await write_columns(history, readable()))
    await letters.keep(dead)


async def enrich_and_store(
    enricher: Enricher, history: ClickHouse, letters: DeadLetters, records: Sequence[bytes]
) -> None:
    """The whole stream, where there is no Kafka."""
    batches, dead = await enricher.segments(records, Enriched.with_ids)
    _DONE.labels("store").inc(await write_columns(history, batches))
    await letters.keep(dead)

"""The one adapter to Kafka, apart from Faust's consumers. Every call has a deadline."""

import asyncio
import ssl
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from datetime import timedelta
from functools import partial
from typing import Any

from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, TopicPartition
from aiokafka.admin import AIOKafkaAdminClient
from aiokafka.conn import collect_hosts, create_conn
from aiokafka.errors import (
    GroupCoordinatorNotAvailableError,
    GroupLoadInProgressError,
    KafkaError,
    NotCoordinatorForGroupError,
    UnknownTopicOrPartitionError,
    for_code,
)
from msgspec import Struct

from schemas.problems import Problem, Unavailable
from streams import topics
from streams.kafka_url import KafkaUrl

HITS, CLICKS, DEAD = "clicks", "clicks.enriched", "clicks.dead"
# Each stage is a consumer group of its own, so that one store's outage does not stall another.
STAGES = {"enrich": HITS, "count": CLICKS, "store": CLICKS}

MAX_RECORD_BYTES = 8 * 1024 * 1024
_DEADLINE = 10.0
_GREETING_SECONDS = 0.5
_NO_COORDINATOR = (
    GroupCoordinatorNotAvailableError,
    GroupLoadInProgressError,
    NotCoordinatorForGroupError,
)


class TopicsMissing(Unavailable):
    code = "topics_missing"


class Position(Struct, frozen=True):
    """Where a group stands in a partition."""

    next: int
    end: int


def _ignore_error(done: asyncio.Future[Any]) -> None:
    if not done.cancelled():
        done.exception()


async def _committed(admin: Any, group: str, parts: Sequence[TopicPartition]) -> Any:
    """A broker that is new, or has just started, takes a moment to coordinate its groups."""
    while True:
        with suppress(*_NO_COORDINATOR):
            return await admin.list_consumer_group_offsets(group, partitions=parts)
        await asyncio.sleep(0.2)


class Kafka:
    def __init__(self, url: KafkaUrl) -> None:
        self.url = url
        self._options = {**url.client_options(), "request_timeout_ms": 5000}
        self._makers = {
            "admin": AIOKafkaAdminClient,
            "offsets": AIOKafkaConsumer,
            "producer": partial(
                AIOKafkaProducer,
                acks="all",
                compression_type="zstd",  # aiokafka runs lz4 at a level that costs far more.
                max_request_size=MAX_RECORD_BYTES,
            ),
        }
        self._clients: dict[str, Any] = {}
        self._alive: set[int] = set()
        self._starting = asyncio.Lock()
        self._stopping: set[asyncio.Future[Any]] = set()

    def topic(self, name: str) -> str:
        return self.url.prefix + name

    def group(self, stage: str) -> str:
        return f"{self.url.prefix}hopcount-{stage}"

    @asynccontextmanager
    async def _deadline(self, seconds: float = _DEADLINE) -> AsyncIterator[None]:
        try:
            async with asyncio.timeout(seconds):
                yield
        except (KafkaError, OSError) as error:
            servers = ",".join(self.url.servers)
            cause = "no answer in time" if isinstance(error, TimeoutError) else error
            if isinstance(error.__cause__, ssl.SSLError):  # The driver says only "closed".
                cause = error.__cause__
            raise Unavailable(f"Kafka at {servers} cannot be used: {cause}") from error

    async def _greet(self, server: str) -> str:
        [(host, port, _)] = collect_hosts(server)
        options = {k: v for k, v in self._options.items() if k != "bootstrap_servers"}
        (await create_conn(host, port, **options)).close()
        return server

    async def answering(self) -> list[str]:
        """The servers to start a client on. It would wait out a frozen one before the next.

        Nor does it tell a closed port from a bad certificate or password, as this does.
        """
        greetings = [asyncio.create_task(self._greet(server)) for server in self.url.servers]
        try:
            async with self._deadline():
                while True:
                    done, waiting = await asyncio.wait(greetings, timeout=_GREETING_SECONDS)
                    if found := [each.result() for each in done if not each.exception()]:
                        return found
                    if not waiting:
                        return [greetings[0].result()]  # Raises its error.
        finally:
            for greeting in greetings:
                greeting.cancel()
                greeting.add_done_callback(_ignore_error)

    async def _start(self, make: Callable[..., Any]) -> Any:
        client = make(**self._options | {"bootstrap_servers": await self.answering()})
        try:
            await client.start()
        except BaseException:
            self._stop(client)
            raise
        return client

    def _stop(self, client: Any) -> None:
        """Slow with the broker gone, but cutting it short would leave the client's tasks behind."""
        stop: Awaitable[None] = client.stop() if hasattr(client, "stop") else client.close()
        stopping = asyncio.gather(stop, return_exceptions=True)
        self._stopping.add(stopping)
        stopping.add_done_callback(self._stopping.discard)

    @asynccontextmanager
    async def _client(self, kind: str) -> AsyncIterator[Any]:
        """Kept until it fails, as it may then hold copies of a batch or an outdated broker list."""
        async with self._starting:
            if kind not in self._clients:
                self._clients[kind] = await self._start(self._makers[kind])
            client = self._clients[kind]
        try:
            yield client
        except BaseException:
            if self._clients.get(kind) is client:
                self._stop(self._clients.pop(kind))
            raise

    async def send(self, topic: str, records: Sequence[bytes]) -> None:
        """Returns once every in-sync replica has them. After a failure they may still arrive."""
        if not records:
            return
        async with self._deadline(), self._client("producer") as producer:
            sent = []
            for data in records:
                sent.append(await producer.send(self.topic(topic), data))
                # Or each one that fails after we have given up would be logged.
                sent[-1].add_done_callback(_ignore_error)
            for outcome in sent:
                await outcome

    def _stop_clients(self) -> None:
        while self._clients:
            self._stop(self._clients.popitem()[1])

    async def close(self) -> None:
        self._stop_clients()
        if self._stopping:
            await asyncio.wait(self._stopping, timeout=1)

    async def brokers(self) -> set[int]:
        """The ids of those that the cluster holds to be alive."""
        async with self._deadline(), self._client("admin") as admin:
            alive = {broker["node_id"] for broker in (await admin.describe_cluster())["brokers"]}
        if self._alive - alive:  # Or each client would wait in turn for the one that has left.
            self._stop_clients()
        self._alive = alive
        return alive

    async def create_topics(self, partitions: int, keep: timedelta) -> None:
        """Those that exist get only the settings that the URL names."""
        replicas = self.url.replicas or min(3, len(await self.brokers()))
        defaults = {
            "retention.ms": str(keep // timedelta(milliseconds=1)),
            # Kafka deletes whole files, so an address outlives its time by at most this.
            "segment.ms": str(3_600_000),
            "max.message.bytes": str(MAX_RECORD_BYTES),
            "min.insync.replicas": str(min(2, max(1, replicas - 1))),
        }
        counts = {self.topic(HITS): partitions, self.topic(CLICKS): partitions, self.topic(DEAD): 1}
        wanted = self.url.topic_settings
        async with self._deadline(20), self._client("admin") as admin:
            # Asking for one that exists would need the right to create it.
            existing = counts.keys() & await admin.list_topics()
            missing = {name: count for name, count in counts.items() if name not in existing}
            await topics.create(admin, missing, replicas, topics.merged(defaults, wanted))
            await topics.configure(admin, sorted(existing), wanted)

    async def check(self) -> None:
        async with self._deadline(), self._client("admin") as admin:
            existing = await admin.list_topics()
        if not {self.topic(name) for name in (HITS, CLICKS, DEAD)} <= set(existing):
            raise Problem("Kafka's topics are not set up yet. Run `hopcount migrate`.")

    async def positions(self, stage: str, topic: str) -> dict[int, Position]:
        name, group = self.topic(topic), self.group(stage)
        async with (
            self._deadline(),
            self._client("admin") as admin,
            self._client("offsets") as consumer,
        ):
            [described] = await admin.describe_topics([name])
            if described["error_code"] == UnknownTopicOrPartitionError.errno:
                raise TopicsMissing(f"Kafka has no topic {name}.")
            if described["error_code"]:
                raise for_code(described["error_code"])(name)
            parts = [TopicPartition(name, part["partition"]) for part in described["partitions"]]
            committed = await _committed(admin, group, parts)
            starts = await consumer.beginning_offsets(parts)
            ends = await consumer.end_offsets(parts)
        done = {part: mark.offset for part, mark in committed.items()}
        return {p.partition: Position(max(starts[p], done.get(p, 0)), ends[p]) for p in parts}

    async def unread(self, reader: str, topic: str, *, commit: bool) -> AsyncIterator[list[bytes]]:
        """What a topic of one partition holds now. A batch is committed when the next is asked."""
        position = (await self.positions(reader, topic))[0]
        part, offset = TopicPartition(self.topic(topic), 0), position.next
        make = partial(
            AIOKafkaConsumer,
            group_id=self.group(reader),
            enable_auto_commit=False,
            auto_offset_reset="earliest",
        )
        async with self._deadline():
            consumer = await self._start(make)
        try:
            consumer.assign([part])
            consumer.seek(part, offset)
            while offset < position.end:
                async with self._deadline():
                    records = [await consumer.getone()]
                    records += (await consumer.getmany(max_records=50)).get(part, [])
                yield [record.value for record in records if record.offset < position.end]
                offset = min(records[-1].offset + 1, position.end)
                if commit:
                    async with self._deadline():
                        await consumer.commit({part: offset})
        finally:
            self._stop(consumer)

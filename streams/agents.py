"""The Faust agent that feeds a stage. Nothing else imports Faust.

Faust's own acks are off: during a rebalance it acks records that it skipped. The agent commits
a batch's offsets itself, after the write, and refuses to step over a record it has not seen.
"""

import asyncio
import logging
import threading
from collections import Counter
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import faust
from aiokafka.errors import CommitFailedError, IllegalStateError, KafkaError
from aiokafka.protocol.metadata import MetadataRequest

from resilience.outages import Outage
from resilience.retry import Job, until_done
from schemas.problems import Problem, Unavailable
from streams.kafka import MAX_RECORD_BYTES, STAGES, Kafka, Position, TopicsMissing

Handle = Callable[[Sequence[bytes]], Awaitable[None]]

_BATCH = 64
_WAIT_SECONDS = 0.25  # For a batch to fill. Two stages and the spool must fit in 2 s.
_WATCH_SECONDS = 3
_IDLE_WATCHES = 5
_WAITING = "Clicks wait in Kafka."


def _app(kafka: Kafka, servers: Sequence[str], stage: str, folder: Path) -> Any:
    url = kafka.url
    credentials: Any = url.tls
    if url.user:
        credentials = faust.SASLCredentials(
            username=url.user, password=url.password, ssl_context=url.tls, mechanism=url.mechanism
        )
    return faust.App(
        kafka.group(stage),
        broker=[f"kafka://{server}" for server in servers],
        broker_credentials=credentials,
        broker_session_timeout=6,  # How long a killed agent's partitions wait.
        broker_heartbeat_interval=1,
        broker_request_timeout=20,
        broker_rebalance_timeout=15,
        broker_max_poll_records=_BATCH,
        consumer_max_fetch_size=MAX_RECORD_BYTES // 8,
        consumer_auto_offset_reset="earliest",
        stream_buffer_maxsize=_BATCH,
        stream_recovery_delay=0,
        table_standby_replicas=0,
        topic_allow_declare=False,
        topic_disable_leader=True,
        key_serializer="raw",
        value_serializer="raw",
        web_enabled=False,
        datadir=folder,
        loop=asyncio.get_running_loop(),
    )


async def _leave_lost_brokers(app: Any, alive: set[int]) -> None:
    """A broker that is frozen or cut off closes no connection.

    The consumer would wait out its timeout, and might then ask the same broker again.
    """
    thread = app.consumer._thread  # noqa: SLF001

    async def leave() -> None:
        client = thread._ensure_consumer()._client  # noqa: SLF001
        known = {broker.nodeId for broker in client.cluster.brokers()}
        with suppress(KafkaError):  # The next watch tries again.
            if known - alive and known & alive:
                request = MetadataRequest(list(client.cluster.topics()))
                client.cluster.update_metadata(await client.send(min(known & alive), request))
        for (node, _), connection in list(client._conns.items()):  # noqa: SLF001
            if node not in alive:
                connection.close()

    with suppress(TimeoutError):
        async with asyncio.timeout(_WATCH_SECONDS):
            # Not through Faust's queue, whose workers may be waiting for that broker.
            await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(leave(), thread.thread_loop))


def _is_behind(positions: dict[int, Position], known: dict[int, int]) -> bool:
    return any(n not in positions or positions[n].next < offset for n, offset in known.items())


class StageAgent:
    def __init__(self, kafka: Kafka, stage: str, handle: Handle, create_topics: Job) -> None:
        self.joined = asyncio.Event()
        self._kafka, self._stage, self._handle = kafka, stage, handle
        self._create_topics = create_topics
        self._next: dict[int, int] = {}
        self._committed: dict[int, int] = {}
        self._rebalances_checked = 0
        self._busy = False

    async def run(self, folder: Path) -> None:
        """Ends only by raising: Faust's own restart of an agent would lose its batch."""
        await until_done(self._positions, _WAITING)  # Faust gives up if the broker is away.
        servers = await until_done(self._kafka.answering, _WAITING)
        app = _app(self._kafka, servers, self._stage, folder)
        topic = app.topic(self._kafka.topic(STAGES[self._stage]), acks=False)
        ended = asyncio.Future[None]()

        async def consume(stream: Any) -> None:
            try:
                async for events in stream.noack_take(_BATCH, within=_WAIT_SECONDS):
                    self._busy = True
                    await self._process(app, [event.message for event in events])
                    self._busy = False
            except Exception as error:
                ended.set_exception(error)
            except asyncio.CancelledError:
                ended.set_result(None)
            await asyncio.Event().wait()

        async def on_joined(*_: object, **__: object) -> None:
            if not self.joined.is_set():
                self._rebalances_checked = app.rebalancing_count
            self.joined.set()

        async def supervise() -> None:
            await app.start()
            await app.wait_for_stopped()

        app.agent(topic, name=self._stage, concurrency=1)(consume)
        app.on_rebalance_complete.connect(on_joined)
        watching = asyncio.create_task(self._watch(app))
        running = [asyncio.create_task(supervise()), watching]
        try:
            done, _ = await asyncio.wait([ended, *running], return_when=asyncio.FIRST_COMPLETED)
            done.pop().result()
            raise self._lost_place()
        finally:
            watching.cancel()
            # Faust's thread and its fetcher end with tracebacks that tell nothing of the cause.
            threading.excepthook = lambda _: None
            logging.getLogger("faust").setLevel(logging.CRITICAL)
            # Leaving the group hands the partitions over at once. Faust may hang here.
            await asyncio.wait([asyncio.create_task(app.consumer.stop())], timeout=2)

    async def _positions(self) -> dict[int, Position]:
        try:
            return await self._kafka.positions(self._stage, STAGES[self._stage])
        except TopicsMissing:
            await self._create_topics()  # They were there at the start, so Kafka has lost them.
            raise

    async def _refuse_rewind(self) -> None:
        """If Kafka came back empty, our offsets would skip its new records.

        A commit then needs a rebalance first, so it is enough to look after each of those.
        """
        # With nothing committed yet, there is no telling which Kafka the batch in hand is from.
        known = {n: 1 for n, offset in self._next.items() if offset} | self._committed
        if _is_behind(await until_done(self._positions, _WAITING), known):
            raise self._lost_place()

    def _lost_place(self) -> Problem:
        return Problem(f"The {self._stage} agent lost its place in Kafka, and starts again.")

    async def _process(self, app: Any, messages: Sequence[Any]) -> None:
        for message in messages:
            await self._refuse_gap(message.partition, message.offset)
        records = [message.value or b"" for message in messages]
        await until_done(lambda: self._handle(records), _WAITING)
        await self._commit(app, messages)

    async def _commit(self, app: Any, messages: Sequence[Any]) -> None:
        """Faust's own commit crashes if a rebalance has taken all the batch's partitions."""
        if (rebalances := app.rebalancing_count) != self._rebalances_checked:
            await self._refuse_rewind()
            self._rebalances_checked = rebalances
        offsets, thread = {m.tp: m.offset + 1 for m in messages}, app.consumer._thread  # noqa: SLF001

        async def commit() -> None:
            consumer = thread._ensure_consumer()  # noqa: SLF001
            ours = {part: offsets[part] for part in consumer.assignment() if part in offsets}
            if ours and app.rebalancing_count == rebalances:
                with suppress(CommitFailedError, IllegalStateError):
                    await consumer.commit(ours)
                    self._committed = self._committed | {p.partition: at for p, at in ours.items()}

        with suppress(TimeoutError):  # A commit that fails only means a replay.
            async with asyncio.timeout(10):
                await thread.call_thread(commit)

    async def _refuse_gap(self, partition: int, offset: int) -> None:
        if offset > self._next.get(partition, 0):
            # Another agent may have done those records, or Kafka may have aged them out.
            for number, position in (await until_done(self._positions, _WAITING)).items():
                self._next[number] = max(position.next, self._next.get(number, 0))
            if offset > self._next[partition]:
                raise Problem(f"The {self._stage} agent was not given a record, and starts again.")
        self._next[partition] = offset + 1

    async def _watch(self, app: Any) -> None:
        """Returns if Kafka forgets our commits, or if the agent idles while records wait.

        In either case, no later record may come to show it.
        """
        outage = Outage(f"The {self._stage} agent waits.", "Kafka answers again")
        idle: Counter[tuple[int, int]] = Counter()
        while max(idle.values(), default=0) < _IDLE_WATCHES:
            await asyncio.sleep(_WATCH_SECONDS)
            committed = self._committed
            try:
                if self.joined.is_set():
                    await _leave_lost_brokers(app, await self._kafka.brokers())
                positions = await self._positions()
            except Unavailable as error:
                outage.failed(error)
                idle.clear()
                continue
            outage.recovered()
            if _is_behind(positions, committed):
                return
            settled = self.joined.is_set() and not app.rebalancing
            ours = {part.partition for part in app.consumer.assignment()} if settled else positions
            waiting = [(n, p.next) for n, p in positions.items() if n in ours and p.next < p.end]
            idle = Counter({place: idle[place] + (not self._busy) for place in waiting})

"""Watching the stores and the stream, so that no report passes for whole when it is not."""

import asyncio
import time
from collections import deque
from collections.abc import Awaitable, Callable, Container, Sequence
from datetime import UTC, datetime, timedelta
from functools import partial

from msgspec import Struct
from prometheus_client import Gauge

from schemas.caller import Caller
from schemas.edge import Edge
from schemas.problems import Unavailable
from schemas.stats import Loss
from services import edges
from services.cdn import CdnPurger
from services.stores import Stores
from spool.folder import backlog, segment_names
from streams.kafka import DEAD, STAGES, Kafka, Position
from visitors import proxy_warning
from visitors.places import Credit, Locator

Check = Callable[[], Awaitable[None]]

CHECK_SECONDS = 3
BEHIND_SECONDS = 10
_LOSS_SHOWN_FOR = timedelta(days=7)  # The figures that it touches say so for good.

_UP = Gauge("hopcount_store_up", "Whether the API reaches a store", ["store"])
_LAG = Gauge("hopcount_consumer_lag", "Segments in Kafka that a stage has not done", ["stage"])


class Notice(Struct, frozen=True):
    code: str
    text: str


class HealthStatus(Struct, frozen=True):
    warnings: list[Notice]
    geo_credit: Credit | None  # Show it wherever places are shown.
    lost: Loss | None  # All that was ever lost.
    edges: list[Edge]


BEHIND = Notice("behind", "The pipeline is behind, so the newest clicks are not counted yet.")
DEAD_LETTERS = Notice(
    "dead_letters",
    "Some clicks could not be processed, and are not counted. Run `hopcount dead-letters`.",
)
_EDGE_BEHIND = Notice(
    "edge_behind", "An edge is silent or behind, so its newest clicks may not be counted yet."
)
_CDN_BEHIND = Notice(
    "cdn_behind",
    "A CDN has not taken a purge, and may give old redirects. The API's log has the cause.",
)
_WEBHOOK_PAUSED = Notice(
    "webhook_paused", "A webhook kept failing, and is paused. Resume it, and it misses nothing."
)
_DOWN = {
    "database": "The link database cannot be reached. Only cached links redirect.",
    "clickhouse": "ClickHouse cannot be reached. Clicks are kept and will be stored later.",
    "redis": "Redis cannot be reached. Live counts come from the history.",
    "kafka": "Kafka cannot be reached. New clicks wait on the redirectors and are not counted yet.",
}


class Health:
    def __init__(
        self,
        stores: Stores,
        locator: Locator,
        waiting: Callable[[], list[str]],
        purgers: Sequence[CdnPurger],
    ) -> None:
        self._waiting, self._purgers = waiting, purgers
        self._edges: list[Edge] = []
        self._database, self._history = stores.database, stores.history
        self._counters, self._kafka = stores.counters, stores.kafka
        self._spool, self._losses, self._locator = stores.spool, stores.losses, locator
        self._letters_folder = stores.dead_letters
        self._running: dict[str, asyncio.Task[None]] = {}
        self._down: set[str] = set()
        self._behind: set[str] = set()
        self._untrusted_proxy = self._dead_letters = False
        self._ends: dict[str, deque[tuple[float, dict[int, Position]]]] = {}

    def status(self) -> HealthStatus:
        warnings = [Notice(f"{s}_down", text) for s, text in _DOWN.items() if s in self._down]
        if waiting := ", ".join(self._waiting()):
            text = f"The start is not finished for: {waiting}. The server's log has the cause."
            warnings.append(Notice("waiting", text))
        if self._behind - {"count"}:  # The history makes up for a late counter.
            warnings.append(BEHIND)
        if any(edge.silent or edge.backlog_seconds > BEHIND_SECONDS for edge in self._edges):
            warnings.append(_EDGE_BEHIND)
        if any(purger.is_late for purger in self._purgers):
            warnings.append(_CDN_BEHIND)
        if self._dead_letters:
            warnings.append(DEAD_LETTERS)
        if self._untrusted_proxy:
            warnings.append(Notice("untrusted_proxy", proxy_warning.TEXT))
        lost = self._losses.total
        if lost and lost.last_at > datetime.now(UTC) - _LOSS_SHOWN_FOR:
            warnings.append(Notice("clicks_lost", lost.note))
        return HealthStatus(warnings, self._locator.credit, lost, self._edges)

    def delays(self) -> list[str]:
        """Why a report may lack the newest clicks."""
        late = ("behind", "edge_behind", "kafka_down")
        return [warning.text for warning in self.status().warnings if warning.code in late]

    def gaps(self) -> list[str]:
        """Why any figure may be too low."""
        return self.delays() + ([DEAD_LETTERS.text] if self._dead_letters else [])

    async def check(self) -> None:
        checks: dict[str, Check] = {
            "database": self._check_database,
            "clickhouse": self._history.ping,
        }
        if self._counters:
            checks["redis"] = self._counters.ping
        if self._kafka:
            checks["kafka"] = partial(self._check_stream, self._kafka)
        for store in checks.keys() - self._running.keys():
            self._running[store] = asyncio.create_task(self._run(store, checks[store]))
        # A frozen store's check is left running, so that the other figures stay current.
        await asyncio.wait(self._running.values(), timeout=1)
        for store in [store for store, task in self._running.items() if task.done()]:
            self._running.pop(store).result()
        await asyncio.to_thread(self._locator.refresh)
        if not self._kafka:
            self._dead_letters = bool(await asyncio.to_thread(segment_names, self._letters_folder))
        waiting = await asyncio.to_thread(backlog, self._spool)
        _mark(self._behind, "spool", waiting.age_seconds > BEHIND_SECONDS)

    async def _run(self, store: str, check: Check) -> None:
        try:
            await check()
        except Unavailable:
            self._down.add(store)
        else:
            self._down.discard(store)
        _UP.labels(store).set(store not in self._down)

    async def _check_database(self) -> None:
        self._untrusted_proxy = await proxy_warning.is_raised(self._database, datetime.now(UTC))
        self._edges = await edges.list_edges(self._database)

    async def forget_edge(self, edge_id: str) -> None:
        await edges.forget_edge(self._database, edge_id)
        self._edges = [edge for edge in self._edges if edge.id != edge_id]

    async def _check_stream(self, kafka: Kafka) -> None:
        """A stage is behind if it has not reached where the topic ended a while ago."""
        [letters] = (await kafka.positions("replay", DEAD)).values()
        self._dead_letters = letters.next < letters.end
        for stage, topic in STAGES.items():
            if stage == "count" and not self._counters:
                continue
            now, positions = time.monotonic(), await kafka.positions(stage, topic)
            _LAG.labels(stage).set(sum(max(0, p.end - p.next) for p in positions.values()))
            ends = self._ends.setdefault(stage, deque())
            ends.append((now, positions))
            while len(ends) > 1 and ends[1][0] <= now - BEHIND_SECONDS:
                ends.popleft()
            then, earlier = ends[0]
            short = any(positions[n].next < p.end for n, p in earlier.items() if n in positions)
            _mark(self._behind, stage, short and then <= now - BEHIND_SECONDS)


def _mark(names: set[str], name: str, present: bool) -> None:
    if present:
        names.add(name)
    else:
        names.discard(name)


class StatusService:
    def __init__(self, health: Health, paused: Callable[[], Container[str]]) -> None:
        """`paused` gives the workspaces that have a webhook which has given up."""
        self._health, self._paused = health, paused

    def get(self, caller: Caller) -> HealthStatus:
        """Edges and losses are the whole install's, so only its first workspace sees them."""
        caller.require("guest")
        status = self._health.status()
        if caller.may("manage") and caller.workspace in self._paused():
            status.warnings.append(_WEBHOOK_PAUSED)
        if caller.oversees_install:
            return status
        shown = [w for w in status.warnings if w.code != "clicks_lost" and not caller.share]
        return HealthStatus(shown, status.geo_credit, None, [])

    def is_behind(self, caller: Caller) -> bool:
        """Whether counts may lack the newest clicks."""
        caller.require("guest")
        return bool(self._health.delays())

    async def forget_edge(self, caller: Caller, edge_id: str) -> None:
        caller.require("admin")
        await self._health.forget_edge(edge_id)

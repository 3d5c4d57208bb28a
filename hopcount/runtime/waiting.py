"""Preparing the stores at a start. One that is away is put off, and prepared when it returns."""

import asyncio
import logging
import re
import secrets
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module

from sqlalchemy.exc import ProgrammingError

from hopcount.runtime.backends import Backends
from hopcount.runtime.data_folder import DataFolder, recall, remember
from hopcount.runtime.plan import Plan
from hopcount.runtime.processes import Processes
from hopcount.settings import Settings
from resilience.outages import Outage
from schemas.problems import Problem, Unavailable

log = logging.getLogger(__name__)

_PING_SECONDS = 3
_RETRY_SECONDS = 1
_SECRET_SECONDS = 2
# The drivers share no type for these, but they do share the words.
_REFUSAL = re.compile(
    "password|authenticat|certificate|permission denied|does not exist|parameter", re.I
)
_NAMES = {
    "database": "The link database",
    "replica": "The replica",
    "redis": "Redis",
    "kafka": "Kafka",
    "clickhouse": "ClickHouse",
    "origin": "The origin",
}


def _servers(settings: Settings) -> set[str]:
    urls = {
        "database": settings.database_url,
        "replica": settings.database_replica_url,
        "redis": settings.redis_url,
        "kafka": settings.kafka_url,
        "clickhouse": settings.clickhouse_url,
        "origin": settings.api_url,
    }
    return {store for store, url in urls.items() if url}


async def _ping(store: str, backends: Backends) -> None:
    """Tells a frozen store from a long migration, which a deadline on the step could not."""
    if store == "clickhouse":
        import_module("clickhouse_connect")  # Or a thread would load it, while we count.
    adapter = getattr(backends, {"redis": "counters", "clickhouse": "history"}.get(store, store))
    answer = asyncio.create_task(adapter.check() if store == "kafka" else adapter.ping())
    try:
        # In steps, or the time in which another store's driver loads would count as silence.
        for _ in range(_PING_SECONDS * 10):
            await asyncio.wait([answer], timeout=0.1)
        if not answer.done():
            raise Unavailable(f"{_NAMES[store]} does not answer.")
        answer.result()
    except Unavailable:
        raise
    except Problem:
        pass  # It answered. What it lacks is for the step to mend or report.
    finally:
        answer.cancel()


def _is_outage(error: Exception) -> bool:
    return isinstance(error, Unavailable) and not _REFUSAL.search(error.detail.partition(": ")[2])


class Preparation:
    """`on_change` is called when a store is no longer awaited, or the secret is another."""

    def __init__(
        self, settings: Settings, plan: Plan, processes: Processes, on_change: Callable[[], None]
    ) -> None:
        self._settings, self._plan, self._processes = settings, plan, processes
        self._on_change, self._servers = on_change, _servers(settings)
        self._steps = {s: f for s, f in plan.steps.items() if s in self._servers | {"database"}}
        self._secret_file = DataFolder(settings.data_dir).secret_file
        self._tried = {store: asyncio.Event() for store in self._steps}
        self._errors: dict[str, Exception] = {}
        self._begun = asyncio.Event()
        self.waiting = set(self._steps)
        self.secret = b""
        if plan.needs_secret:
            # A made-up one stands in at a very first start. The link database is closed to it.
            self.secret = secrets.token_bytes(32)
            with suppress(ValueError):
                self.secret = bytes.fromhex(recall(self._secret_file) or "") or self.secret

    @property
    def reasons(self) -> list[str]:
        return [str(error) for error in self._errors.values()]

    async def run(self) -> None:
        await asyncio.gather(*map(self._prepare, self._steps))

    async def first_tries(self) -> Exception | None:
        """Waits until each store is prepared or put off. Returns what waiting cannot mend."""
        for tried in self._tried.values():
            await tried.wait()
        for store in self._steps:
            error = self._errors.get(store)
            if error and not (store in self._servers and _is_outage(error)):
                return error
        return None

    def keep_trying(self) -> None:
        self._begun.set()

    async def _prepare(self, store: str) -> None:
        outage = Outage(f"{_NAMES[store]} is awaited.", f"{_NAMES[store]} is ready")
        async with Backends(self._settings) as backends:
            while True:
                while error := await self._try(store, backends):
                    await self._begun.wait()  # A start that is refused says so in one line.
                    outage.failed(error, traceback=not isinstance(error, Problem | OSError))
                    await asyncio.sleep(_RETRY_SECONDS)
                outage.recovered()
                if not (store == "database" and store in self._servers and self.secret):
                    return
                await self._until_another_secret(backends)

    async def _try(self, store: str, backends: Backends) -> Exception | None:
        try:
            if store in self._servers:
                await _ping(store, backends)
            await self._steps[store](backends)
            if store == "database" and self.secret:
                self._keep_secret(await backends.database.secret())
        except Exception as error:
            self._errors[store] = error
            self.waiting.add(store)
        else:
            self._errors.pop(store, None)
            self.waiting.discard(store)
        self._processes.set_waiting(store, store in self.waiting)
        self._tried[store].set()
        self._on_change()
        return self._errors.get(store)

    def _keep_secret(self, secret: bytes) -> None:
        self.secret = secret
        try:
            remember(self._secret_file, secret.hex())
        except OSError as error:  # A full disk must not keep the links from being served.
            log.warning("%s cannot be written: %s", self._secret_file, error.strerror)

    async def _until_another_secret(self, backends: Backends) -> None:
        """Tables that are gone are left so, as somebody may be about to restore them."""
        while True:
            await asyncio.sleep(_SECRET_SECONDS)
            with suppress(Unavailable, ProgrammingError, IndexError):
                if await backends.database.secret() != self.secret:
                    return

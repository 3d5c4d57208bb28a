"""The one adapter to SQLite and PostgreSQL."""

import asyncio
import math
import sqlite3
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec
from sqlalchemy import (
    URL,
    Executable,
    Row,
    Select,
    bindparam,
    case,
    event,
    exc,
    func,
    literal_column,
    select,
    text,
    update,
)
from sqlalchemy.ext.asyncio import AsyncConnection, AsyncEngine, create_async_engine

from database import eras
from database.bulk import Columns, insert_rows, read_columns
from database.direct import DirectReader
from database.tables import install
from schemas.problems import Unavailable

if TYPE_CHECKING:
    from database.hosts import Hosts

TIMEOUT = 10.0
_GRACE = 0.1
_READ_ONLY = "25006"

_ENGINE: dict[str, Any] = {
    "hide_parameters": True,
    "json_serializer": lambda value: msgspec.json.encode(value).decode(),
    "json_deserializer": msgspec.json.decode,
}
_PRAGMAS = ("journal_mode=WAL", "synchronous=FULL", "secure_delete=FAST", "busy_timeout=8000")

# Revisions keep up with the clock, so a restored or new database never reuses the ids
# that an old history or cache still holds.
_floor = case((install.c.revision > bindparam("now"), install.c.revision), else_=bindparam("now"))
_TAKE = (
    update(install)
    .where(eras.IS_CURRENT)
    .values(revision=_floor + bindparam("count"))
    .returning(install.c.revision)
)
# Citus frees the row before its shards have committed, and this lock only afterwards.
_TAKE_AND_LOCK = _TAKE.returning(func.pg_advisory_xact_lock(literal_column("7205759404")))
_HAS_CITUS = text("SELECT 1 FROM pg_extension WHERE extname = 'citus'")


class Write:
    """A transaction that holds the write lock and `count` revisions, from `revision` up."""

    def __init__(self, connection: AsyncConnection, revision: int) -> None:
        self.connection = connection
        self.execute = connection.execute
        self.insert = partial(insert_rows, connection)
        self.revision = revision


class Database:
    def __init__(
        self, engine: AsyncEngine, reader: AsyncEngine, name: str, hosts: "Hosts | None" = None
    ) -> None:
        self.name, self._hosts = name, hosts
        self.is_sqlite = engine.dialect.name == "sqlite"
        self._engine, self._reader = engine, reader
        self._writing = asyncio.Lock()
        self._citus, self._citus_asked_at = False, -math.inf
        self._direct = DirectReader(Path(engine.url.database or "")) if self.is_sqlite else None

    @classmethod
    def sqlite(cls, path: Path) -> "Database":
        def configure(connection: Any, _: object) -> None:
            for pragma in reversed(_PRAGMAS):
                connection.cursor().execute(f"PRAGMA {pragma}")

        url = URL.create("sqlite+aiosqlite", database=str(path))
        # An insert is another statement for each number of rows.
        engine = create_async_engine(url, connect_args={"cached_statements": 256}, **_ENGINE)
        # Switching a connection to autocommit and back would cost more than most queries.
        reader = create_async_engine(
            url, isolation_level="AUTOCOMMIT", skip_autocommit_rollback=True, **_ENGINE
        )
        for each in (engine, reader):
            event.listen(each.sync_engine, "connect", configure)
        return cls(engine, reader, f"The link database {path}")

    @classmethod
    def postgres(cls, url: str, *, replicas: bool = False) -> "Database":
        from database.hosts import Hosts

        hosts = Hosts(url, replicas=replicas)
        engine = create_async_engine(
            "postgresql+asyncpg://", async_creator=hosts.connect, **_ENGINE
        )

        @event.listens_for(engine.sync_engine, "checkout")
        def refuse_stale(connection: Any, *_: object) -> None:
            if not hosts.usable(connection.driver_connection):
                raise exc.InvalidatePoolError

        reader = engine.execution_options(isolation_level="AUTOCOMMIT")
        where = url.partition("?")[0].split("@")[-1].split("//")[-1]
        return cls(engine, reader, f"PostgreSQL at {where}", hosts)

    @asynccontextmanager
    async def _connect(
        self, engine: AsyncEngine, seconds: float | None
    ) -> AsyncIterator[AsyncConnection]:
        connection, opened = engine.connect(), None
        try:
            # When the inner timeout fires, the driver asks the server to cancel and waits for
            # its reply. A frozen server sends none, so the outer timeout ends that wait.
            async with asyncio.timeout(seconds and seconds + _GRACE), asyncio.timeout(seconds):
                await connection.start()
                if self._hosts:
                    opened = _driver_connection(connection)
                try:
                    yield connection
                except asyncio.CancelledError:
                    _abandon(connection)
                    raise
                except BaseException:
                    await connection.close()
                    raise
                await connection.close()
        except (exc.IntegrityError, exc.ProgrammingError):
            raise
        except Exception as error:
            driver = type(error).__module__.startswith(("asyncpg", "sqlite3"))
            if not driver and not isinstance(error, OSError | exc.DBAPIError | exc.TimeoutError):
                raise
            if self._hosts and opened and _blames_host(error):
                self._hosts.doubt(opened)
            raise self._unavailable(error) from error

    def _unavailable(self, error: Exception) -> Unavailable:
        cause = str(getattr(error, "orig", error)).partition("\n")[0] or "no answer in time"
        return Unavailable(f"{self.name} cannot be used: {cause}")

    @asynccontextmanager
    async def transaction(self, seconds: float | None = TIMEOUT) -> AsyncIterator[AsyncConnection]:
        async with self._connect(self._engine, seconds) as connection:
            yield connection
            await connection.commit()

    @asynccontextmanager
    async def _turn(self, seconds: float | None) -> AsyncIterator[None]:
        try:
            async with asyncio.timeout(seconds):
                await self._writing.acquire()
        except TimeoutError:
            raise Unavailable(f"{self.name} cannot be used: earlier writes still wait") from None
        try:
            yield
        finally:
            self._writing.release()

    @asynccontextmanager
    async def write(self, count: int = 1, seconds: float | None = TIMEOUT) -> AsyncIterator[Write]:
        """Writers go one at a time, so what one has checked stays true until it commits."""
        async with self._turn(seconds), self.transaction(seconds) as connection:
            values = {"now": time.time_ns() // 1000, "count": count}
            take = _TAKE if self.is_sqlite else _TAKE_AND_LOCK
            if (last := await connection.scalar(take, values)) is None:
                await eras.begin(connection, values["now"])
                last = (await connection.execute(take, values)).scalar_one()
            yield Write(connection, last - count + 1)

    async def rows(
        self, statement: Executable, values: dict[str, Any] | None = None, seconds: float = TIMEOUT
    ) -> Sequence[Row[*tuple[Any, ...]]]:
        """Runs one statement that returns rows, in a transaction of its own."""
        async with self._connect(self._reader, seconds) as connection:
            return (await connection.execute(statement, values)).all()

    async def look_up(
        self, statement: Select[*tuple[Any, ...]], values: dict[str, Any], seconds: float
    ) -> Sequence[Sequence[Any]]:
        """Like `rows`, and faster for few. Columns are not converted, and `values` has them all."""
        if not self._direct:
            return await self.rows(statement, values, seconds)
        try:
            async with asyncio.timeout(seconds):
                return await self._direct.rows(statement, values)
        except (sqlite3.Error, TimeoutError) as error:
            raise self._unavailable(error) from error

    async def columns(self, query: Select[*tuple[Any, ...]]) -> Columns:
        """Like `rows`, and faster for many."""
        async with self._connect(self._reader, TIMEOUT) as connection:
            return await read_columns(connection, query)

    async def has_citus(self) -> bool:
        """It may be added while we run. What is done for it is right on whole tables too."""
        if not (self.is_sqlite or self._citus) and time.monotonic() > self._citus_asked_at + 1:
            self._citus, self._citus_asked_at = bool(await self.rows(_HAS_CITUS)), time.monotonic()
        return self._citus

    async def ping(self) -> None:
        await self.rows(select(1))

    async def revision(self) -> int:
        """Every write up to it has been committed."""
        return int((await self.rows(select(install.c.revision)))[0][0])

    async def secret(self) -> bytes:
        """This install's key for hashing addresses and signing cookies."""
        return bytes((await self.rows(select(install.c.secret)))[0][0])

    async def close(self) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(None if self.is_sqlite else 1):
                if self._direct:
                    await self._direct.close()
                await self._reader.dispose()
                await self._engine.dispose()


def _driver_connection(connection: AsyncConnection) -> Any:
    return connection.sync_connection and connection.sync_connection.connection.driver_connection


def _blames_host(error: Exception) -> bool:
    state = getattr(getattr(error, "orig", error), "sqlstate", None)
    return isinstance(error, TimeoutError) or state == _READ_ONLY


_closing: set[asyncio.Task[None]] = set()


def _abandon(connection: AsyncConnection) -> None:
    """Closing waits for the server, which is what has just run out of time."""

    async def close() -> None:
        with suppress(exc.DBAPIError):  # It was dropped meanwhile, with its host.
            await connection.close()

    task = asyncio.create_task(close())
    _closing.add(task)
    task.add_done_callback(_closing.discard)

"""The one adapter to ClickHouse, embedded or on a server."""

import asyncio
import re
import sys
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypeVar
from urllib.parse import parse_qsl, unquote, urlsplit

import msgspec

from clickhouse.workers import Workers
from clickhouse.workloads import MIB, WORKLOADS, Workload, WorkloadName
from schemas.problems import Invalid, Unavailable

if TYPE_CHECKING:
    from clickhouse_connect.driver import Client

T = TypeVar("T")
Parameters = Mapping[str, object]

ROW_FORMAT = "JSONCompactEachRow"  # A line with an array for each row.
COLUMN_FORMAT = "JSONColumns"  # One object, with an array for each column.
CONNECT_SECONDS = 5
CLOSE_SECONDS = 2
MEMORY = ":memory:"

NONE: Parameters = {}

_ENGINE = {
    "max_server_memory_usage": 4096 * MIB,
    "merges_mutations_memory_usage_soft_limit": 512 * MIB,
    "mark_cache_size": 64 * MIB,
    "index_mark_cache_size": 16 * MIB,
    "query_condition_cache_size": 16 * MIB,
}


class Refused(Unavailable):
    """ClickHouse answered with an error. `name` is its own for it, such as UNKNOWN_TABLE."""

    def __init__(self, where: str, name: str, message: str) -> None:
        super().__init__(f"{where} answered with an error: {message}")
        self.name = name
        self.message = message


class ClickHouse:
    """Connects on first use, and again after any failure."""

    def __init__(
        self,
        where: str,
        database: str,
        connect: Callable[[Workload], "Client"],
        cluster: str | None = None,
        engine: "ClickHouse | None" = None,
    ) -> None:
        self.database, self.cluster = database, cluster
        self.engine = engine or self  # The one in this process, for what a server is too old for.
        self.where = where
        self._connect = connect
        self.is_embedded = engine is None
        self._workers: dict[WorkloadName, Workers] = {}
        self._closed = False

    @classmethod
    def embedded(cls, path: Path | str, database: str = "hopcount") -> Self:
        """Only one process can open a folder, and a process can open only one."""
        connect = partial(_open_engine, str(path))
        return cls(f"The history in {path}", database, connect)

    @classmethod
    def server(cls, url: str, engine_folder: Path | str = MEMORY) -> Self:
        """A process that also holds an embedded history must name its folder."""
        try:
            parts = urlsplit(url)
            port = parts.port or (8443 if parts.scheme == "https" else 8123)
            options = dict(parse_qsl(parts.query, keep_blank_values=True))
            valid = parts.scheme in ("http", "https") and options.keys() <= {"ca_cert", "cluster"}
            valid &= bool(re.fullmatch(r"[\w.-]+", options.get("cluster", "none")))
        except ValueError:
            valid = False
        database = unquote(parts.path.strip("/")) or "default" if valid else ""
        if not valid or not parts.hostname or not re.fullmatch(r"[\w-]+", database):
            raise Invalid(
                "The ClickHouse URL must look like "
                "http(s)://user:password@host:port/database?ca_cert=PATH&cluster=NAME."
            )
        connect = partial(
            _open_server,
            cluster=(cluster := options.get("cluster")),
            interface=parts.scheme,
            host=parts.hostname,
            port=port,
            username=unquote(parts.username or "default"),
            password=unquote(parts.password or ""),
            ca_cert=options.get("ca_cert") or None,
        )
        engine = cls.embedded(engine_folder, "default")
        return cls(f"ClickHouse at {parts.hostname}:{port}", database, connect, cluster, engine)

    async def ping(self) -> None:
        """Raises `Unavailable` unless a query can run. The database need not exist yet."""
        await self.about_server("SELECT 1")

    async def about_server(self, sql: str, parameters: Parameters = NONE) -> list[list[Any]]:
        """Rows that do not need the database to exist."""
        return await self._call("quick", partial(_rows, sql, parameters, use_database=False))

    async def is_granted(self, grant: str) -> bool:
        sql = f"CHECK GRANT {grant}"
        return await self._call("quick", lambda c: c.command(sql, use_database=False)) == 1

    async def create_database(self) -> None:
        def create(client: "Client") -> None:
            name = quoted(self.database)
            everywhere = f" ON CLUSTER '{self.cluster}'" if self.cluster else ""
            # A user who was given a database may have no right to create one.
            if everywhere or not client.command(f"EXISTS DATABASE {name}", use_database=False):
                # On a server, naming the engine takes a grant of its own.
                engine = " ENGINE = Atomic" if self.is_embedded else ""
                sql = f"CREATE DATABASE IF NOT EXISTS {name}{everywhere}{engine}"
                client.command(sql, use_database=False)

        await self._call("write", create)

    async def execute(
        self, workload: WorkloadName, sql: str, parameters: Parameters = NONE
    ) -> None:
        await self._call(workload, lambda client: client.command(sql, dict(parameters)))

    async def read(
        self, workload: WorkloadName, sql: str, parameters: Parameters, format: str
    ) -> bytes:
        return await self._call(
            workload, lambda client: client.raw_query(sql, dict(parameters), fmt=format)
        )

    async def rows(
        self, workload: WorkloadName, sql: str, parameters: Parameters = NONE
    ) -> list[list[Any]]:
        return await self._call(workload, partial(_rows, sql, parameters))

    async def insert(
        self,
        workload: WorkloadName,
        table: str,
        columns: Sequence[str],
        encode: Callable[[], bytes],
        format: str = ROW_FORMAT,
    ) -> None:
        """`encode` runs off the event loop."""
        await self._call(
            workload, lambda client: client.raw_insert(table, columns, encode(), fmt=format)
        )

    async def close(self) -> None:
        """Fails the calls in flight, and waits only briefly for their threads."""
        if self._closed:
            return
        self._closed = True
        threads = [thread for workers in self._workers.values() for thread in workers.threads]
        busy = any(workers.unfinished for workers in self._workers.values())
        for workers in self._workers.values():
            workers.stop(self._closed_problem())
        if busy and self.is_embedded:
            await asyncio.to_thread(self._kill_queries)
        deadline = time.monotonic() + CLOSE_SECONDS
        while any(thread.is_alive() for thread in threads) and time.monotonic() < deadline:  # noqa: ASYNC110
            await asyncio.sleep(0.01)
        await self.engine.close()

    async def _call(self, name: WorkloadName, work: Callable[["Client"], T]) -> T:
        if self._closed:
            raise self._closed_problem()
        workload = WORKLOADS[name]
        if name not in self._workers:
            self._workers[name] = Workers(workload.clients, partial(self._client, workload))
        try:
            # ClickHouse gets the first chance to notice, since it can also stop the work.
            async with asyncio.timeout(workload.seconds * 1.1):
                return await self._workers[name].run(work)
        except TimeoutError:
            raise Unavailable(f"{self.where} did not answer in {workload.seconds:g} s.") from None
        except Exception as error:
            raise self._translate(error) from None

    def _client(self, workload: Workload) -> "Client":
        client = self._connect(workload)
        # Named only now, since connecting to a database that is missing would fail.
        client.database = self.database
        return client

    def _kill_queries(self) -> None:
        """chDB keeps a process from exiting until its queries have ended."""
        from clickhouse_connect.driver.exceptions import ClickHouseError

        with closing(self._connect(WORKLOADS["quick"])) as client:
            sql = "KILL QUERY WHERE current_database = {name:String} ASYNC"
            try:
                client.command(sql, {"name": self.database}, use_database=False)
            except ClickHouseError as error:
                # The queries may have ended by themselves since we looked.
                if getattr(error, "name", None) != "NOTHING_TO_KILL":
                    raise

    def _closed_problem(self) -> Unavailable:
        return Unavailable(f"{self.where} is closed.")

    def _translate(self, error: Exception) -> Exception:
        from clickhouse_connect.driver.exceptions import ClickHouseError
        from urllib3.exceptions import HTTPError

        if not isinstance(error, ClickHouseError | HTTPError | OSError):
            return error
        text = " ".join(str(error).split())
        if self.is_embedded and "Unable to open" in text:
            return Unavailable(f"{self.where} cannot be opened. Is another process using it?")
        if getattr(error, "code", None):
            message = _NOISE.sub("", text)[:1000]
            return Refused(self.where, getattr(error, "name", None) or "", message)
        cause: BaseException = error
        while deeper := cause.__cause__ or cause.__context__:
            cause = deeper
        reason = " ".join(str(cause).split())[:300]
        return Unavailable(f"{self.where} cannot be reached: {reason}")


_NOISE = re.compile(r"^.*?(?:DB::\w*Exception: (?:Code: \d+\. )?)+| \((version|for url) .*$")
_ROWS = msgspec.json.Decoder(list[Any])


def quoted(name: str) -> str:
    """An identifier."""
    return "`" + re.sub(r"[`\\]", r"\\\g<0>", name) + "`"


def _rows(
    sql: str, parameters: Parameters, client: "Client", use_database: bool = True
) -> list[list[Any]]:
    lines = client.raw_query(sql, dict(parameters), fmt=ROW_FORMAT, use_database=use_database)
    return _ROWS.decode_lines(lines)


def _open_server(workload: Workload, cluster: str | None, **address: Any) -> "Client":
    from clickhouse_connect import get_client

    return get_client(
        **address,
        settings=workload.server_settings(bool(cluster)),
        autogenerate_session_id=False,
        connect_timeout=CONNECT_SECONDS,
        send_receive_timeout=int(workload.seconds * 1.1) + 1,
        query_retries=0,
        dedicated_pool=True,
    )


_opening = threading.Lock()


def _open_engine(path: str, workload: Workload) -> "Client":
    from clickhouse_connect import get_client

    with _opening:
        if path != MEMORY:
            Path(path).mkdir(parents=True, exist_ok=True)
        # chDB loads pyarrow and numpy if it can, for formats that we never ask for.
        if hide := "pyarrow" not in sys.modules:
            sys.modules["pyarrow"] = None  # type: ignore[assignment]
        try:
            return get_client(
                interface="chdb",
                path=path,
                chdb_options=_ENGINE,
                settings=workload.session_settings(),
            )
        finally:
            if hide:
                del sys.modules["pyarrow"]

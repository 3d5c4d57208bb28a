"""The routes that a host's workers have used lately, for a restart while the stores are down.

They share one SQLite file, which says up to which edit it is current. A worker writes an edit
there before it serves it, and deletes the file if it cannot. So no restart undoes an edit.
"""

import asyncio
import sqlite3
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from itertools import chain, islice
from pathlib import Path
from typing import TypeVar

import msgspec

from resilience.outages import Outage
from schemas.route import revision_of
from schemas.routing import News, RouteBatch, Standing

T = TypeVar("T")

MAX_ROUTES = 100_000

_LOCK_SECONDS = 1.5
_SECONDS = 3
_ROWS_PER_STATEMENT = 1000  # Each statement takes the interpreter's lock from the redirects.
_PREPARE = """
    PRAGMA secure_delete = FAST;
    CREATE TABLE IF NOT EXISTS standing (record BLOB);
    CREATE TABLE IF NOT EXISTS routes (key TEXT UNIQUE, route BLOB, revision INTEGER);
"""
_READ = "SELECT key, route FROM routes WHERE key IN (SELECT value FROM json_each(?))"


class DiskCache:
    """It never raises: a worker goes on without it."""

    def __init__(self, path: Path) -> None:
        self._path, self._thread = path, ThreadPoolExecutor(1)
        self._outage = Outage(f"Routes are not kept in {path}.", "Routes are kept on disk again")

    async def standing(self) -> Standing | None:
        return await self._run(_standing, "BEGIN")

    async def read(self, keys: Sequence[str]) -> RouteBatch | None:
        def work(file: sqlite3.Connection) -> RouteBatch | None:
            rows = file.execute(_READ, [msgspec.json.encode(keys).decode()]).fetchall()
            standing = _standing(file)
            return RouteBatch(standing.revision, dict(rows)) if standing else None

        return await self._run(work, "BEGIN")

    async def save(self, standing: Standing, routes: Mapping[str, bytes]) -> bool | None:
        """`routes` reflect every edit up to `standing`. Returns whether they were taken.

        Those saved longest ago make way.
        """

        def work(file: sqlite3.Connection) -> bool:
            found = _standing(file)
            if not found or found.key != standing.key or found.revision < standing.revision:
                _set(file, standing, empty=True)
            elif found.revision > standing.revision:
                return False
            rows = ((key, route, revision_of(route)) for key, route in routes.items())
            while part := list(islice(rows, _ROWS_PER_STATEMENT)):
                marks = ",".join(["(?, ?, ?)"] * len(part))
                file.execute(f"REPLACE INTO routes VALUES {marks}", [*chain.from_iterable(part)])
            file.execute(
                "DELETE FROM routes WHERE rowid IN (SELECT rowid FROM routes ORDER BY rowid "
                "LIMIT max(0, (SELECT count(*) FROM routes) - ?))",
                [MAX_ROUTES],
            )
            return True

        return await self._run(work, "BEGIN IMMEDIATE")

    async def advance(self, seen: int | None, news: News) -> bool:
        """Applies what has happened since `seen`. Returns whether the file kept its routes."""
        standing = news.standing

        def work(file: sqlite3.Connection) -> bool:
            found = _standing(file)
            if found and found.key == standing.key:
                if found.revision >= standing.revision > (seen or 0):
                    return True  # Another worker was first.
                if news.routes is not None and seen is not None and found.revision >= seen:
                    _edit(file, news.routes, standing.revision)
                    file.executemany(
                        "DELETE FROM routes WHERE revision > ? AND revision < ?", news.lost
                    )
                    _set(file, standing, empty=False)
                    return True
            _set(file, standing, empty=True)
            return False

        if (kept := await self._run(work, "BEGIN IMMEDIATE")) is None:
            await asyncio.to_thread(self._delete)
        return bool(kept)

    def _delete(self) -> None:
        with suppress(OSError):
            self._path.unlink()

    async def _run(self, work: Callable[[sqlite3.Connection], T], begin: str) -> T | None:
        def in_transaction() -> T:
            # Opened each time, as another worker may have deleted it.
            with closing(sqlite3.connect(self._path, _LOCK_SECONDS, isolation_level=None)) as file:
                try:
                    file.executescript(_PREPARE + begin)
                    with file:
                        return work(file)
                except sqlite3.OperationalError:
                    raise
                except (sqlite3.DatabaseError, msgspec.DecodeError):  # It is damaged.
                    self._delete()
                    raise

        try:
            async with asyncio.timeout(_SECONDS):
                result = await asyncio.get_running_loop().run_in_executor(
                    self._thread, in_transaction
                )
        except (sqlite3.Error, msgspec.DecodeError, OSError) as error:
            self._outage.failed(error)
            return None
        self._outage.recovered()
        return result


def _standing(file: sqlite3.Connection) -> Standing | None:
    row = file.execute("SELECT record FROM standing").fetchone()
    return msgspec.msgpack.decode(row[0], type=Standing) if row else None


def _set(file: sqlite3.Connection, standing: Standing, *, empty: bool) -> None:
    if empty:
        file.execute("DELETE FROM routes")
    file.execute(
        "REPLACE INTO standing (rowid, record) VALUES (1, ?)", [msgspec.msgpack.encode(standing)]
    )


def _edit(file: sqlite3.Connection, routes: Mapping[str, bytes | None], through: int) -> None:
    older = f"WHERE key = ? AND revision <= {through:d}"
    file.executemany(
        f"UPDATE routes SET route = ?, revision = ? {older}",
        [(route, revision_of(route), key) for key, route in routes.items() if route],
    )
    released = [[key] for key, route in routes.items() if not route]
    file.executemany(f"DELETE FROM routes {older}", released)

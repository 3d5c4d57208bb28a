"""The link database as files that suit SQLite and PostgreSQL alike: JSON Lines, one a table."""

import asyncio
import secrets
import time
from collections.abc import AsyncGenerator, AsyncIterator, Mapping, Sequence
from contextlib import aclosing
from datetime import UTC, datetime
from itertools import count
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct
from sqlalchemy import JSON, Column, Row, Table, delete, insert, select, text, update
from sqlalchemy.ext.asyncio import AsyncConnection

from accounts.keys import FIRST_KEY
from accounts.secrets import digest_of
from database.bulk import Values, insert_rows
from database.connection import Database, Write
from database.tables import (
    Instant,
    admissions,
    changes,
    deliveries,
    edges,
    eras,
    followers,
    idempotency_keys,
    imports,
    install,
    keys,
    links,
    metadata,
    routes,
    salts,
    sessions,
    tickets,
)
from schemas.problems import Conflict, Unreadable
from schemas.workspace import INSTALL

# A restored session would undo a sign-out, and a ticket would let a used link work again.
# An admission concerns a request that is long over.
# The others concern caches, edges, calls out and jobs, which start anew after a restore.
_LEFT_OUT = (sessions, tickets, admissions, changes, followers, eras, edges, deliveries, imports)
_TABLES = [table for table in metadata.tables.values() if table not in _LEFT_OUT]
# As plain strings, since msgspec does not encode SQLAlchemy's subclass.
COLUMNS = {str(table.name): [str(column.name) for column in table.columns] for table in _TABLES}

_ROWS = 500
_BYTES = 2 * 1024 * 1024
_FETCH_SECONDS = 60
# The source may have gone on making codes after the snapshot, as may an earlier restore of it.
# Those can be in print, so a restore skips a random count of the 3.5e12 numbers behind codes.
_SKIPPED_NUMBERS = range(10**8, 10**10)
_ENCODER = msgspec.json.Encoder()


class Summary(Struct):
    links: int = 0  # Tombstones are not counted.
    keys: int = 0
    salted: bool = False


def file_name(table: str) -> str:
    return f"{table}.jsonl"


def _today() -> int:
    return int(time.time()) // 86_400


async def _pin_shards(database: Database, connection: AsyncConnection) -> None:
    """Citus has no snapshot across machines, so writers pause while each takes its own."""
    await connection.execute(text("SET LOCAL citus.max_adaptive_executor_pool_size = 1"))
    async with database.write(seconds=_FETCH_SECONDS):
        await connection.execute(select(links.c.id).where(links.c.id < 0))
        await connection.execute(select(routes.c.code).where(routes.c.domain == "/"))


async def _batches(
    database: Database, salt: bool
) -> AsyncGenerator[tuple[Table, Sequence[Row[*tuple[Any, ...]]]], None]:
    repeatable = "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY"
    async with database.transaction(seconds=None) as connection:
        async with asyncio.timeout(_FETCH_SECONDS):
            await connection.execute(text("BEGIN" if database.is_sqlite else repeatable))
        if await database.has_citus():
            await _pin_shards(database, connection)
        for table in _TABLES:
            query = select(table)
            if table is salts:
                query = query.where(salts.c.day.in_([_today()] if salt else []))
            result = await asyncio.wait_for(connection.stream(query), _FETCH_SECONDS)
            while rows := await asyncio.wait_for(result.fetchmany(_ROWS), _FETCH_SECONDS):
                yield table, rows


def _append(file: Path, rows: Sequence[Row[*tuple[Any, ...]]]) -> None:
    with file.open("ab") as lines:
        lines.write(_ENCODER.encode_lines(map(tuple, rows)))


async def dump(database: Database, folder: Path, *, salt: bool) -> Summary:
    """Every table as it was at one instant. Of the salts only today's, and only if asked."""
    summary = Summary()
    for name in COLUMNS:
        await asyncio.to_thread((folder / file_name(name)).write_bytes, b"")
    async with aclosing(_batches(database, salt)) as batches:
        async for table, rows in batches:
            await asyncio.to_thread(_append, folder / file_name(table.name), rows)
            if table is links:
                summary.links += sum(not row.purged for row in rows)
            elif table is keys:
                summary.keys += len(rows)
            summary.salted |= table is salts
    return summary


def _python_type(column: Column[Any]) -> Any:
    if isinstance(column.type, JSON):
        return Any
    return (datetime if isinstance(column.type, Instant) else column.type.python_type) | None


async def _read(table: Table, folder: Path, columns: Sequence[str]) -> AsyncIterator[list[Values]]:
    row_type = tuple.__class_getitem__(tuple(_python_type(table.c[name]) for name in columns))
    decoder, file = msgspec.json.Decoder(row_type), folder / file_name(table.name)
    with file.open("rb") as source:
        while lines := await asyncio.to_thread(source.readlines, _BYTES):
            try:
                yield list(map(decoder.decode, lines))
            except msgspec.DecodeError as error:
                raise Unreadable(f"The backup's {file.name} cannot be read: {error}") from None


async def replace_rows(
    connection: AsyncConnection, table: Table, folder: Path, columns: Sequence[str]
) -> None:
    """`columns` is the order of the values in the table's file."""
    await connection.execute(delete(table))
    async for rows in _read(table, folder, columns):
        await insert_rows(connection, table, rows, columns)


async def _restore_todays_salt(write: Write, folder: Path, columns: Sequence[str]) -> None:
    async for rows in _read(salts, folder, columns):
        if (day := rows[0][columns.index("day")]) == _today():
            await write.execute(delete(salts).filter_by(day=day))
            await write.insert(salts, rows[:1], columns)


class Restore:
    """Loads a snapshot in one transaction.

    From `begin` to `finish` a row among the idempotency keys names the backup and how far it has
    come, so that a second try can tell what the first one left from somebody else's data.
    """

    def __init__(self, database: Database, backup_id: str) -> None:
        self._database = database
        self._token = f"restore {backup_id}"  # A request's token always holds a slash.

    async def stage(self) -> str | None:
        """How far an earlier try came: "begun" or "loaded"."""
        rows = await self._database.rows(select(idempotency_keys).filter_by(token=self._token))
        return rows[0].fingerprint if rows else None

    async def begin(self) -> None:
        async with self._database.write() as write:
            await self._refuse_links(write)
            await self._record_stage(write, "begun")

    async def load(
        self, folder: Path, columns: Mapping[str, Sequence[str]], api_key: str | None
    ) -> str | None:
        """Replaces all rows. Returns the first key's new name, if `api_key` takes its place."""
        async with self._database.write(seconds=None) as write:
            await self._refuse_links(write)
            for table in _TABLES:
                if table is salts:
                    await _restore_todays_salt(write, folder, columns[table.name])
                else:
                    await replace_rows(write.connection, table, folder, columns[table.name])
            # Later than anything that a cache may still hold of this install.
            revision = max(
                (await write.execute(select(install.c.revision))).scalar_one(), write.revision
            )
            next_number = install.c.next_number + secrets.choice(_SKIPPED_NUMBERS)
            marks = dict.fromkeys(("revision", "edited", "trimmed"), revision)
            await write.execute(
                update(install).values(**marks, next_number=next_number, server=None)
            )
            for table in (changes, eras, sessions, tickets):
                await write.execute(delete(table))
            await self._record_stage(write, "loaded")
            return await _rename_first_key(write, api_key) if api_key else None

    async def finish(self) -> None:
        async with self._database.write() as write:
            await write.execute(delete(idempotency_keys).filter_by(token=self._token))

    async def _refuse_links(self, write: Write) -> None:
        if (await write.execute(select(links.c.id).limit(1))).first():
            raise Conflict(f"{self._database.name} already holds links. Restore into an empty one.")

    async def _record_stage(self, write: Write, stage: str) -> None:
        await write.execute(delete(idempotency_keys).filter_by(token=self._token))
        await write.execute(
            insert(idempotency_keys).values(
                token=self._token, fingerprint=stage, link_id=0, created_at=datetime.now(UTC)
            )
        )


async def _rename_first_key(write: Write, api_key: str) -> str | None:
    """A new HOPCOUNT_API_KEY would replace the first key at the next start, so that is renamed."""
    digests = {row.name: row.digest for row in await write.execute(select(keys))}
    if FIRST_KEY not in digests or digest_of(api_key) in digests.values():
        return None
    name = next(free for n in count(1) if (free := f"{FIRST_KEY}-restored-{n}") not in digests)
    await write.execute(update(keys).filter_by(workspace=INSTALL, name=FIRST_KEY).values(name=name))
    return name


async def erasures_since(database: Database, since: datetime) -> list[tuple[int, datetime]]:
    query = select(links.c.id, links.c.erased_at).where(links.c.erased_at >= since)
    return [(link_id, through) for link_id, through in await database.rows(query, seconds=600)]

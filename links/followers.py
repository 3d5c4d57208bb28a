"""The cursors of those who must act on the change log. It is not trimmed past them."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from datetime import UTC, datetime, timedelta

from sqlalchemy import insert, select, update
from sqlalchemy.exc import IntegrityError

from database.connection import Database
from database.tables import followers


class Cursor:
    """Any number of processes may hold one. They take turns."""

    def __init__(self, database: Database, name: str) -> None:
        self._database, self._name = database, name
        self._update = update(followers).filter_by(name=name)

    async def read(self) -> int:
        """A new follower starts at 0."""
        query = select(followers.c.revision).filter_by(name=self._name)
        for [revision] in await self._database.rows(query):
            return int(revision)
        with suppress(IntegrityError):  # Another process was first.
            async with self._database.transaction() as connection:
                await connection.execute(
                    insert(followers).values((self._name, 0, datetime.now(UTC)))
                )
        return 0

    async def take_turn(self, revision: int, seconds: float) -> bool:
        """Fails while another process has its turn, or if that one has moved on from `revision`."""
        now = datetime.now(UTC)
        free = self._update.filter_by(revision=revision).where(followers.c.taken_until <= now)
        taking = free.values(taken_until=now + timedelta(seconds=seconds))
        return bool(await self._database.rows(taking.returning(followers.c.name)))

    async def end_turn(self, revision: int) -> None:
        behind = self._update.where(followers.c.revision <= revision)
        async with self._database.transaction() as connection:
            await connection.execute(
                behind.values(revision=revision, taken_until=datetime.now(UTC))
            )


@asynccontextmanager
async def turn(database: Database, job: str, seconds: float) -> AsyncIterator[bool]:
    """Whether it is this process's turn at a job that follows no log."""
    cursor = Cursor(database, job)
    is_ours = await cursor.take_turn(await cursor.read(), seconds)
    try:
        yield is_ours
    finally:
        if is_ours:
            await cursor.end_turn(2**62)  # So that it does not hold back the log's trimming.

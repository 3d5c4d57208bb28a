"""The record of imports. One goes on when its caller leaves, and its result can be read later."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Literal, TypeVar

import msgspec
from msgspec.structs import replace
from sqlalchemy import delete, insert, select, update

from database.connection import Database
from database.tables import imports
from schemas.caller import Caller
from schemas.import_job import ImportJob
from schemas.problems import Problem, Unavailable
from services.transfer.imports import Progress, Step

T = TypeVar("T")

_BEAT_SECONDS = 1
_SILENCE = timedelta(seconds=30)
_KEPT = timedelta(days=30)
_LISTED = 20


class Jobs:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def run(
        self,
        caller: Caller,
        kind: Literal["links", "clicks"],
        name: str,
        work: Callable[[Progress], Awaitable[T]],
        progress: Progress | None,
    ) -> T:
        now = datetime.now(UTC)
        job = ImportJob(
            id=time.time_ns() // 1000,
            kind=kind,
            name=name,
            created_by=caller.name,
            created_at=now,
            state="running",
            progress=0,
            summary=None,
            error=None,
        )
        async with self._database.transaction() as connection:
            await connection.execute(delete(imports).where(imports.c.seen_at < now - _KEPT))
            row = (job.id, caller.workspace, now, job)
            await connection.execute(insert(imports).values(row))

        async def note(step: Step) -> None:
            nonlocal job
            if step.stage == "importing":
                job = replace(job, progress=min(1, step.done / max(1, step.total)))
            if progress:
                await progress(step)

        working = asyncio.ensure_future(work(note))
        try:
            while (await asyncio.wait([working], timeout=_BEAT_SECONDS))[1]:
                await self._save(job)
            summary = msgspec.to_builtins(result := working.result())
        except Problem as problem:
            await self._save(replace(job, state="failed", error=problem.detail))
            raise
        finally:
            working.cancel()
        await self._save(replace(job, state="done", progress=1, summary=summary))
        return result

    async def _save(self, job: ImportJob) -> None:
        with suppress(Unavailable):  # The import matters more than its record.
            async with self._database.transaction() as connection:
                values = {"seen_at": datetime.now(UTC), "job": job}
                await connection.execute(update(imports).filter_by(id=job.id), values)

    async def recent(self, caller: Caller) -> list[ImportJob]:
        """Newest first. A summary quotes its file, so the write role gets only its own."""
        query = select(imports).filter_by(workspace=caller.workspace).order_by(imports.c.id.desc())
        if not caller.may("edit"):
            query = query.where(imports.c.job["created_by"].as_string() == caller.name)
        found = []
        for row in await self._database.rows(query.limit(_LISTED)):
            job = msgspec.convert(row.job, ImportJob)
            is_dead = job.state == "running" and row.seen_at < datetime.now(UTC) - _SILENCE
            found.append(replace(job, state="interrupted") if is_dead else job)
        return found

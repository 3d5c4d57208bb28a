"""Taking a backup, for the route and for the command alike."""

import asyncio
import secrets
import time
from collections.abc import Awaitable, Callable
from datetime import UTC, datetime
from pathlib import Path
from typing import IO

from clickhouse import dump
from clickhouse.connection import ClickHouse
from database import tables
from database.connection import Database
from schemas.problems import Unavailable
from services.backup import archive, snapshot
from spool.folder import segment_names
from streams.kafka import STAGES, Kafka

STALLED_SECONDS = 30


async def settle(spool: Path, kafka: Kafka | None) -> None:
    """Waits until the clicks that are on their way now have reached the history."""
    segments = set(await asyncio.to_thread(segment_names, spool))

    def in_spool() -> int:
        segments.intersection_update(segment_names(spool))
        return sum(_holds_clicks(spool / name) for name in segments)

    await _outwait(lambda: asyncio.to_thread(in_spool), f"the spool {spool}. The log says why")
    if kafka:
        await asyncio.sleep(1)  # For other machines to seal and ship their open segments.
        for stage in ("enrich", "store"):
            await _outwait_stage(kafka, stage)


def _holds_clicks(segment: Path) -> bool:
    try:
        return segment.stat().st_size > 0
    except FileNotFoundError:
        return False


async def _outwait_stage(kafka: Kafka, stage: str) -> None:
    then = await kafka.positions(stage, STAGES[stage])

    async def left() -> int:
        now = await kafka.positions(stage, STAGES[stage])
        return sum(max(0, position.end - now[n].next) for n, position in then.items())

    await _outwait(left, f"Kafka. Is `hopcount stream {stage}` running?")


async def _outwait(left: Callable[[], Awaitable[int]], where: str) -> None:
    """A long backlog is waited for as long as it shrinks."""
    least, deadline = None, 0.0
    while count := await left():
        if least is None or count < least:
            least, deadline = count, time.monotonic() + STALLED_SECONDS
        elif time.monotonic() > deadline:
            raise Unavailable(f"A backup would lack clicks that are stuck in {where}")
        await asyncio.sleep(0.1)


async def write_backup(
    database: Database, history: ClickHouse, scratch: Path, target: IO[bytes], *, salt: bool
) -> None:
    began = datetime.now(UTC)
    with archive.workspace(scratch) as folder:
        # The history first, so that every click in it has its link.
        await dump.dump(history, folder)
        holds = await snapshot.dump(database, folder, salt=salt)
        manifest = archive.Manifest(
            version=archive.VERSION,
            links_version=tables.VERSION,
            history_version=dump.VERSION,
            id=secrets.token_hex(16),
            created_at=began,
            holds=holds,
            files=len(list(folder.iterdir())),
        )
        await asyncio.to_thread(archive.pack, manifest, folder, target)

"""Waiting for the clicks that are on their way, so that a backup holds them."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from pathlib import Path

from schemas.problems import Unavailable
from spool.folder import opened_at, segment_names
from streams.kafka import STAGES, Kafka

STALLED_SECONDS = 30


async def settle(spool: Path, kafka: Kafka | None) -> None:
    """Waits until the clicks that are on their way now have reached the history."""
    newest = max(map(opened_at, await asyncio.to_thread(segment_names, spool)), default="")

    def in_spool() -> int:
        # By time and not by name, as a segment may move into a pack meanwhile.
        names = (name for name in segment_names(spool) if opened_at(name) <= newest)
        return sum(_holds_clicks(spool / name) for name in names)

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

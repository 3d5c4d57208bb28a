"""Removing clicks for good: first a mark that inserts honour, then the rows."""

import asyncio
from datetime import datetime

from clickhouse.clock import floor_millis, horizon, instant
from clickhouse.connection import ClickHouse
from clickhouse.workloads import WORKLOADS
from schemas.problems import Unavailable

ALL_LINKS = 0


async def erase(ch: ClickHouse, link_id: int, through: datetime) -> None:
    """Deletes a link's hits up to and including `through`. Safe to repeat."""
    await _remove(ch, link_id, through, "link_id = {link:UInt64} AND time <= " + instant("through"))


async def expire(ch: ClickHouse, through: datetime) -> None:
    """Deletes every link's hits up to and including `through`."""
    await _remove(ch, ALL_LINKS, through, "time <= " + instant("through"))


async def _remove(ch: ClickHouse, link_id: int, through: datetime, condition: str) -> None:
    parameters = {"link": link_id, "through": floor_millis(through)}
    await ch.execute(
        "write", "INSERT INTO erasures SELECT {link:UInt64}, {through:Int64}", parameters
    )
    await _outwait_inserts(ch)
    # A mutation touches every part, so it is worth looking first.
    if await ch.rows("bulk", f"SELECT 1 FROM stored_hits WHERE {condition} LIMIT 1", parameters):
        # DELETE FROM would only hide the rows.
        await ch.execute("bulk", f"ALTER TABLE stored_hits DELETE WHERE {condition}", parameters)


async def _outwait_inserts(ch: ClickHouse) -> None:
    """Inserts that began before the mark may not have seen it."""
    marked, settled = await horizon(ch, "quick")
    try:
        async with asyncio.timeout(2 * WORKLOADS["write"].seconds):
            while settled < marked:
                await asyncio.sleep(0.01)
                _, settled = await horizon(ch, "quick")
    except TimeoutError:
        raise Unavailable("An insert into ClickHouse is stuck, so erasing must wait.") from None

"""The point up to which the history is complete, whichever of its servers is asked.

A row is stamped while its insert runs, by the server that stores it. It appears when that insert
ends, and on other replicas later still. So whoever reads in order of storage must stop short.
"""

import asyncio

from clickhouse.cluster import on_each_server
from clickhouse.connection import ClickHouse, Refused
from clickhouse.replicas import outwait_replicas
from clickhouse.server import peers
from clickhouse.workloads import WORKLOADS, WorkloadName
from schemas.problems import Unavailable

_NOW = "toUnixTimestamp64Micro(now64(6))"
# `now64` is fixed before `elapsed` is read, so the estimate of an insert's start errs early.
# An insert that another server passed on has no current database, but names it.
# One of rollups stores no hit, and may take long.
_RUNNING = f"""
SELECT {_NOW} AS now, now - toInt64(ceil(max(elapsed) * 1e6)) - 1000 AS settled
FROM system.processes
WHERE query_kind = 'Insert' AND (current_database = {{database:String}}
    OR NOT is_initial_query AND position(query, {{database:String}}))
    AND NOT match(query, '^[[:space:]]*INSERT INTO [^ ]*rollup_')
"""
_STUCK = "An insert into ClickHouse is stuck, so this must wait."


async def horizon(ch: ClickHouse) -> int:
    """Microseconds since the epoch. Every server has all rows that are stamped before then.

    Raises `Unavailable` while a server is away, as it may hold rows that the others lack.
    """
    _, settled = await _ended_inserts(ch, "quick")
    await outwait_replicas(ch, "quick")
    return settled


async def outwait_inserts(ch: ClickHouse) -> None:
    """Returns once every server has all that inserts begun before the call have stored."""
    try:
        async with asyncio.timeout(2 * WORKLOADS["write"].seconds):
            called, settled = await _ended_inserts(ch, "write")
            while settled < called:
                await asyncio.sleep(0.01)
                _, settled = await _ended_inserts(ch, "write")
    except TimeoutError:
        raise Unavailable(_STUCK) from None
    await outwait_replicas(ch, "write")


async def _ended_inserts(ch: ClickHouse, patience: WorkloadName) -> tuple[int, int]:
    """The fastest server's clock, and a time before which every insert has ended."""
    servers = await peers(ch)
    if not servers.visible:
        return await _queue_behind_inserts(ch, patience)
    sql = on_each_server(servers.cluster, _RUNNING) if servers.cluster else _RUNNING
    rows = await ch.rows("quick", sql, {"database": ch.database})
    return max(now for now, _ in rows), min(settled for _, settled in rows)


async def _queue_behind_inserts(ch: ClickHouse, workload: WorkloadName) -> tuple[int, int]:
    """For a user with no grant beyond its database. New inserts pause meanwhile."""
    [[now]] = await ch.rows("quick", f"SELECT {_NOW}")
    seconds = WORKLOADS[workload].seconds / 2
    # The table holds nothing and refuses this, but first takes the lock that inserts share.
    sql = f"TRUNCATE TABLE incoming_hits SETTINGS lock_acquire_timeout = {seconds}"
    try:
        await ch.execute(workload, sql)
    except Refused as error:
        if error.name == "DEADLOCK_AVOIDED":
            raise Unavailable(_STUCK) from None
        if error.name != "NOT_IMPLEMENTED":
            raise
    return now, now

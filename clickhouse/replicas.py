"""Waiting until each replica has what the others had.

SYSTEM SYNC REPLICA ON CLUSTER would do that too, but its turn comes only after any long erasure.
"""

import asyncio
from collections.abc import Sequence
from typing import NamedTuple

from clickhouse.cluster import local, on_each_server
from clickhouse.connection import ClickHouse
from clickhouse.workloads import WORKLOADS, WorkloadName
from schemas.problems import Unavailable

_TABLES = [*map(local, ("stored_hits", "erasures", "rollup_days", "rollup_totals"))]
_POLL_SECONDS = 0.1
_STATES = """
SELECT
    zookeeper_path, replica_name, toUnixTimestamp(now()), is_readonly OR zookeeper_exception != '',
    total_replicas, log_max_index, log_pointer, inserts_in_queue,
    toUnixTimestamp(inserts_oldest_time)
FROM system.replicas WHERE database = {database:String} AND has({tables:Array(String)}, table)
"""


class Replica(NamedTuple):
    """Of one table on one shard. Its inserts are entries of a log, which each replica queues."""

    path: str
    name: str
    now: int
    is_cut_off: bool  # Then what follows is not known.
    replicas: int
    last_entry: int  # Also 0 while the log is empty.
    next_entry: int  # The first that it has not queued.
    unfetched: int
    oldest_unfetched: int  # In whole seconds, by the clock of the replica that has it.


async def outwait_replicas(ch: ClickHouse, patience: WorkloadName) -> None:
    if not ch.cluster:
        return
    first = latest = await _states(ch, ch.cluster)
    if all(each.replicas == 1 for each in first):
        return
    late = sorted({each.name for each in first})
    try:
        async with asyncio.timeout(WORKLOADS[patience].seconds / 2):
            while True:
                earlier, latest = latest, await _states(ch, ch.cluster)
                if not (late := behind(first, earlier, latest)):
                    return
                await asyncio.sleep(_POLL_SECONDS)
    except TimeoutError:
        names = ", ".join(late)
        raise Unavailable(f"These replicas of ClickHouse are behind: {names}.") from None


def behind(
    first: Sequence[Replica], earlier: Sequence[Replica], latest: Sequence[Replica]
) -> list[str]:
    """The replicas that may still lack something that was stored before the `first` reading.

    A reading looks at a queue before it looks at the log. So an entry counts as fetched only if it
    had been queued by an `earlier` one.
    """
    began = max(each.now for each in first)
    ends: dict[str, int] = {}
    for each in first:
        end = each.last_entry + 1 if each.last_entry else each.next_entry
        ends[each.path] = max(end, ends.get(each.path, 0))
    late = [each for each in first if each.is_cut_off]
    late += (each for each in earlier if each.next_entry < ends.get(each.path, 0))
    late += (
        each
        for each in latest
        if each.is_cut_off or (each.unfetched and each.oldest_unfetched <= began)
    )
    return sorted({each.name for each in late})


async def _states(ch: ClickHouse, cluster: str) -> list[Replica]:
    parameters = {"database": ch.database, "tables": _TABLES}
    rows = await ch.rows("quick", on_each_server(cluster, _STATES), parameters)
    return [Replica(*row) for row in rows]

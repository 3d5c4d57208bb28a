"""Instants as the history keeps them, and the point up to which it is complete."""

from datetime import UTC, datetime, timedelta

from clickhouse.connection import ClickHouse
from clickhouse.workloads import WorkloadName

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MILLISECOND = timedelta(milliseconds=1)

# `now64` is fixed before `elapsed` is read, so the estimate of an insert's start errs early.
_HORIZON = """
SELECT toUnixTimestamp64Micro(now64(6)) AS now, now - toInt64(ceil(max(elapsed) * 1e6)) - 1000
FROM system.processes
WHERE query_kind = 'Insert' AND current_database = currentDatabase()
"""


def floor_millis(moment: datetime) -> int:
    return (moment - _EPOCH) // _MILLISECOND


def ceil_millis(moment: datetime) -> int:
    return -((_EPOCH - moment) // _MILLISECOND)


def from_millis(millis: int) -> datetime:
    return _EPOCH + millis * _MILLISECOND


def instant(parameter: str) -> str:
    """SQL for a bound parameter that holds milliseconds since the epoch."""
    return f"fromUnixTimestamp64Milli({{{parameter}:Int64}}, 'UTC')"


async def horizon(ch: ClickHouse, workload: WorkloadName) -> tuple[int, int]:
    """ClickHouse's clock, and a time before which every insert has ended, in microseconds.

    A row is stamped while its insert runs, but appears only when that ends. So rows stamped
    before the horizon are all there, and no more will come.
    """
    [[now, settled]] = await ch.rows(workload, _HORIZON)
    return now, settled

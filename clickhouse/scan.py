"""Reading any number of hits a page at a time, with no query left open between pages."""

from collections.abc import AsyncIterator, Sequence
from typing import Any

from clickhouse.clock import instant
from clickhouse.connection import ClickHouse
from clickhouse.selection import Condition
from clickhouse.workloads import WorkloadName
from clickhouse.writer import CLICK_COLUMNS

# A row is a click's fields, which begin with the sort key, and then its version.
ROW_COLUMNS = (*CLICK_COLUMNS, "version")
ROW = ", ".join("toUnixTimestamp64Milli(time)" if name == "time" else name for name in ROW_COLUMNS)
PAGE_ROWS = 20_000


def after(name: str) -> str:
    """Hits past a sort key. Spelled out, since the index is of no use to a comparison of tuples."""
    link, time = f"{{{name}0:UInt64}}", instant(f"{name}1")
    return f"""(link_id > {link} OR link_id = {link} AND (time > {time} OR time = {time}
        AND (segment, position) > ({{{name}2:UInt64}}, {{{name}3:UInt32}})))"""


def key_values(name: str, row: Sequence[Any]) -> dict[str, object]:
    """The parameters of `after`, from a row that begins with the sort key."""
    return {f"{name}{place}": value for place, value in enumerate(row[:4])}


async def months(ch: ClickHouse, workload: WorkloadName, chosen: Condition) -> list[int]:
    """The UTC months, as YYYYMM, in which there is a chosen hit."""
    sql = f"SELECT DISTINCT toYYYYMM(time) FROM stored_hits WHERE {chosen.sql}"
    return sorted(month for [month] in await ch.rows(workload, sql, chosen.parameters))


async def scan(ch: ClickHouse, chosen: Condition) -> AsyncIterator[Sequence[list[Any]]]:
    """Each hit once, month by month (UTC), and within a month by link and then time."""
    # A month is a partition, so a page has only a few parts to merge.
    for month in await months(ch, "bulk", chosen):
        done: dict[str, object] = {}
        while True:
            sql = f"""
                SELECT {ROW} FROM stored_hits FINAL
                WHERE toYYYYMM(time) = {{month:UInt32}}
                    AND {after("done") if done else 1} AND {chosen.sql}
                ORDER BY link_id, time, segment, position LIMIT {{rows:UInt32}}
            """
            parameters = {**chosen.parameters, **done, "month": month, "rows": PAGE_ROWS}
            rows = await ch.rows("bulk", sql, parameters)
            if rows:
                done = key_values("done", rows[-1])
                yield rows
            if len(rows) < PAGE_ROWS:
                break

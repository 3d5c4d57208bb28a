import asyncio
import itertools
import re
from contextlib import asynccontextmanager
from datetime import UTC, datetime

import pytest
from msgspec.structs import replace

from clickhouse.clock import floor_millis
from clickhouse.feed import read_clicks
from clickhouse.stats import report
from clickhouse.writer import write_columns
from schemas.click import Click, columns_of
from schemas.link import Link
from schemas.stats import StatsQuery, parse_query

NOW = datetime(2026, 10, 26, 12, tzinfo=UTC)
LINK = 1_800_000_000_000_001
OTHER = LINK + 1
ALL = StatsQuery()
BOT = {"bot_name": "curl", "bot_kind": "script"}

ON_SERVER = [pytest.mark.servers, pytest.mark.xdist_group("history-server")]
ON_SHARDS = [pytest.mark.servers, pytest.mark.xdist_group("history-sharded")]

_positions = itertools.count()


def click(at=NOW, link_id=LINK, **fields):
    """A click with an id of its own."""
    moment = datetime.fromisoformat(at) if isinstance(at, str) else at
    return Click(link_id, floor_millis(moment), 2**64 - 1, next(_positions), **fields)


async def write_clicks(ch, clicks):
    await write_columns(ch, [columns_of(clicks)])


def link(link_id=LINK, revision=LINK, code="sale", **fields):
    fields = {"long_url": "https://example.com/", "created_at": NOW, "created_by": "admin"} | fields
    return Link(id=link_id, revision=revision, code=code, **fields)


async def ask(ch, link_id=None, now=NOW, **params):
    """A report from URL parameters, where `start` stands for `from`."""
    params = {"from" if name == "start" else name: value for name, value in params.items()}
    return await report(ch, replace(parse_query(params), link_id=link_id), now)


def ids(hits):
    return [f"ffffffffffffffff-{hit.position}" for hit in hits]


async def drain(ch, cursor=None, query=ALL, limit=2, bots=True):
    found = []
    while True:
        page = await read_clicks(ch, query, cursor, limit, bots)
        assert len(page.items) <= limit
        found += [item.id for item in page.items]
        cursor = page.next
        if not page.more:
            return found, cursor


async def on_holders(ch, sql):
    """Runs on each server, where <name> stands for the part of a table that it holds."""
    sql = re.sub(r"<(\w+)>", r"\1_local" if ch.cluster else r"\1", sql)
    if not sql.startswith("SELECT"):
        return [await holder.execute("bulk", sql) for holder in ch.holders]
    return [row for holder in ch.holders for row in await holder.rows("quick", sql)]


async def stored_rows(ch):
    """Every copy on disk, even a hidden one."""
    sql = (
        "SELECT sum(rows) FROM system.parts "
        "WHERE database = currentDatabase() AND table = '<stored_hits>' AND active"
    )
    return sum(count for [count] in await on_holders(ch, sql))


async def stop_merges(ch):
    await on_holders(ch, "SYSTEM STOP MERGES <stored_hits>")


async def merge(ch):
    await on_holders(ch, "SYSTEM START MERGES <stored_hits>")
    await on_holders(ch, "OPTIMIZE TABLE <stored_hits> FINAL")


@asynccontextmanager
async def slow_insert(ch, hit):
    """Runs the block while an insert on the last server has its stamp, but has not ended."""
    holder, table = ch.holders[-1], "incoming_hits_local" if ch.cluster else "incoming_hits"
    sql = f"""
        INSERT INTO {table} (link_id, time, segment, position, version)
        SELECT {hit.link_id}, {hit.time}, {hit.segment}, {hit.position},
            -toUnixTimestamp64Micro(now64(6))
        FROM numbers(1) WHERE NOT sleepEachRow(2)
    """
    insert = asyncio.create_task(holder.execute("bulk", sql))
    running = "SELECT 1 FROM system.processes WHERE query_kind = 'Insert' AND elapsed > 0.1"
    while not insert.done() and not await holder.rows("quick", running):
        await asyncio.sleep(0.01)
    assert not insert.done(), insert.exception()
    yield
    await insert

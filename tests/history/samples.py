import asyncio
import itertools
from contextlib import asynccontextmanager
from datetime import UTC, datetime

from msgspec.structs import replace

from clickhouse.clock import floor_millis
from clickhouse.stats import report
from clickhouse.writer import write_columns
from schemas.click import Click, columns_of
from schemas.link import Link
from schemas.stats import parse_query

NOW = datetime(2026, 10, 26, 12, tzinfo=UTC)
LINK = 1_800_000_000_000_001
OTHER = LINK + 1
BOT = {"bot_name": "curl", "bot_kind": "script"}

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


async def stored_rows(ch):
    """Every copy on disk, even a hidden one."""
    [[count]] = await ch.rows(
        "quick",
        "SELECT sum(rows) FROM system.parts "
        "WHERE database = currentDatabase() AND table = 'stored_hits' AND active",
    )
    return count


async def stop_merges(ch):
    await ch.execute("write", "SYSTEM STOP MERGES stored_hits")


async def merge(ch):
    await ch.execute("write", "SYSTEM START MERGES stored_hits")
    await ch.execute("bulk", "OPTIMIZE TABLE stored_hits FINAL")


@asynccontextmanager
async def slow_insert(ch, hit):
    """Runs the block while an insert has its stamp, but has not ended."""
    sql = """
        INSERT INTO stored_hits (link_id, time, segment, position, version)
        SELECT {link:UInt64}, fromUnixTimestamp64Milli({time:Int64}), {segment:UInt64},
            {position:UInt32}, -toUnixTimestamp64Micro(now64(6))
        WHERE NOT EXISTS (SELECT 1 FROM numbers(1) WHERE sleep(2))
    """
    names = {"link": hit.link_id, "time": hit.time, "segment": hit.segment}
    insert = asyncio.create_task(ch.execute("bulk", sql, names | {"position": hit.position}))
    running = "SELECT 1 FROM system.processes WHERE query_kind = 'Insert' AND elapsed > 0.1"
    while not insert.done() and not await ch.rows("quick", running):
        await asyncio.sleep(0.01)
    assert not insert.done(), insert.exception()
    yield
    await insert

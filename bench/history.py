"""Reports on a large history: `python -m bench.history [--clicks N] [--folder DIR]`.

A year of hits on a million links is generated inside the embedded engine, in order of time and
with no forced merge. One link has a tenth of them, and one batch in ten is partly replayed.
"""

import argparse
import asyncio
import statistics
import tempfile
import time
from collections.abc import Awaitable, Callable
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from clickhouse.clock import floor_millis
from clickhouse.connection import ClickHouse
from clickhouse.live import LiveHistory
from clickhouse.migrate import migrate
from clickhouse.stats import report
from clickhouse.writer import write_columns
from schemas.click import Click, columns_of
from schemas.stats import StatsQuery

LINKS = 1_000_000
FIRST_LINK = 1_800_000_000_000_000
VIRAL = FIRST_LINK + LINKS // 2
ORDINARY = FIRST_LINK + LINKS // 3
ORDINARY_HITS = 1_000
BATCH = 500_000
YEAR_MILLIS = 365 * 86_400_000
# Hit n is a bot's if n divides by this.
BOT_EVERY = 13
BREAKDOWNS = ("country", "referrer", "browser", "os", "device")

_GENERATE = f"""
INSERT INTO incoming_hits (
    link_id, time, segment, position, visitor, agent, bot_name, bot_kind,
    browser, os, device, country, region, city, referrer, channel, language
)
WITH
    number AS n,
    {{start:Int64}} + intDiv(n * {YEAR_MILLIS}, {{clicks:UInt64}}) AS millis,
    -- About a fifth of the hits are by a visitor who has already come that day.
    cityHash64(intDiv(millis, 86400000), intDiv(n, 1000), intHash64(n) % 200, n % 10) AS who,
    (salt, size) -> toString(toUInt32(size * pow(cityHash64(who, salt) / 2e19, 3))) AS skewed,
    {FIRST_LINK} + intHash64(n) % {LINKS} AS any_link
SELECT
    multiIf(
        n % 10 = 0, {VIRAL},
        n % {{ordinary_every:UInt64}} = 1, {ORDINARY},
        any_link IN ({VIRAL}, {ORDINARY}), any_link + 1,
        any_link
    ),
    millis, intHash64(intDiv(n, 1000)), n % 1000, who,
    'Mozilla/5.0 (Linux; Android 14) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/'
        || skewed(1, 5000) || '.0.0.0 Mobile Safari/537.36',
    if(n % {BOT_EVERY} = 0, 'curl', ''), if(n % {BOT_EVERY} = 0, 'script', ''),
    'browser ' || skewed(2, 40), 'os ' || skewed(3, 12), 'device ' || skewed(4, 3),
    skewed(5, 200), 'region ' || skewed(5, 2000), 'city ' || skewed(5, 20000),
    skewed(6, 2000) || '.example', 'channel ' || skewed(6, 6), skewed(7, 60)
FROM numbers({{first:UInt64}}, {{count:UInt64}})
"""


async def generate(ch: ClickHouse, clicks: int, now: datetime) -> None:
    shape = {
        "start": floor_millis(now) - YEAR_MILLIS,
        "clicks": clicks,
        "ordinary_every": clicks // ORDINARY_HITS,
    }
    for batch, first in enumerate(range(0, clicks, BATCH)):
        count = min(BATCH, clicks - first)
        await ch.execute("bulk", _GENERATE, shape | {"first": first, "count": count})
        if batch % 10 == 9:
            await ch.execute("bulk", _GENERATE, shape | {"first": first, "count": count // 10})


def expected(hits: range) -> tuple[int, int]:
    """People and bots among these hits, worked out without the engine."""
    bots = sum(
        len(hits[i::BOT_EVERY]) for i, n in enumerate(hits[:BOT_EVERY]) if n % BOT_EVERY == 0
    )
    return len(hits) - bots, bots


async def measure(
    name: str,
    run: Callable[[], Awaitable[tuple[int, int]]],
    want: tuple[int, int],
    repeats: int,
    before: Callable[[], Awaitable[None]] | None = None,
) -> None:
    walls, cpus = [], []
    for _ in range(repeats):
        if before:
            await before()
        wall, cpu = time.perf_counter(), time.process_time()
        got = await run()
        walls.append((time.perf_counter() - wall) * 1000)
        cpus.append((time.process_time() - cpu) * 1000)
        if got != want:
            raise SystemExit(f"{name}: counted {got} people and bots, not {want}")
    medians = f"{statistics.median(walls):>12,.1f}{statistics.median(cpus):>10,.1f}"
    print(f"{name:<46}{sum(want):>12,}{medians}", flush=True)


async def measure_reports(ch: ClickHouse, clicks: int, now: datetime) -> None:
    ordinary = expected(range(1, clicks, clicks // ORDINARY_HITS))
    viral = expected(range(0, clicks, 10))
    recent = expected(range(-(-clicks * 335 // 365), clicks))
    history = LiveHistory(ch)

    def stats(query: StatsQuery) -> Callable[[], Awaitable[tuple[int, int]]]:
        async def run() -> tuple[int, int]:
            found = await report(ch, replace(query, by=BREAKDOWNS), now)
            if sum(bucket.clicks for bucket in found.series) != found.clicks:
                raise SystemExit("The series does not add up to the total")
            return found.clicks, found.bots

        return run

    def live(link_id: int, cold: bool = False) -> Callable[[], Awaitable[tuple[int, int]]]:
        async def run() -> tuple[int, int]:
            reader = LiveHistory(ch) if cold else history
            tally = await reader.read(link_id, floor_millis(now) // 60_000 - 120, None)
            return (
                tally.clicks + sum(people for people, _ in tally.minutes.values()),
                tally.bots + sum(bots for _, bots in tally.minutes.values()),
            )

        return run

    month = StatsQuery(start=now - timedelta(30), end=now)
    big = StatsQuery(link_id=VIRAL)
    title = "Series and five breakdowns, or live count"
    print(f"{title:<46}{'hits':>12}{'median ms':>12}{'CPU ms':>10}")
    await measure("Ordinary link", stats(StatsQuery(link_id=ORDINARY)), ordinary, 15)
    await measure("Viral link, clicks", stats(replace(big, visitors=False)), viral, 5)
    await measure("Viral link, exact visitors", stats(big), viral, 3)
    await measure("All links, 30 days, clicks", stats(replace(month, visitors=False)), recent, 5)
    await measure("All links, 30 days, exact visitors", stats(month), recent, 3)
    await measure("Live, ordinary link, first read", live(ORDINARY, cold=True), ordinary, 15)
    await measure("Live, ordinary link", live(ORDINARY), ordinary, 31)
    await measure("Live, viral link, first read", live(VIRAL, cold=True), viral, 3)
    await measure("Live, viral link", live(VIRAL), viral, 31)
    clicked = partial(write_columns, ch, [columns_of([Click(VIRAL, floor_millis(now), 1, 1)])])
    want = viral[0] + 1, viral[1]
    await measure("Live, viral link, after each write", live(VIRAL), want, 15, before=clicked)


async def measure_writes(ch: ClickHouse, now: datetime, size: int = 20_000) -> None:
    costs = []
    for segment in range(7):
        batch = [
            Click(
                n % 5000 + 1,
                floor_millis(now) - n,
                segment,
                n,
                visitor=hash(str(n)) % 2**64,
                agent=f"Mozilla/5.0 (Linux; Android 14) AppleWebKit/537.36 Chrome/{n % 500}.0.0.0",
                browser="Chrome",
                os="Android",
                device="mobile",
                country="DE",
                referrer=f"{n % 300}.example",
                channel="other",
            )
            for n in range(size)
        ]
        columns = columns_of(batch)
        began = time.process_time()
        await write_columns(ch, [columns])
        costs.append((time.process_time() - began) / size)
    print(f"Writing in batches of {size:,}: {statistics.median(costs) * 1e6:.1f} µs of CPU a click")


async def run(clicks: int, parent: Path | None) -> None:
    now = datetime.now(UTC).replace(microsecond=0)
    with tempfile.TemporaryDirectory(prefix="hopcount-history-", dir=parent) as folder:
        ch = ClickHouse.embedded(folder)
        try:
            await migrate(ch)
            await generate(ch, clicks, now)
            [[parts, size]] = await ch.rows(
                "quick",
                "SELECT count(), sum(bytes_on_disk) FROM system.parts "
                "WHERE active AND table = 'stored_hits'",
            )
            print(f"{clicks:,} hits in {parts} parts, {size / clicks:.0f} bytes a hit")
            await measure_reports(ch, clicks, now)
            await measure_writes(ch, now)
        finally:
            await ch.close()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--clicks", type=int, default=10_000_000, help="a multiple of 10,000")
    parser.add_argument("--folder", type=Path, help="where to put the temporary history")
    options = parser.parse_args()
    if options.clicks <= 0 or options.clicks % 10_000:
        parser.error("--clicks must be a multiple of 10,000")
    asyncio.run(run(options.clicks, options.folder))


if __name__ == "__main__":
    main()

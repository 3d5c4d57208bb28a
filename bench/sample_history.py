"""A year of made-up hits on a history's links: `python -m bench.sample_history FOLDER HITS`.

They come in order of time, up to now, and no merge is forced. One link has a tenth of them, and one
batch in ten is partly replayed. A third argument leaves the other links only that many last days.
"""

import asyncio
import sys
import time

from clickhouse.connection import ClickHouse

LARGE, ORDINARY = 5000, 3333  # Their places among the links.
ORDINARY_HITS = 1_000
BATCH = 500_000
DAYS = 365
# Hit n is a bot's if n divides by this.
BOT_EVERY = 13

_GENERATE = f"""
INSERT INTO incoming_hits (
    link_id, time, segment, position, visitor, agent, bot_name, bot_kind,
    browser, os, device, country, region, city, referrer, channel, language
)
WITH
    {{first:UInt64}} + number * {{step:UInt64}} AS n,
    {{start:Int64}} + toInt64(intDiv(toUInt128(n) * {{span:UInt64}}, {{clicks:UInt64}})) AS millis,
    -- About a fifth of the hits are by a visitor who has already come that day.
    cityHash64(intDiv(millis, 86400000), intDiv(n, 1000), intHash64(n) % 200, n % 10) AS who,
    (salt, size) -> toString(toUInt32(size * pow(cityHash64(who, salt) / 2e19, 3))) AS skewed,
    (SELECT arraySort(groupArray(id)) FROM stored_links FINAL) AS ids,
    intHash64(n) % length(ids) AS any_link
SELECT
    ids[1 + multiIf(
        n % 10 = 0, {LARGE},
        n % {{ordinary_every:UInt64}} = 1, {ORDINARY},
        any_link IN ({LARGE}, {ORDINARY}), any_link + 1,
        any_link
    )],
    millis, intHash64(intDiv(n, 1000)), n % 1000, who,
    'Mozilla/5.0 (Linux; Android 14) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/'
        || skewed(1, 5000) || '.0.0.0 Mobile Safari/537.36',
    if(n % {BOT_EVERY} = 0, 'curl', ''), if(n % {BOT_EVERY} = 0, 'script', ''),
    'browser ' || skewed(2, 40), 'os ' || skewed(3, 12), 'device ' || skewed(4, 3),
    skewed(5, 200), 'region ' || skewed(5, 2000), 'city ' || skewed(5, 20000),
    skewed(6, 2000) || '.example', 'channel ' || skewed(6, 6), skewed(7, 60)
FROM numbers({{count:UInt64}})
"""


def expected(hits):
    """People and bots among this range of hits, worked out without the engine."""
    bots = sum(
        len(hits[i::BOT_EVERY]) for i, n in enumerate(hits[:BOT_EVERY]) if n % BOT_EVERY == 0
    )
    return len(hits) - bots, bots


def made(clicks, whole_days):
    """The ranges of hits that there are: the large link's alone, and then all."""
    border = clicks * (DAYS - whole_days) // DAYS // 10 * 10
    return range(0, border, 10), range(border, clicks)


async def generate(folder, clicks, whole_days=DAYS):
    ch, span = ClickHouse.embedded(folder), DAYS * 86_400_000
    shape = {"start": int(time.time() * 1000) - span, "span": span, "clicks": clicks}
    shape["ordinary_every"] = clicks // ORDINARY_HITS
    try:
        for hits in made(clicks, whole_days):
            for number, place in enumerate(range(0, len(hits), BATCH)):
                batch = hits[place : place + BATCH]
                these = shape | {"first": batch.start, "step": batch.step}
                await ch.execute("bulk", _GENERATE, these | {"count": len(batch)})
                if number % 10 == 9:
                    await ch.execute("bulk", _GENERATE, these | {"count": len(batch) // 10})
    finally:
        await ch.close()


if __name__ == "__main__":
    asyncio.run(generate(sys.argv[1], *map(int, sys.argv[2:])))

"""Five thousand real requests, through each shape and a restart."""

import asyncio
import json
from collections import Counter

import aiohttp

from schemas.dimensions import BOT_DIMENSIONS, DIMENSIONS
from tests.install import Install, breakdown, eventually, totals


async def replay(url, visits):
    async def send(visit):
        headers = {
            "User-Agent": visit["user_agent"] or "",
            "Referer": visit["referrer"] or "",
            "X-Forwarded-For": visit["ip"],
        }
        async with session.request(
            visit["method"], url, headers=headers, allow_redirects=False
        ) as response:
            return response.status

    async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=16)) as session:
        return Counter(await asyncio.gather(*map(send, visits)))


def test_every_request_is_counted_once(shape, shared_data, tmp_path):
    visits = [json.loads(line) for line in (shared_data / "visits.jsonl").read_text().splitlines()]
    with Install(tmp_path, **shape()) as hop:
        link = hop.start().shorten()
        code, everything = link["code"], {"by": ",".join(DIMENSIONS), "to": "2199-01-01"}
        everything["interval"] = "month"
        assert asyncio.run(replay(link["short_url"], visits)) == {302: 5000}

        eventually(lambda: sum(totals(hop.stats(code))), 5000)
        report = hop.stats(code, **everything)
        clicks, bots = totals(report)
        assert clicks + bots == 5000
        assert 0 < bots < clicks
        assert totals(hop.live(code)) == (clicks, bots)
        assert sum(bucket["clicks"] for bucket in report["series"]) == clicks
        for name in DIMENSIONS:
            counted = sum(breakdown(report, name).values()) + report["other"][name]
            assert counted == (bots if name in BOT_DIMENSIONS else clicks), name
        assert hop.stats(code, country="")["clicks"] <= 0.05 * clicks

        assert hop.stop() == 0
        hop.start()
        assert hop.stats(code, **everything) == report
        assert totals(hop.live(code)) == (clicks, bots)
        assert hop.visit(code).status_code == 302
        assert hop.shorten()["code"] != code

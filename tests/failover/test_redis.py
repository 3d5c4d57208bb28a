"""Which of Sentinel's servers is read, and when a count is safe."""

import secrets
import time
from contextlib import AsyncExitStack

import redis

from hopcount.runtime.redis_clients import open_redis
from hopcount.sentinel_url import SentinelUrl
from resilience.retry import until_done
from schemas.click import Click, columns_of
from schemas.segment import Enriched
from streams.counters import Counters
from tests.failover.faults import Faults


def test_the_shared_cache_is_read_from_the_replicas(rig):
    def reads(*addresses):
        total = 0
        for host, port in addresses:
            with redis.Redis(host, port, password=rig.password) as server:
                total += server.info("commandstats").get("cmdstat_get", {"calls": 0})["calls"]
        return total

    def figures():
        hits = rig.metric("hopcount_lookups_total", tier="redis")
        return hits, reads(*rig.sentinel.discover_slaves(rig.service)), reads(leader)

    leader = rig.sentinel.discover_master(rig.service)
    codes = [rig.shorten()["code"] for _ in range(8)]
    before = figures()
    for code in codes:  # One worker fills the cache, and the other finds the route there.
        assert rig.destinations(code) == {"https://example.com/"}
    hits, on_replicas, on_leader = (new - old for new, old in zip(figures(), before, strict=True))
    assert on_replicas >= hits > 0
    assert on_leader == 0


async def test_no_count_is_left_on_an_old_leader_and_none_waits_for_dead_replicas(rig, servers):
    link = secrets.randbits(50)

    async def count(position):
        now = time.time()
        segment = Enriched(link, [position], columns_of([Click(link, int(now * 1000), link, 0)]))
        await until_done(lambda: counters.add([segment], now), "The count waits.")

    async with AsyncExitStack() as stack:
        counters = Counters(open_redis(SentinelUrl.parse(rig.settings["REDIS_URL"]), 5, stack))
        faults = stack.enter_context(Faults(servers))
        await count(0)
        old = faults.freeze("redis")
        new = servers.leader("redis")
        servers.thaw(old)  # It takes writes until the Sentinels have noticed.
        await count(1)
        assert rig.in_redis(link) == (2, 0)

        for member in {"redis-1", "redis-2", "redis-3"} - {new}:
            faults.kill(member)
        await count(2)
        assert rig.in_redis(link) == (3, 0)

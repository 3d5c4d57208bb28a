"""The counters, the shared cache and the limits on three nodes, while slots move."""

import asyncio
import secrets
import time
from contextlib import AsyncExitStack, contextmanager
from urllib.parse import urlsplit

import pytest
from redis import Redis, RedisCluster
from redis.crc import key_slot

from hopcount.runtime.redis_clients import open_redis
from links.routing.shared_cache import SharedCache
from resilience.limiter import Limiter
from resilience.shared_limits import SharedLimits
from schemas.click import Click, columns_of
from schemas.problems import SlowDown, Unavailable
from schemas.routing import RouteBatch
from schemas.segment import Enriched
from streams.counters import Counters, first_minute
from tests.faults.load import Load
from tests.faults.outages import down
from tests.install import eventually, free_port

KEYS = [f"/code{n}" for n in range(300)]
OLD, NEW = (dict.fromkeys(KEYS, route) for route in (b"old", b"new"))


class Cluster:
    def __init__(self, url):
        self.url, self.client = url, RedisCluster.from_url(url, socket_timeout=30)
        self.nodes = [node.redis_connection for node in self.client.get_primaries()]

    def keys(self, pattern):
        """Those of each node."""
        return [node.keys(pattern) for node in self.nodes]

    @contextmanager
    def moving(self, key):
        """Moves the key's slot to another node. The body runs when only that key has gone."""
        slot = key_slot(key)
        [source] = [n for n in self.nodes if n.execute_command("CLUSTER COUNTKEYSINSLOT", slot)]
        target = self.nodes[self.nodes.index(source) - 1]
        source_id, target_id = (node.execute_command("CLUSTER MYID") for node in (source, target))
        to = target.get_connection_kwargs()

        def migrate(keys):
            source.migrate(to["host"], to["port"], keys, 0, 30_000, auth=to["password"])

        target.execute_command("CLUSTER SETSLOT", slot, "IMPORTING", source_id)
        source.execute_command("CLUSTER SETSLOT", slot, "MIGRATING", target_id)
        try:
            migrate([key])
            yield
        finally:
            while keys := source.execute_command("CLUSTER GETKEYSINSLOT", slot, 100):
                migrate(keys)
            for node in (target, *self.nodes):
                node.execute_command("CLUSTER SETSLOT", slot, "NODE", target_id)


@pytest.fixture
def cluster(servers):
    cluster = Cluster(servers.urls()["REDIS_URL"])
    with cluster.client:
        yield cluster


@pytest.fixture
async def connect(cluster):
    async with AsyncExitStack() as stack:
        yield lambda url=cluster.url: open_redis(url, 5, stack)


@pytest.fixture
def name():
    return secrets.token_hex(4)


@pytest.fixture
def links():
    first = secrets.randbits(50)
    return range(first, first + 40)


def segment(number, links, positions, now):
    clicks = [Click(links[p % len(links)], int(now * 1000), number, p) for p in positions]
    return [Enriched(number, list(positions), columns_of(clicks))]


async def clicks_of(counters, links, now):
    minutes = [await counters.read(link, first_minute(now)) for link in links]
    return {sum(clicks for clicks, _ in each.values()) for each in minutes}


async def test_counts_are_spread_and_exact_under_replays_while_slots_move(cluster, connect, links):
    agents, now = [Counters(connect()) for _ in range(3)], time.time() - 3600
    await agents[0].add(segment(links[0], links, range(80), now), now)
    held = cluster.keys(f"hopcount:live:{int(now // 60)}:*")
    assert all(held), "one minute is on every node"

    moved = [keys[0] for keys in held]
    for number, key in enumerate(moved, links[1]):
        parts = range(3, 50), range(30, 80), [0, 2, 79]
        await agents[0].add(segment(number, links, range(10, 20), now), now)
        with cluster.moving(key):
            adding = zip(agents, parts, strict=True)
            await asyncio.gather(*(a.add(segment(number, links, p, now), now) for a, p in adding))
        for again in (links[0], number):
            await agents[1].add(segment(again, links, range(80), now), now)
    assert await clicks_of(agents[2], links, now) == {2 * (1 + len(moved))}


async def test_routes_are_spread_and_an_edit_drops_only_its_own(cluster, connect, name):
    cache = SharedCache(connect(), name)
    await cache.fill(RouteBatch(1, OLD), 1)
    assert all(len(keys) > len(KEYS) / 6 for keys in cluster.keys(f"{name}:*"))
    await cache.advance(1, 2, {KEYS[0]: None})
    await cache.fill(RouteBatch(1, OLD), 1)  # From a worker that has not seen the edit.
    assert await cache.read(KEYS, 2) == RouteBatch(2, dict.fromkeys(KEYS[1:], b"old"))


@pytest.mark.parametrize("first", ["*}", "*}:*"], ids=["mark", "entry"])
async def test_an_edit_during_a_move_is_not_undone(cluster, connect, name, first):
    await SharedCache(connect(), name).fill(RouteBatch(1, OLD), 1)

    async def routes():
        found = await SharedCache(connect(), name).read(KEYS, 2)
        return found.routes if found else {}

    with cluster.moving(max(cluster.keys(f"{name}:{first}"))[0]):
        await SharedCache(connect(), name).advance(1, 2, NEW)
        assert await routes() == {}
    assert await routes() == {}
    some = dict.fromkeys(KEYS[::2], b"new")
    await SharedCache(connect(), name).fill(RouteBatch(2, some), 2)
    assert await routes() == some


async def test_a_node_that_returns_from_a_snapshot_gives_no_old_route(
    cluster, connect, servers, name
):
    cache = SharedCache(connect(), name)
    await cache.fill(RouteBatch(1, OLD), 1)
    with Redis.from_url(cluster.url) as node:
        node.save()
        await cache.advance(1, 2, NEW)
        with down(servers, "redis-1"), pytest.raises(Unavailable):
            await Counters(cache_client := connect()).read(1, 0)
        eventually(lambda: node.execute_command("CLUSTER INFO")["cluster_state"], "ok")
        assert node.keys(f"{name}:*}}:*")
    cache = SharedCache(cache_client, name)
    assert await cache.read(KEYS, 2) == RouteBatch(2, {})
    some = dict.fromkeys(KEYS[::2], b"new")
    await cache.fill(RouteBatch(2, some), 2)
    assert await cache.read(KEYS, 2) == RouteBatch(2, some)


async def test_limits_are_shared(cluster, connect, name):
    address = urlsplit(cluster.url).netloc.rpartition("@")[2]
    past_a_dead_node = cluster.url.replace(address, f"127.0.0.1:{free_port()},{address}")
    one, other = (
        Limiter(b"secret", SharedLimits(each)) for each in (connect(), connect(past_a_dead_node))
    )
    for who in map(str, range(20)):
        await one.spend("3/hour", name, who, 2)
        await other.spend("3/hour", name, who)
        with pytest.raises(SlowDown):
            await one.spend("3/hour", name, who)


def test_an_install_counts_each_click_once_while_its_slots_move(rig, cluster):
    with Load(rig) as load:
        link = rig.link_id(load.code)
        for _ in range(3):
            counted = sum(rig.in_redis(link))
            eventually(lambda counted=counted: sum(rig.in_redis(link)) > counted, seconds=120)
            keys = [key for keys in cluster.keys("hopcount:live:*") for key in keys]
            with cluster.moving(max(key for key in keys if cluster.client.hget(key, link))):
                time.sleep(1)
        rig.kill_between_write_and_ack("stream-count")
    rig.check(load)
    rig.edit(load.code, "https://example.com/new")

"""PostgreSQL is gone, frozen or behind."""

import asyncio
import os
import signal
import time
from contextlib import contextmanager

import pytest
from sqlalchemy import func, select

from database.connection import Database
from schemas.problems import Unavailable
from tests.faults.load import Load
from tests.faults.outages import down, frozen, lasting
from tests.install import eventually
from tests.servers import postgres

OLD, NEW = "https://example.com/old", "https://example.com/new"


@pytest.mark.parametrize("outage", [down, frozen])
def test_cached_links_and_the_stream_go_on(cluster, servers, outage):
    capped = cluster.shorten(max_clicks=25)["code"]  # One more than it takes to warm the caches.
    uncached = cluster.shorten()["code"]
    load = Load(cluster)
    link = cluster.link_id(load.code)
    assert len(cluster.destinations(capped) | cluster.destinations(load.code)) == 1
    cluster.settle()
    earlier, _ = cluster.in_redis(link)  # The visits that warmed the caches.
    with outage(servers, "replica"), outage(servers, "postgres"):
        with load, lasting():
            for code in (capped, uncached, "never-existed"):
                assert cluster.visit(code).status_code == 503
            assert cluster.api.post("/urls", json={"long_url": OLD}).status_code == 503
        cluster.settle()
        people, bots = cluster.check_history(load)
        cluster.check_redis(link, (earlier + people, bots))
    assert cluster.shorten()
    for code, status in ((capped, 302), (uncached, 302), ("never-existed", 404)):
        eventually(lambda code=code: cluster.visit(code).status_code, status)


def test_an_enrich_agent_that_starts_without_it_waits(cluster, servers):
    since = len(cluster.log)
    load = Load(cluster)
    with load, down(servers, "postgres"):
        os.kill(cluster.children()["stream-enrich"], signal.SIGKILL)
        cluster.logs("stream-enrich: Clicks wait in Kafka. PostgreSQL", since)
    cluster.check(load)


@contextmanager
def paused_replica(cluster):
    url = cluster.settings["DATABASE_REPLICA_URL"]
    try:
        postgres(url, "SELECT pg_wal_replay_pause()")
        eventually(lambda: postgres(url, "SELECT pg_get_wal_replay_pause_state()")[0][0], "paused")
        yield
    finally:
        postgres(url, "SELECT pg_wal_replay_resume()")


def test_a_lagging_replica(cluster):
    def on_replica(code):
        url = cluster.settings["DATABASE_REPLICA_URL"]
        return [
            row[0] for row in postgres(url, f"SELECT long_url FROM links WHERE code = '{code}'")
        ]

    def replica_answers():
        before, code = cluster.metric("hopcount_lookups_total", tier="replica"), replicated()
        cluster.visit(code)
        return cluster.metric("hopcount_lookups_total", tier="replica") > before

    def replicated():
        code = cluster.shorten(OLD)["code"]
        eventually(lambda: on_replica(code))
        return code

    eventually(replica_answers)
    warm, cold, deleted = replicated(), replicated(), replicated()
    assert cluster.destinations(warm) == {OLD}
    with paused_replica(cluster):
        new = cluster.shorten(NEW)["code"]
        assert cluster.destinations(new) == {NEW}
        cluster.api.ok("DELETE", f"/urls/{deleted}")
        cluster.api.ok("PATCH", f"/urls/{cold}", {"long_url": NEW})
        cluster.edit(warm, NEW)  # Once the workers have seen this, they have seen all three.
        for _ in ("with the caches as they are", "with none"):
            assert cluster.destinations(warm) == cluster.destinations(cold) == {NEW}
            assert cluster.destinations(deleted) == {410}
            cluster.redis.delete(*cluster.redis.scan_iter("hopcount:*:routes:{*}"))
            cluster.kill("redirect-1")
        assert [on_replica(code) for code in (warm, cold, new)] == [[OLD], [OLD], []]


async def test_pooled_connections_do_not_fail_after_a_restart(servers):
    database = Database.postgres(servers.urls()["DATABASE_URL"])
    try:
        await asyncio.gather(*(database.rows(select(func.pg_sleep(0.05))) for _ in range(4)))
        with down(servers, "postgres"):
            await asyncio.sleep(0.2)
        await asyncio.gather(*(database.ping() for _ in range(4)))
    finally:
        await database.close()


async def test_every_call_to_a_frozen_server_ends(servers):
    async def write():
        async with database.write(seconds=0.5):
            pass

    database = Database.postgres(servers.urls()["DATABASE_URL"])
    await asyncio.gather(*(database.rows(select(func.pg_sleep(0.05))) for _ in range(4)))
    with frozen(servers, "postgres"):
        began = time.monotonic()
        calls = [database.rows(select(1), seconds=0.5), *(write() for _ in range(50))]
        outcomes = await asyncio.gather(*calls, return_exceptions=True)
        await asyncio.wait_for(database.close(), 10)
        assert time.monotonic() - began < 10
    assert {type(outcome) for outcome in outcomes} == {Unavailable}

"""What only a cluster has. The other files here also run on it, through its balancer."""

import itertools
import re
from contextlib import nullcontext
from datetime import timedelta
from urllib.parse import urlsplit

import pytest
import requests
from msgspec.structs import replace

from clickhouse import horizon, live
from clickhouse.analyst import run_sql
from clickhouse.cluster import SHARD_KEYS, change, spread
from clickhouse.connection import Refused
from clickhouse.dump import dump
from clickhouse.erasure import erase
from clickhouse.live import LiveHistory
from clickhouse.migrate import MIGRATIONS, check, migrate, statements
from clickhouse.replicas import outwait_replicas
from clickhouse.server import Peers, Unsuitable
from clickhouse.workloads import WORKLOADS
from clickhouse.writer import links_revision, write_links
from schemas.problems import Unavailable
from schemas.stats import StatsQuery
from tests.history.samples import (
    LINK,
    NOW,
    ON_SHARDS,
    ask,
    click,
    drain,
    ids,
    link,
    on_holders,
    slow_insert,
    stop_merges,
    stored_rows,
    write_clicks,
)

pytestmark = [*ON_SHARDS, pytest.mark.parametrize("connect", ["sharded"], indirect=True)]


@pytest.fixture
def first(ch, shards, dial):
    """Always reaches the first shard, while `slow_insert` runs on the other."""
    return dial(shards, ch.database, to="clickhouse-1")


async def test_a_viral_link_is_spread_evenly_and_replays_meet_their_twins(ch):
    await stop_merges(ch)
    hits = [replace(click(), segment=n // 1000) for n in range(4000)]
    await write_clicks(ch, hits)
    # The balancer gives these to either server, and enrichment may have changed its mind.
    for replayed in (hits[::2], hits[::-1]):
        await write_clicks(ch, [replace(hit, country="FR", visitor=7) for hit in replayed])
    shares = await on_holders(ch, "SELECT count() FROM <stored_hits> FINAL")
    assert [1800 < share < 2200 for [share] in shares] == [True, True]
    assert await stored_rows(ch) == 10_000
    assert (await ask(ch)).clicks == 4000
    assert (await ask(ch, country="FR")).clicks == 0


@pytest.mark.parametrize("asks", ["every server", "one server"])
async def test_only_asking_every_server_keeps_a_slow_insert(ch, first, asks, monkeypatch):
    async def alone(_):
        return Peers()

    if asks == "one server":
        monkeypatch.setattr(horizon, "peers", alone)
    monkeypatch.setattr(live, "PATIENCE_SECONDS", None)
    # On a busy machine the insert may end before both have looked, which shows nothing.
    for link_id in itertools.count(LINK):
        counter, query = LiveHistory(first), StatsQuery(link_id=link_id)
        async with slow_insert(ch, click(NOW - timedelta(1), link_id)):
            early, cursor = await drain(first, query=query)
            await counter.read(link_id, 2**40, None)
            was_running = await stored_rows(ch) == link_id - LINK
        if was_running:
            break
    polled = len(early + (await drain(first, cursor, query))[0])
    counted = (await counter.read(link_id, 2**40, None)).clicks
    assert (polled, counted) == ((1, 1) if asks == "every server" else (0, 0))


async def test_erasing_waits_for_an_insert_on_another_server(ch, first):
    async with slow_insert(ch, click()):
        await erase(first, LINK, NOW)
    assert await stored_rows(ch) == 0


async def test_an_insert_that_a_server_passed_on_holds_the_horizon_back(ch, first):
    """It goes on after the server that passed it on has given up."""
    sql = """
        CREATE MATERIALIZED VIEW slow TO erasures_local AS
        SELECT link_id, time AS through FROM incoming_hits_local WHERE sleep(3)
    """
    await ch.holders[1].execute("bulk", sql)
    with pytest.raises(Refused, match="TIMEOUT"):
        await first.execute(
            "write",
            "INSERT INTO incoming_hits (link_id, position) SELECT 1, number FROM numbers(20) "
            "SETTINGS receive_timeout = 1",
        )
    [[now]] = await first.rows("quick", "SELECT toUnixTimestamp64Micro(now64(6))")
    assert await horizon.horizon(first) < now - 500_000


async def test_on_clickhouse_cloud_every_replica_is_asked_with_no_option(ch, shards, dial):
    cloud = dial(shards, ch.database, user="cloud", to="clickhouse-1", query="")
    async with slow_insert(ch, click()):
        settled = await horizon.horizon(cloud)
    [[stamp]] = await ch.rows("quick", "SELECT -version FROM stored_hits")
    assert settled <= stamp < await horizon.horizon(cloud)
    with pytest.raises(Unsuitable, match="needs no cluster"):
        await check(dial(shards, ch.database, user="cloud"))


async def test_while_a_replica_is_away_what_might_skip_clicks_refuses(ch, shards, dial, tmp_path):
    lame = dial(shards, ch.database, query="cluster=lame")
    counter = LiveHistory(lame)
    for count in (1, 2):
        await write_clicks(lame, [click(NOW - timedelta(count))])
        assert (await ask(lame)).clicks == (await counter.read(LINK, 2**40, None)).clicks == count
    for step in (drain(lame), erase(lame, LINK, NOW), dump(lame, tmp_path)):
        with pytest.raises(Unavailable, match=str(shards.port("nobody"))):
            await step


async def test_without_a_shard_there_is_no_figure_and_no_insert_is_lost(ch, first, shards):
    hits = [click() for _ in range(20)]
    shards.kill("clickhouse-2")
    try:
        for step in (write_clicks(ch, hits), ask(ch), run_sql(first, "SELECT count() FROM hits")):
            with pytest.raises(Unavailable):
                await step
    finally:
        shards.start("clickhouse-2")
    await write_clicks(ch, hits)
    assert sorted((await drain(ch, limit=50))[0]) == sorted(ids(hits))


async def test_links_that_reached_only_one_shard_are_copied_again(ch):
    await write_links(ch, [link(n, revision=n) for n in range(1, 41)])
    await ch.holders[0].execute("bulk", "ALTER TABLE stored_links_local DELETE WHERE id > 20")
    assert 10 < await links_revision(ch) <= 20


async def test_replicated_tables_are_accepted_and_a_cut_off_one_is_waited_for(connect, monkeypatch):
    """The statements as they are sent, past the relay. The tables stay read-only here."""
    async with connect() as ch:
        await ch.create_database()
        for sql in (each for path in MIGRATIONS.values() for each in statements(path)):
            for statement in spread(sql, ch.cluster, ch.database, 2):
                with pytest.raises(Refused, match="DDL queries are disabled"):
                    await ch.holders[0].execute("bulk", statement)
                alone = re.sub(" ON CLUSTER '.*?'", "", statement)
                if ".erasures_local" in alone:
                    alone = alone.replace("{shard}", "both")  # So that one has two replicas.
                # A read-only table takes no change, and so lacks the column that an index needs.
                barred = "READ_ONLY|Cannot assign mutation|workspace"
                writes = re.match(r"\s*ALTER TABLE \S*stored_\w+_local ", alone)
                for holder in ch.holders:
                    with pytest.raises(Refused, match=barred) if writes else nullcontext():
                        await holder.execute("bulk", alone)
        sql = "SELECT zookeeper_path FROM system.replicas WHERE database = currentDatabase()"
        plain = {"erasures", "incoming_hits", "history_migrations"}
        assert sorted(path for [path] in await on_holders(ch, sql)) == [
            f"/clickhouse/tables/{shard}/{ch.database}/{table}_local"
            for shard in (1, 2)
            for table in sorted(SHARD_KEYS.keys() - plain)
        ] + 2 * [f"/clickhouse/tables/both/{ch.database}/erasures_local"]
        monkeypatch.setitem(WORKLOADS, "write", replace(WORKLOADS["write"], seconds=2))
        with pytest.raises(Unavailable, match="behind: clickhouse-1, clickhouse-2"):
            await outwait_replicas(ch, "write")


async def test_a_later_migration_can_add_a_column(ch):
    await write_clicks(ch, [click(os="a") for _ in range(9)])
    await change(ch, "bulk", "ALTER TABLE stored_hits ADD COLUMN IF NOT EXISTS first_os String")
    await change(ch, "bulk", "ALTER TABLE stored_hits UPDATE first_os = os WHERE 1")
    assert await ch.rows("quick", "SELECT countIf(first_os = 'a') FROM stored_hits") == [[9]]


async def test_a_shard_that_is_added_meanwhile_parts_no_twins(ch):
    hits = [click() for _ in range(60)]
    await write_clicks(ch, hits)
    sql = "SELECT create_table_query FROM system.tables WHERE database = currentDatabase()"
    [[made]] = await ch.rows("quick", f"{sql} AND name = 'incoming_hits'")
    grown = made.replace("CREATE", "REPLACE").replace("('hopcount'", "('grown'")
    assert "grown" in grown
    await on_holders(ch, grown)
    await write_clicks(ch, hits)
    assert (await ask(ch)).clicks == 60


async def test_a_new_server_gets_our_tables(ch):
    sql = "SELECT create_table_query FROM system.tables WHERE database = currentDatabase()"
    before = await on_holders(ch, sql)
    await ch.holders[0].execute("bulk", f"DROP DATABASE {ch.database} SYNC")
    await ch.holders[1].execute("bulk", "CREATE VIEW theirs AS SELECT 1")
    await migrate(ch)
    await ch.holders[1].execute("bulk", "DROP VIEW theirs")
    assert sorted(await on_holders(ch, sql)) == sorted(before)
    await check(ch)


async def test_a_start_that_changes_nothing_needs_no_replica_that_is_away(connect, shards, dial):
    async with connect() as ch:
        await migrate(ch)
        record = "ALTER TABLE history_migrations MODIFY COMMENT ''"
        await on_holders(ch, record)
        lame = dial(shards, ch.database, query="cluster=lame")
        await migrate(lame)
        await check(lame)


async def test_a_url_that_does_not_fit_the_tables_is_refused(ch, connect, shards, dial):
    refusals = {
        r"is several servers\. Add \?cluster=NAME": {"query": ""},
        r"is on a cluster\. Add \?cluster=NAME": {"query": "", "to": "clickhouse-1"},
        r"weights \[1, 1\], not the cluster default .* \[1\]": {"query": "cluster=default"},
        "knows no cluster named typo": {"query": "cluster=typo"},
    }
    for cause, parts in refusals.items():
        for step in (check, migrate):
            with pytest.raises(Unsuitable, match=cause):
                await step(dial(shards, ch.database, **parts))
    async with connect() as other:
        await migrate(other.holders[1])
        with pytest.raises(Unsuitable, match="made for one server"):
            await migrate(other)


async def test_the_grants_that_it_asks_for_are_enough(connect, shards, dial):
    with pytest.raises(Unsuitable) as caught:
        await migrate(dial(shards, "rented", user="tenant"))
    assert caught.value.detail.endswith(
        "GRANT SELECT ON system.processes, SELECT ON system.clusters, REMOTE, CLUSTER ON *.*, "
        "SELECT ON system.replicas TO `tenant`"
    )
    ch = dial(shards, "rented", user="member")
    await migrate(ch)
    hits = [click() for _ in range(9)]
    await write_clicks(ch, hits)
    await write_links(ch, [link()])
    assert await links_revision(ch) <= LINK
    assert sorted((await drain(ch))[0]) == sorted(ids(hits))
    await erase(ch, LINK, NOW)
    assert (await run_sql(ch, "SELECT count() FROM hits")).rows == [[0]]


async def test_limits_on_a_result_do_not_cut_what_shards_send(connect, shards):
    async with connect("hopcount") as ch:
        await migrate(ch)
        await write_links(ch, [link(), link(LINK + 1, code="idle")])
        await ch.execute(
            "bulk",
            f"INSERT INTO incoming_hits (link_id, position, agent) "
            f"SELECT {LINK}, number, repeat('x', 40) FROM numbers(2200000)",
        )
        sql = """
            SELECT code, count(agent), max(length(agent))
            FROM clicks RIGHT JOIN links ON links.id = link_id GROUP BY code ORDER BY code
        """
        assert (await run_sql(ch, sql)).rows == [["idle", 0, None], ["sale", 2_200_000, 40]]
        url = urlsplit(shards.clickhouse_url())
        address, login = f"http://{url.hostname}:{url.port}", ("cluster_analyst", url.password)
        answer = requests.post(address, sql, auth=login, timeout=100)
        assert answer.text == "idle\t0\t\\N\nsale\t2200000\t40\n", answer.text

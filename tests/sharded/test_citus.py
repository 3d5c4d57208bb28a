"""The link database on a coordinator and its workers."""

import asyncio
import re
from base64 import b64decode
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from threading import Event
from urllib.parse import urlsplit

import asyncpg
import pytest
from msgspec.structs import replace
from redis import RedisCluster
from sqlalchemy.dialects import postgresql

from database import sharding, tables
from database.connection import Database
from database.migrate import migrate
from links import catalog, edits
from links.routing import routes
from links.routing.routes import StoredRoutes
from schemas.route import decode_route
from tests.backup.views import members, records
from tests.faults.load import Load
from tests.faults.rig import Rig
from tests.install import eventually
from tests.logic.test_link_database import draft, stored
from tests.servers import NO_CITUS, postgres


@pytest.fixture
def settings(servers):
    if not servers.has_citus:
        pytest.skip(NO_CITUS)
    return servers.settings()


@pytest.fixture
async def opened(settings):
    """Makes adapters of one distributed database, as several processes would have."""
    made = []

    def open_one():
        made.append(Database.postgres(settings["DATABASE_URL"]))
        return made[-1]

    await migrate(open_one())
    assert await sharding.distribute(made[0]) == 2
    yield open_one
    for database in made:
        await database.close()


def as_superuser(url, port=None):
    url = urlsplit(url)
    return url._replace(netloc=f"postgres:{url.password}@127.0.0.1:{port or url.port}").geturl()


def count_up(link):
    number = int(link.long_url.rpartition("/")[2])
    return replace(link, long_url=f"https://example.com/{number + 1}")


async def test_a_look_up_reaches_one_shard(opened, settings):
    await stored(opened(), draft(code="a"))
    query = str(routes._LOOK_UP.compile(dialect=postgresql.dialect(paramstyle="numeric_dollar")))
    connection = await asyncpg.connect(settings["DATABASE_URL"])
    plan = "\n".join(row[0] for row in await connection.fetch(f"EXPLAIN {query}", "", ["a"]))
    await connection.close()
    assert set(re.findall(r"Task Count: (\d+)", plan)) == {"1"}
    assert len(set(re.findall(r" on (routes_\d+)", plan))) == 1


async def test_edits_that_race_lose_none_and_leave_no_route_or_copy_behind(opened):
    [link] = await stored(opened(), draft(long_url="https://example.com/0", code="raced"))
    edited, seen, copied = {link.id: 0}, [], {}

    async def edit(database):
        for _ in range(60):
            new = await edits.edit(database, link.id, count_up)
            edited[new.revision] = int(new.long_url.rpartition("/")[2])
            await stored(database, draft())

    async def fill(source):
        while not writing.done():
            found = await source.look_up(["/raced"])
            seen.append((found.revision, decode_route(found.routes["/raced"]).url))

    async def copy(database):
        revision, last = 0, False
        while not last:
            last = writing.done()
            found, revision, _ = await catalog.changed_since(
                database, revision, ["id", "revision"], 1000
            )
            copied.update(zip(*found.values(), strict=True))

    writing = asyncio.gather(edit(opened()), edit(opened()))
    await asyncio.gather(writing, copy(opened()), *(fill(StoredRoutes(opened())) for _ in "ab"))
    assert sorted(edited.values()) == list(range(121))
    behind = [(at, url) for at, url in seen if int(url.rpartition("/")[2]) < edited.get(at, 0)]
    assert len(seen) > 120 and not behind
    assert len(copied) == 121 and copied[link.id] == max(edited)


async def test_a_shard_that_missed_its_commit_gives_no_old_route_and_loses_no_edit(opened):
    """The shards are put back, and an open transaction stands for their prepared one."""
    database = opened()
    [link] = await stored(database, draft(long_url="https://example.com/0", code="held"))
    before = {table: await database.rows(table.select()) for table in (tables.routes, tables.links)}
    new = await edits.edit(database, link.id, count_up)
    async with database.transaction() as connection:
        for table, [row] in before.items():
            fields = {k: v for k, v in row._asdict().items() if k not in table.primary_key.c}
            await connection.execute(table.update().values(fields))
    async with opened().transaction() as prepared:
        half = {"long_url": new.long_url, "revision": new.revision}
        await prepared.execute(tables.links.update().filter_by(id=link.id).values(half))
        found = await StoredRoutes(database).look_up(["/held"])
        assert found.revision == new.revision
        assert decode_route(found.routes["/held"]).url == new.long_url
        assert (await catalog.changed_since(database, link.id, ["id", "revision"], 9))[1] == link.id
        later = asyncio.create_task(edits.edit(database, link.id, count_up))
        assert not (await asyncio.wait([later], timeout=1))[0]
    assert (await later).long_url == "https://example.com/2"


def test_a_running_install_is_distributed_and_gains_a_worker_under_traffic(
    settings, servers, tmp_path
):
    url, made, stop = settings["DATABASE_URL"], {}, Event()
    spread = "SELECT count(DISTINCT nodeport) FROM citus_shards WHERE shard_name LIKE 'routes%'"

    def write():
        with rig.api_as("write") as api:
            while not stop.wait(0.05):
                new = {"long_url": f"https://example.com/{len(made)}", "tags": ["moving"]}
                if (response := api.post("/urls", json=new)).status_code != 503:
                    code, edit = response.json()["code"], {"long_url": f"{new['long_url']}/edited"}
                    eventually(partial(api.patch, f"/urls/{code}", json=edit))
                    made[code] = edit["long_url"]

    with (
        Rig(tmp_path, **settings) as rig,
        RedisCluster.from_url(settings["REDIS_URL"], socket_timeout=30) as rig.redis,
        ThreadPoolExecutor() as pool,
    ):
        with Load(rig.start()) as load:
            writer = pool.submit(write)
            try:
                eventually(lambda: len(made) > 20)
                assert "2 workers" in rig.run("migrate", "--shard").stdout
                assert "2 workers" in rig.run("migrate", "--shard").stdout
                assert postgres(url, spread)[0][0] == 2

                servers.start("citus-3")
                third, name = servers.port("citus-3"), urlsplit(url).path[1:]
                there = as_superuser(url, third)
                postgres(there.replace(name, "postgres"), f"CREATE DATABASE {name}")
                postgres(there, "CREATE EXTENSION citus")
                postgres(as_superuser(url), f"SELECT citus_add_node('127.0.0.1', {third})")
                postgres(as_superuser(url), "SELECT rebalance_table_shards()")
                assert postgres(url, spread)[0][0] == 3
                rig.run("backup", "during.tar.gz")
                more = len(made) + 10
                eventually(lambda: len(made) > more)
            finally:
                stop.set()
            writer.result()
        rig.check(load)
        assert {code: rig.visit(code).headers["Location"] for code in made} == made
        tagged = "SELECT code, long_url FROM links WHERE has(tags, 'moving')"
        eventually(lambda: dict(rig.sql(tagged)), made)
        backup = members(name=tmp_path / "during.tar.gz")
        assert {link["id"]: link["long_url"] for link in records(backup, "links")} == {
            row["link_id"]: decode_route(b64decode(row["route"])).url
            for row in records(backup, "routes")
        }
        assert "Traceback" not in rig.log, rig.log

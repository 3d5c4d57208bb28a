"""Which of a URL's hosts the link database's adapter uses."""

import asyncio

import pytest
from sqlalchemy import func, select, text

from schemas.problems import Unavailable
from tests.failover.faults import Faults
from tests.failover.rig import database_at
from tests.install import free_port

PORT = select(func.inet_server_port())


@pytest.fixture
def ports(servers):
    """Each member's, with the primary's last."""
    leader, members = servers.leader("postgres"), servers.members()
    names = sorted((n for n in members if n.startswith("postgres-")), key=leader.__eq__)
    return {name: members[name]["ports"][0] for name in names}


@pytest.fixture
def url(servers):
    return servers.urls()["DATABASE_URL"]


async def port_of(database, seconds=10):
    return (await database.rows(PORT, seconds=seconds))[0][0]


async def test_the_primary_is_found_past_dead_and_frozen_hosts_and_standbys(servers, url, ports):
    async with database_at(url, [free_port(), *ports.values()]) as database:
        with Faults(servers) as faults:
            faults.freeze(next(iter(ports)))
            assert await port_of(database) == [*ports.values()][-1]


async def test_workers_spread_over_the_replicas_and_leave_one_that_freezes(servers, url, ports):
    *standbys, primary = ports.values()
    used = set()
    for _ in range(200):
        async with database_at(url, [free_port(), *ports.values()], replicas=True) as database:
            used.add(await port_of(database))
        if len(used) > 1:
            break
    assert used == set(standbys)

    async with database_at(url, ports.values(), replicas=True) as database:
        first = await port_of(database)
        with Faults(servers) as faults:
            faults.freeze(next(name for name, port in ports.items() if port == first))
            with pytest.raises(Unavailable):
                await port_of(database, 0.5)
            assert {first, await port_of(database)} == set(standbys)

    async with database_at(url, [free_port(), primary], replicas=True) as database:
        assert await port_of(database) == primary, "while there is no standby"


async def test_one_refused_write_drops_every_connection_that_takes_none(url, ports):
    async def write():
        async with database.transaction() as connection:
            await connection.execute(select(func.pg_sleep(0.05)))
            await connection.execute(text("CREATE TEMPORARY TABLE t () ON COMMIT DROP"))

    demote = select(func.set_config("default_transaction_read_only", "on", False), func.pg_sleep(1))
    async with database_at(url, ports.values()) as database:
        await asyncio.gather(*(database.rows(demote) for _ in range(3)))
        with pytest.raises(Unavailable, match="read-only"):
            await write()
        await asyncio.gather(*(write() for _ in range(3)))

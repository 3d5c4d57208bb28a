"""Each test gets a database of its own: embedded, on a server, and on two shards."""

import asyncio
import os
import secrets
from contextlib import asynccontextmanager
from urllib.parse import urlsplit

import pytest

from clickhouse.connection import ClickHouse
from clickhouse.migrate import migrate
from tests.history.samples import ON_SERVER, ON_SHARDS
from tests.servers import Servers


@pytest.fixture(scope="package")
def lone(tmp_path_factory):
    with Servers(tmp_path_factory.mktemp("lone"), only="clickhouse") as servers:
        yield servers


@pytest.fixture(scope="package")
def shards(tmp_path_factory):
    with Servers(tmp_path_factory.mktemp("shards"), only="clickhouse", sharded=True) as servers:
        yield servers


@pytest.fixture(scope="package")
def engine_folder(tmp_path_factory):
    """Keeps the engine up between tests, and frees the process for another folder afterwards."""
    folder = tmp_path_factory.mktemp("engine")
    keeper = ClickHouse.embedded(folder)
    asyncio.run(keeper.ping())
    yield folder
    asyncio.run(keeper.close())


@pytest.fixture
async def dial(engine_folder):
    """Connects to test servers as their URL says, but for what is given."""
    opened = []

    def dial(servers, database, *, user="hopcount", to=None, **parts):
        url = urlsplit(servers.clickhouse_url())
        port = servers.port(to) if to else url.port
        login = f"{user}:{url.password}@{url.hostname}:{port}"
        url = url._replace(netloc=login, path=f"/{database}", **parts)
        opened.append(ClickHouse.server(url.geturl(), engine_folder))
        return opened[-1]

    yield dial
    await asyncio.gather(*(ch.close() for ch in opened))


@pytest.fixture(
    params=[
        "embedded",
        pytest.param("server", marks=ON_SERVER),
        pytest.param("sharded", marks=ON_SHARDS),
    ]
)
def connect(request, engine_folder, dial):
    """Opens an empty database, or another connection to a named one.

    `ch.holders` are connections to each server that holds a part of it.
    """
    real = os.environ.get("HOPCOUNT_TEST_CLICKHOUSE_URL")
    fixture = {"sharded": "shards", "server": not real and "lone"}.get(request.param)
    servers = fixture and request.getfixturevalue(fixture)

    @asynccontextmanager
    async def connect(name=None, shape=request.param):
        database = name or f"test_{secrets.token_hex(6)}"
        if shape == "embedded":
            ch = ClickHouse.embedded(engine_folder, database)
        elif servers:
            ch = dial(servers, database)
        else:
            ch = ClickHouse.server(urlsplit(real)._replace(path=database).geturl(), engine_folder)
        ch.holders = [ch]
        if ch.cluster:
            ch.holders = [dial(servers, database, to=f"clickhouse-{n}", query="") for n in (1, 2)]
        try:
            yield ch
        finally:
            for holder in ch.holders if name is None else ():
                await holder.create_database()
                await holder.execute("bulk", f"DROP DATABASE {database} SYNC")
            await ch.close()

    return connect


@pytest.fixture
async def ch(connect):
    async with connect() as ch:
        await migrate(ch)
        yield ch

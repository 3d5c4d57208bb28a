"""What only a server has: outages, TLS, versions, users and grants."""

from urllib.parse import urlsplit

import pytest
import requests
from msgspec.structs import replace

from clickhouse import server
from clickhouse.analyst import run_sql
from clickhouse.connection import ClickHouse
from clickhouse.erasure import erase
from clickhouse.live import LiveHistory
from clickhouse.migrate import check, migrate
from clickhouse.server import Unsuitable
from clickhouse.views import VIEWS
from clickhouse.workloads import WORKLOADS
from clickhouse.writer import write_links
from schemas.problems import Unavailable
from tests.history.samples import (
    BOT,
    LINK,
    NOW,
    ON_SERVER,
    OTHER,
    click,
    drain,
    ids,
    link,
    slow_insert,
    write_clicks,
)
from tests.install import Install

pytestmark = ON_SERVER


async def test_a_server_that_is_down_and_returns(lone):
    url = lone.clickhouse_url()
    early, late = ClickHouse.server(url), ClickHouse.server(url)
    await early.ping()
    lone.kill("clickhouse")
    try:
        for ch in (early, late):
            with pytest.raises(Unavailable, match=r"^ClickHouse at .* cannot be reached") as caught:
                await ch.ping()
            assert urlsplit(url).password not in str(caught.value)
    finally:
        lone.start("clickhouse")
    for ch in (early, late):
        assert await ch.about_server("SELECT 1") == [[1]]
        await ch.close()


async def test_tls_and_credentials(lone):
    url = lone.clickhouse_url("env.tls")
    good = ClickHouse.server(url)
    assert await good.about_server("SELECT 1") == [[1]]
    await good.close()
    wrong = {"certificate": url.partition("?")[0], "Authentication failed": url.replace("@", "x@")}
    for cause, bad in wrong.items():
        ch = ClickHouse.server(bad)
        with pytest.raises(Unavailable, match=cause):
            await ch.ping()
        await ch.close()


@pytest.fixture
async def rented(lone, dial):
    """A connection with GRANT ALL on its database alone, whose holder has every grant."""
    ch = dial(lone, "rented", user="tenant")
    ch.holders = [dial(lone, "rented")]
    # Unlike a server as it is shipped, this one wants a grant for each table engine.
    with pytest.raises(Unsuitable, match="GRANT TABLE ENGINE ON each of ReplacingMergeTree and"):
        await migrate(ch)
    await migrate(ch.holders[0])
    await migrate(ch)
    yield ch
    await ch.execute("bulk", "DROP DATABASE rented SYNC")


async def test_a_grant_on_the_database_is_enough(rented):
    assert not await rented.is_granted("SELECT ON system.processes")
    await check(rented)
    slow, quick = click(), click()
    async with slow_insert(rented, slow):
        await write_clicks(rented, [quick])
        early, cursor = await drain(rented)
    assert early + (await drain(rented, cursor))[0] == ids([slow, quick])
    assert (await LiveHistory(rented).read(LINK, 2**40, None)).clicks == 2
    async with slow_insert(rented, click(link_id=OTHER)):
        await erase(rented, OTHER, NOW)
    assert (await run_sql(rented, "SELECT count() FROM hits")).rows == [[2]]


async def test_with_that_grant_a_long_insert_is_an_error_and_no_gap(rented, monkeypatch):
    await drain(rented)
    async with slow_insert(rented, click()):
        monkeypatch.setitem(WORKLOADS, "quick", replace(WORKLOADS["quick"], seconds=1))
        with pytest.raises(Unavailable, match="stuck"):
            await drain(rented)


def test_a_start_says_in_one_line_what_to_grant(lone, tmp_path):
    url = lone.clickhouse_url().replace("hopcount:", "reader:").replace("/hopcount", "/rented")
    with Install(tmp_path, CLICKHOUSE_URL=url) as install:
        done = install.run("serve", check=False)
    [line] = (done.stdout + done.stderr).splitlines()
    assert done.returncode == 1
    assert line.endswith(
        "GRANT INSERT, ALTER DELETE, CREATE TABLE, CREATE VIEW, DROP VIEW, "
        "ALTER ADD COLUMN, ALTER ADD INDEX, ALTER MATERIALIZE INDEX, TRUNCATE "
        "ON `rented`.* TO `reader`"
    )


async def test_an_old_version_is_named(lone, dial, monkeypatch):
    monkeypatch.setattr(server, "OLDEST", (26, 10))
    for step in (check, migrate):
        with pytest.raises(Unsuitable, match=r"is version 26\.7\..* needs 26\.10 or newer"):
            await step(dial(lone, "unused"))


async def test_the_analyst_reads_the_views_and_nothing_else(lone, dial):
    ch, url = dial(lone, "hopcount"), urlsplit(lone.clickhouse_url())
    await migrate(ch)
    await write_links(ch, [link()])
    await write_clicks(ch, [click(), click(**BOT)])

    def run(sql, **settings):
        address, login = f"http://{url.hostname}:{url.port}", ("analyst", url.password)
        return requests.post(address, sql, params=settings, auth=login, timeout=60).text

    joined = "SELECT code, count() FROM clicks JOIN links ON links.id = link_id GROUP BY code"
    assert run(joined) == run(joined, max_execution_time=64) == "sale\t1\n"
    for catalog in ("information_schema.tables", "INFORMATION_SCHEMA.COLUMNS"):
        listed = run(
            f"SELECT DISTINCT table_name FROM {catalog} "
            "WHERE lower(table_schema) NOT IN ('information_schema', 'system') ORDER BY 1"
        )
        assert listed.split() == sorted(VIEWS)
    assert run("SELECT count() FROM system.parts") == "0\n"
    for sql in (
        "SELECT * FROM stored_hits",
        "SELECT * FROM system.processes",
        "SELECT * FROM file('users.xml', LineAsString)",
        "INSERT INTO erasures VALUES (1, 1)",
        "DROP VIEW clicks",
    ):
        assert "ACCESS_DENIED" in run(sql), sql
    for limit in ("max_execution_time", "max_memory_usage", "max_result_rows"):
        for value in (0, 10**10):
            assert "SETTING_CONSTRAINT_VIOLATION" in run("SELECT 1", **{limit: value})

"""PostgreSQL's URLs as providers print them, and PgBouncer."""

import asyncio
import secrets
import socket
import time
from contextlib import asynccontextmanager
from urllib.parse import urlsplit

import pytest
from sqlalchemy import func, literal, select, text

from database.connection import Database
from database.hosts import Hosts
from hopcount import settings
from schemas.problems import Invalid, Unavailable
from tests.install import Install
from tests.providers.pgbouncer import pgbouncer
from tests.servers import postgres

SERVER = "postgres"
SETTINGS = (
    "SELECT current_setting('idle_in_transaction_session_timeout'), "
    "current_setting('plan_cache_mode')"
)
ENCRYPTED = text("SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()")


@pytest.fixture(scope="module")
def url(servers):
    return servers.urls()["DATABASE_URL"]


@pytest.fixture(params=["session", "transaction"])
def pooled(url, request, tmp_path_factory):
    """The URL of a new database, through PgBouncer in each mode."""
    name = f"test_{secrets.token_hex(4)}"
    postgres(url, f"CREATE DATABASE {name}")
    direct = urlsplit(url)._replace(path=f"/{name}").geturl()
    with pgbouncer(tmp_path_factory.mktemp("pgbouncer"), direct, request.param) as through:
        yield through


@asynccontextmanager
async def opened(url):
    database = Database.postgres(url)
    try:
        yield database
    finally:
        await database.close()


@pytest.mark.parametrize(
    "options",
    [
        "sslmode=require&channel_binding=require&sslrootcert={ca}",
        "sslmode=require&channel_binding=prefer&connect_timeout=10&gssencmode=disable",
        "sslmode=require&pgbouncer=true&connection_limit=1&supa=base-pooler.x&schema=public",
    ],
)
async def test_a_provider_s_options_connect(servers, url, options):
    async with opened(f"{url}?{options.format(ca=servers.folder / 'ca.pem')}") as database:
        assert await database.rows(ENCRYPTED) == [(True,)]


@pytest.mark.parametrize("options", ["channel_binding=require", "sslrootcert=system"])
async def test_the_system_s_authorities_vouch_for_the_server(servers, url, options, monkeypatch):
    async with opened(f"{url}?sslmode=require&{options}") as database:
        with pytest.raises(Unavailable, match="certificate"):
            await database.ping()
    monkeypatch.setenv("SSL_CERT_FILE", str(servers.folder / "ca.pem"))
    async with opened(f"{url}?sslmode=require&{options}") as database:
        assert await database.rows(ENCRYPTED) == [(True,)]


async def test_options_reach_the_server_and_the_socket(url):
    options = "application_name=short&options=-c%20work_mem%3D7MB&keepalives=1&keepalives_count=4"
    connection = await Hosts(f"{url}?{options}", replicas=False).connect()
    try:
        assert await connection.fetchval("SHOW application_name") == "short"
        assert await connection.fetchval("SHOW work_mem") == "7MB"
        assert tuple(await connection.fetchrow(SETTINGS)) == ("30s", "force_custom_plan")
        assert await connection.fetchval("SELECT count(*) FROM pg_prepared_statements")
        line = connection._transport.get_extra_info("socket")
        assert line.getsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE)
        assert line.getsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPCNT) == 4
    finally:
        await connection.close()


async def test_connect_timeout_gives_a_slow_server_longer():
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"postgresql://u@127.0.0.1:{silent.getsockname()[1]}/x?connect_timeout=4"
        began = time.monotonic()
        with pytest.raises(TimeoutError):
            await Hosts(url, replicas=False).connect()
    assert time.monotonic() - began > 3.9


@pytest.mark.parametrize(
    "options",
    [
        "sslmode=disable&channel_binding=require",
        "sslmode=verify-ca&sslrootcert=system",
        "sslmode=on",
        "require_auth=scram-sha-256",
        "gssencmode=require",
        "sslrootcert=/no/such/file",
        "connect_timeout=soon",
    ],
)
def test_an_option_that_cannot_be_honoured_is_refused_by_name(options):
    with pytest.raises(Invalid, match=options.partition("=")[0]) as refusal:
        settings.load({"HOPCOUNT_DATABASE_URL": f"postgresql://u:hunter2@db/x?{options}"})
    assert "hunter2" not in str(refusal.value)


@pytest.mark.parametrize(
    ("command", "options", "cause"),
    [
        ("migrate", "sslmode=require&channel_binding=require", "channel_binding=require"),
        ("serve", "colour=blue", "colour"),
    ],
)
def test_what_cannot_work_is_named_in_one_line(url, fresh, command, options, cause):
    done = fresh.run(command, check=False, DATABASE_URL=f"{url}?{options}")
    [line] = (done.stdout + done.stderr).splitlines()
    assert done.returncode and cause in line
    assert urlsplit(url).password not in line


async def test_a_pooler_s_transactions_have_the_settings_and_leave_none(pooled):
    async def work(database, number):
        for turn in range(20):
            query = select(literal(number), *[func.pg_sleep(0.001)] * (1 + (number + turn) % 3))
            assert (await database.rows(query))[0][0] == number
            async with database.transaction() as connection:
                assert (await connection.execute(text(SETTINGS))).one() == (
                    "30s",
                    "force_custom_plan",
                )

    async with opened(pooled) as one, opened(pooled) as other:
        await asyncio.gather(*(work((one, other)[n % 2], n) for n in range(8)))
        assert await one.rows(text(SETTINGS)) == [("0", "auto")]
        assert await one.rows(text("SELECT name FROM pg_prepared_statements")) == []


def test_an_install_runs_behind_a_pooler(pooled, tmp_path):
    with Install(tmp_path, DATABASE_URL=pooled, WORKERS=1) as hop:
        hop.start()
        code = hop.shorten(tags=["pooled"], max_clicks=100)["code"]
        assert hop.visit(code).status_code == 302
        hop.counted(code, 1)
        hop.api.ok(
            "PATCH", f"/urls/{code}", {"long_url": "https://example.com/new", "max_clicks": None}
        )
        hop.leads(code, "https://example.com/new")
        assert [link["code"] for link in hop.api.ok("GET", "/urls", tag="pooled")["items"]] == [
            code
        ]
        hop.run("backup", tmp_path / "backup.tar.gz")
        hop.stop()
        assert "Traceback" not in hop.log and "cannot be used" not in hop.log, hop.log

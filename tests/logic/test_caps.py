"""A visitor who is refused with a 503 has spent nothing."""

import asyncio
import sqlite3
from contextlib import asynccontextmanager, closing, suppress
from urllib.parse import urlsplit

import pytest
from sqlalchemy import func, select

from database.connection import Database
from database.migrate import migrate
from database.tables import admissions
from links import catalog
from links.routing import ledger
from links.routing.caps import Caps
from links.routing.ledger import StoredLedger
from schemas.problems import Unavailable
from tests.logic.test_link_database import draft, stored


@pytest.fixture(autouse=True)
def short_waits(monkeypatch):
    monkeypatch.setattr(ledger, "_SECONDS", 1.5)


async def spent(database, link):
    return (await catalog.by_id(database, [link.id]))[link.id].clicks_spent


async def test_workers_share_each_cap_exactly_and_leave_few_notes(database):
    links = await stored(database, draft(max_clicks=100), draft(max_clicks=7))
    workers = [Caps(StoredLedger(database)) for _ in range(3)]

    async def visits(worker, link):
        return [await worker.admit(link.id) for _ in range(6)].count("admitted")

    for link in links:
        admitted = await asyncio.gather(*(visits(worker, link) for worker in workers * 10))
        assert sum(admitted) == await spent(database, link) == link.max_clicks
    [(notes,)] = await database.rows(select(func.count()).select_from(admissions))
    assert notes <= len(workers)


async def test_a_token_is_let_in_again_for_a_moment_on_any_worker(database, monkeypatch):
    [link] = await stored(database, draft(max_clicks=1))
    both = await asyncio.gather(
        *(Caps(StoredLedger(database)).admit(link.id, "page") for _ in range(2))
    )
    assert sorted(both) == ["admitted", "repeated"]
    assert await Caps(StoredLedger(database)).admit(link.id, "another page") == "used_up"
    monkeypatch.setattr(ledger, "REPEAT_WITHIN", ledger.REPEAT_WITHIN * 0)
    assert await Caps(StoredLedger(database)).admit(link.id, "page") == "used_up"


async def test_a_busy_sqlite_spends_nothing_late_and_a_used_up_link_needs_no_lock(tmp_path):
    await migrate(database := Database.sqlite(tmp_path / "db"))
    link, used_up = await stored(database, draft(max_clicks=1), draft(max_clicks=1, clicks_spent=1))
    worker = Caps(StoredLedger(database))
    with closing(sqlite3.connect(tmp_path / "db")) as other:
        other.execute("BEGIN IMMEDIATE")
        rush = await asyncio.gather(*(worker.admit(used_up.id) for _ in range(500)))
        assert set(rush) == {"used_up"}
        asyncio.get_running_loop().call_later(2, other.rollback)
        with pytest.raises(Unavailable):
            await worker.admit(link.id)
        await asyncio.sleep(1)
    assert [await worker.admit(link.id) for _ in range(2)] == ["admitted", "used_up"]
    await database.close()


@asynccontextmanager
async def stalling_at_commit(url, *, arrives):
    """A relay to PostgreSQL that goes silent at the first commit, before or after passing it on."""
    target, stalled, ended = urlsplit(url), asyncio.Event(), asyncio.Event()

    async def pipe(reader, writer, silent):
        with closing(writer), suppress(ConnectionError):
            while data := await reader.read(65536):
                if b"COMMIT;" in data and not stalled.is_set():
                    stalled.set()
                    silent.set()
                    writer.write(data if arrives else b"")
                if silent.is_set():
                    await ended.wait()
                    break
                writer.write(data)

    async def relay(reader, writer):
        theirs, silent = (
            await asyncio.open_connection(target.hostname, target.port),
            asyncio.Event(),
        )
        await asyncio.gather(pipe(reader, theirs[1], silent), pipe(theirs[0], writer, silent))

    server = await asyncio.start_server(relay, "127.0.0.1", 0)
    port = server.sockets[0].getsockname()[1]
    database = Database.postgres(f"{url.replace(f':{target.port}/', f':{port}/')}?sslmode=disable")
    try:
        yield database, ended
    finally:
        ended.set()
        await database.close()
        server.close()


@pytest.fixture
def postgres_url(servers):
    return servers.settings()["DATABASE_URL"]


@pytest.mark.parametrize("arrives", [True, False])
async def test_a_commit_that_goes_unanswered_is_given_back(postgres_url, arrives):
    await migrate(direct := Database.postgres(postgres_url))
    [link] = await stored(direct, draft(max_clicks=3, clicks_spent=2))
    async with stalling_at_commit(postgres_url, arrives=arrives) as (database, ended):
        worker = Caps(StoredLedger(database))
        with pytest.raises(Unavailable):
            await worker.admit(link.id)
        ended.set()
        await asyncio.wait(worker._refunds)
        assert await spent(direct, link) == 2
        assert [await worker.admit(link.id) for _ in range(2)] == ["admitted", "used_up"]
    await direct.close()

import asyncio
from datetime import UTC, datetime, timedelta

import pytest
from sqlalchemy import insert, select

from accounts.keys import Keys
from accounts.secrets import digest_of
from database import tables
from database.connection import Database
from database.migrate import migrate
from links import catalog
from links.creation import Creator, Draft
from schemas.link import Link
from schemas.problems import Conflict, Unreadable
from services.backup import snapshot
from visitors.salts import Salts


@pytest.fixture
def urls(shape):
    return [shape().get("DATABASE_URL") for _ in range(2)]


@pytest.fixture
async def databases(urls, tmp_path):
    """A source and a target, each as `hopcount serve` leaves a new one."""
    both = [
        Database.postgres(url) if url else Database.sqlite(tmp_path / f"{n}.db")
        for n, url in enumerate(urls)
    ]
    for n, database in enumerate(both):
        await migrate(database)
        await Keys(database).set_first(f"key-of-install-{n}")
        await Salts(database, timedelta(7)).rotate(datetime.now(UTC))
    yield both
    for database in both:
        await database.close()


async def shorten(database, count):
    link = Link(long_url="https://a.example/", created_at=datetime.now(UTC), created_by="admin")
    return {made.link.code for made in await Creator(database).create([Draft(link)] * count)}


async def codes(database):
    return {
        c async for batch in catalog.every_link_by_field(database, None, 999) for c in batch["code"]
    }


async def restore(database, folder):
    steps = snapshot.Restore(database, "id")
    await steps.begin()
    await steps.load(folder, snapshot.COLUMNS, None)
    await steps.finish()


async def test_all_tables_come_from_one_instant(databases, tmp_path, monkeypatch):
    source, target = databases
    before, later = await shorten(source, 3), set()
    append, loop = snapshot._append, asyncio.get_running_loop()

    def append_while_others_write(*arguments):
        later.update(asyncio.run_coroutine_threadsafe(shorten(source, 1), loop).result(10))
        append(*arguments)

    monkeypatch.setattr(snapshot, "_append", append_while_others_write)
    assert (await snapshot.dump(source, tmp_path, salt=False)).links == 3
    assert len((tmp_path / "routes.jsonl").read_text().splitlines()) == 3 < len(later)

    await restore(target, tmp_path)
    assert await codes(target) == before
    assert await target.secret() == await source.secret()
    assert await Keys(target).find(digest_of("key-of-install-0"))
    assert not await Keys(target).find(digest_of("key-of-install-1"))
    # The source has given out codes that the snapshot knows nothing of.
    assert not await shorten(target, 10) & (before | later)
    with pytest.raises(Conflict):
        await restore(target, tmp_path)


async def test_lost_clicks_are_kept_and_what_is_transient_is_not(databases, tmp_path):
    source, target = databases
    now = datetime.now(UTC)
    stored = {
        tables.lost_clicks: {"id": 1, "link_id": 2, "first_at": now, "last_at": now, "hits": 3},
        tables.admissions: {
            "token": "t",
            "link_id": 2,
            "batch": "b",
            "clicks": 1,
            "created_at": now,
        },
        tables.sessions: {"digest": "d", "key_digest": "k", "ends_at": now},
    }
    async with source.write() as write:
        for table, row in stored.items():
            await write.execute(insert(table), row)
    await snapshot.dump(source, tmp_path, salt=False)
    await restore(target, tmp_path)
    restored = [[row._asdict() for row in await target.rows(select(table))] for table in stored]
    assert restored == [[stored[tables.lost_clicks]], [], []]


@pytest.mark.parametrize("days_later", [0, 1])
async def test_a_salt_is_restored_only_on_its_day(databases, tmp_path, monkeypatch, days_later):
    day = snapshot._today()
    monkeypatch.setattr(snapshot, "_today", lambda: day)
    await snapshot.dump(databases[0], tmp_path, salt=True)
    monkeypatch.setattr(snapshot, "_today", lambda: day + days_later)
    await restore(databases[1], tmp_path)
    old, new = [await Salts(each, timedelta(7)).for_days([day]) for each in databases]
    assert [d for d in old if old[d] == new.get(d)] == ([] if days_later else [day])


async def test_a_load_that_fails_leaves_nothing_of_itself(databases, tmp_path):
    source, target = databases
    await shorten(source, 3)
    await snapshot.dump(source, tmp_path, salt=False)
    (tmp_path / "abuse_reports.jsonl").write_text("[1]\n")
    with pytest.raises(Unreadable, match="abuse_reports"):
        await restore(target, tmp_path)
    assert await codes(target) == set()
    assert await snapshot.Restore(target, "id").stage() == "begun"

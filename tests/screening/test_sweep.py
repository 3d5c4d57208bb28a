import asyncio
from datetime import UTC, datetime

import pytest
from msgspec.structs import replace

from database.connection import Database
from database.migrate import migrate
from links import catalog, edits
from links.creation import Creator, Draft
from links.rows import links_of
from links.screening import sweep
from links.screening.blocklist import Blocklist
from links.screening.screen import Screen
from links.screening.sweep import Sweep
from schemas.link import Link, Rule, Variant


@pytest.fixture
def database_url(shape):
    return shape().get("DATABASE_URL")


@pytest.fixture
async def database(database_url, tmp_path, monkeypatch):
    monkeypatch.setattr(sweep, "BATCH", 10)
    url = database_url
    database = Database.postgres(url) if url else Database.sqlite(tmp_path / "links.db")
    await migrate(database)
    yield database
    await database.close()


@pytest.fixture
def file(tmp_path):
    (tmp_path / "bad.txt").touch()
    return tmp_path / "bad.txt"


async def add(database, **options_by_code):
    made = {"long_url": "https://good.example/", "created_at": datetime.now(UTC), "created_by": "k"}
    drafts = [Draft(Link(code=code, **made | given)) for code, given in options_by_code.items()]
    return [created.link for created in await Creator(database).create(drafts)]


def sites(count):
    return {f"n{n}": {"long_url": f"https://site-{n}.example/"} for n in range(count)}


async def blocked(database):
    batches = [links_of(each) async for each in catalog.every_link_by_field(database, None, 1000)]
    return {link.code: link.blocked for batch in batches for link in batch if link.blocked}


async def test_two_machines_block_links_by_any_destination(database, file):
    bad = "https://bad.example/"
    await add(
        database,
        **sites(25),
        main={"long_url": bad},
        fallback={"fallback_url": bad},
        rule={"rules": (Rule(url=bad, countries=("DE",)),)},
        split={"rules": (Rule(split=(Variant("https://good.example/"), Variant(bad))),)},
        judged={"long_url": bad, "blocked": "By an admin"},
    )
    machines = [Sweep(database, Screen([Blocklist(file)])) for _ in range(2)]
    await asyncio.gather(*(machine.run() for machine in machines))
    assert await blocked(database) == {"judged": "By an admin"}

    file.write_text("bad.example\nsite-0.example\n")
    await asyncio.gather(*(machine.run() for machine in machines))
    codes = ("n0", "main", "fallback", "rule", "split")
    expected = dict.fromkeys(codes, "On the blocklist bad.txt") | {"judged": "By an admin"}
    assert await blocked(database) == expected

    # As if made on a machine that had not read the new file yet.
    await add(database, late={"long_url": bad})
    await machines[0].run()
    file.write_text("")
    await machines[0].run()
    assert await blocked(database) == expected | {"late": "On the blocklist bad.txt"}


async def test_a_link_that_is_mended_meanwhile_stays_open(database, file):
    [link] = await add(database, mended={"long_url": "https://bad.example/"})
    file.write_text("bad.example")

    class Overtaken(Screen):
        async def on_blocklists(self, urls):
            await edits.edit(database, link.id, lambda old: replace(old, long_url="https://a.org/"))
            return await super().on_blocklists(urls)

    await Sweep(database, Overtaken([Blocklist(file)])).run()
    assert await blocked(database) == {}


async def test_rounds_find_what_google_lists_later(database, google, client, monkeypatch):
    google.cache_seconds = 0
    await add(database, **sites(25))
    monkeypatch.setattr(sweep, "ROUND_SECONDS", 0)
    monkeypatch.setattr(sweep, "LINKS_PER_SECOND", 1e9)
    sweeper = Sweep(database, Screen(google=client))
    for _ in range(3):
        await sweeper.run()
    assert len(google.requests) == 3 and await blocked(database) == {}

    google.list("site-0.example/")
    google.list("site-24.example/")
    monkeypatch.setattr(sweep, "ROUND_SECONDS", 3600)
    await sweeper.run()
    assert list(await blocked(database)) == ["n24"]
    for _ in range(8):
        await sweeper.run()
    assert list(await blocked(database)) == ["n0", "n24"]
    assert len(google.requests) == 6


async def test_only_an_answer_from_google_lifts_its_blocks(database, google, client, monkeypatch):
    monkeypatch.setattr(sweep, "REVIEW_SECONDS", 0)
    google.cache_seconds = 0
    google.list("site-0.example/")
    google.list("site-1.example/")
    await add(database, **sites(2), judged={"blocked": "By an admin"})
    sweeper = Sweep(database, Screen(google=client))
    await sweeper.run()

    google.hashes.popitem()
    google.fault = 503
    await sweeper.run()
    assert list(await blocked(database)) == ["n0", "n1", "judged"]
    google.fault = None
    await sweeper.run()
    assert list(await blocked(database)) == ["n0", "judged"]

import asyncio
from datetime import UTC, datetime, timedelta

import pytest
from sqlalchemy import inspect, select

from accounts import sessions
from accounts.secrets import digest_of
from database import tables
from links import catalog, codes, edits
from links.creation import Creator, Draft
from links.domains import Domains, load_domains
from links.routing.follower import Follower
from links.routing.resolver import Resolver
from links.routing.routes import StoredRoutes
from schemas.caller import Caller
from schemas.domain import Domain
from schemas.link import Link
from schemas.problems import Problem, Taken

NOW = datetime.now(UTC)
DAY = timedelta(days=1)
ADMIN = Caller(name="admin", roles={"": "admin"})


def draft(**fields):
    return Draft(
        Link(**{"long_url": "https://a.example/", **fields}, created_at=NOW, created_by="k")
    )


async def stored(database, *drafts):
    return [created.link for created in await Creator(database).create(drafts)]


async def resolver_of(database, max_bytes=2**20):
    await (follower := Follower(StoredRoutes(database), max_bytes)).start()
    return Resolver(follower)


async def resolve(resolver, key):
    resolver.resolve(key, (answer := asyncio.Future()).set_result)
    return await answer


async def test_the_migrations_make_the_tables_that_the_code_uses(database):
    def columns(connection):
        found = inspect(connection).get_columns
        return {name: {c["name"] for c in found(name)} for name in tables.metadata.tables}

    async with database.transaction() as connection:
        made = await connection.run_sync(columns)
    assert made == {name: set(table.c.keys()) for name, table in tables.metadata.tables.items()}


async def test_writers_lease_separate_ranges(database):
    batches = await asyncio.gather(*(stored(database, *[draft()] * 50) for _ in range(3)))
    links = [link for batch in batches for link in batch]
    assert len({link.code for link in links}) == len({link.id for link in links}) == 150


async def test_a_generated_code_that_an_alias_holds_is_skipped(database):
    await stored(database, draft(code="first"))
    [(key, n)] = await database.rows(select(tables.install.c["code_key", "next_number"]))
    await stored(database, draft(code=codes.code_for(n, key), custom=True))
    [link] = await stored(database, draft())
    assert link.code == codes.code_for(n + 1, key)


async def test_purging_leaves_a_tombstone(database):
    links = await stored(
        database,
        draft(code="old", title="Private", deleted_at=NOW - 31 * DAY),
        draft(code="recent", deleted_at=NOW - 29 * DAY),
        draft(code="expired", expiration_date=NOW - 10 * DAY, fallback_url="https://b.example/"),
    )
    assert await edits.clean_up(database, NOW, None) == 1
    assert await edits.clean_up(database, NOW, 11 * DAY) == 0
    assert await edits.clean_up(database, NOW, 9 * DAY) == 1
    left = await catalog.by_id(database, [link.id for link in links])
    assert [(left[link.id].long_url, left[link.id].title) for link in links] == [
        ("", None),
        ("https://a.example/", None),
        ("", None),
    ]
    resolver = await resolver_of(database)
    for code in ("old", "expired"):
        assert (await resolve(resolver, f"/{code}")).options.gone
        assert isinstance((await Creator(database).create([draft(code=code)]))[0], Taken)


async def test_a_session_lasts_its_lifetime(database):
    holder, end = sessions.Holder(email="a@example.com"), NOW + sessions.LIFETIME
    async with database.transaction() as connection:
        cookie = await sessions.begin(connection, holder, "", NOW)
    assert await sessions.holder_of(database, cookie, end - DAY) == holder
    assert await sessions.holder_of(database, cookie, end) is None
    assert await sessions.holder_of(database, digest_of(cookie), NOW) is None


async def test_tags_are_listed_once_and_in_order(database):
    await stored(database, draft(tags=("b", "a")), draft(tags=("c", "b")))
    assert await catalog.tags(database, "default", "", 10) == ["a", "b", "c"]


async def test_the_base_url_can_move_to_a_configured_domain(database):
    await Domains(database, "http://127.0.0.1:8080").add("go.example.com", {}, ADMIN, shared=True)
    await stored(database, draft(code="a"), draft(code="b", domain="go.example.com"))
    await Domains(database, "https://go.example.com").adopt_base()
    assert set(await catalog.find_many(database, "", ["a", "b"])) == {"a", "b"}

    await Domains(database, "https://go.example.com").add("new.example", {}, ADMIN, shared=True)
    await stored(database, draft(code="a", domain="new.example"))
    with pytest.raises(Problem, match="both have the code a"):
        await Domains(database, "https://new.example").adopt_base()


async def test_two_edits_of_a_domain_keep_both_fields(database):
    one, other = (Domains(database, "https://s.example") for _ in range(2))
    await one.add("go.example", {}, ADMIN, shared=True)
    await other.all("default")
    targets = {"root_url": "https://a.example/", "not_found_url": "https://b.example/"}
    edits = zip((one, other), targets.items(), strict=True)
    await asyncio.gather(*(each.edit("go.example", {k: v}, ADMIN) for each, (k, v) in edits))
    assert (await load_domains(database))["go.example"] == Domain("go.example", **targets)


async def test_a_link_is_not_stored_on_a_domain_that_was_removed_after_its_check(database):
    domains = Domains(database, "https://s.example")
    await domains.add("go.example", {}, ADMIN, shared=True)
    checked = draft(domain=await domains.resolve("go.example", "default"))
    await domains.remove("go.example", ADMIN)
    [refusal] = await Creator(database).create([checked])
    assert refusal.code == "unknown_domain"


async def test_a_follower_gets_a_link_before_it_reaches_its_later_edit(database):
    first, second = await stored(database, draft(), draft())
    await edits.edit(database, first.id, lambda link: link)
    found, reached, _ = await catalog.changed_since(database, 0, ["id", "revision"], 2)
    assert sorted(zip(*found.values(), strict=True)) == [(first.id,) * 2, (second.id,) * 2]
    assert reached == second.id


def test_codes_go_round_when_their_numbers_run_out():
    assert codes.code_for(2 * codes.SPACE + 5, b"key") == codes.code_for(5, b"key")

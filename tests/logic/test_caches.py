"""A worker's caches, and the change log that they follow."""

import asyncio
import random
import sqlite3
from contextlib import closing
from functools import partial

import pytest
from msgspec.structs import replace
from sqlalchemy import delete, insert, select

from database import eras, tables
from links import catalog, changes, edits
from links.domains import Domains
from links.routing import disk_cache
from links.routing.disk_cache import DiskCache
from links.routing.follower import Follower
from links.routing.resolver import Resolver
from links.routing.routes import StoredRoutes
from schemas.problems import Unavailable
from tests.logic.test_link_database import ADMIN, DAY, NOW, draft, resolve, resolver_of, stored


class Switched(StoredRoutes):
    """The database, over a line that can be cut."""

    up = True

    async def look_up(self, keys):
        return await self._if_up(super().look_up, keys)

    async def news(self, seen):
        return await self._if_up(super().news, seen)

    async def _if_up(self, call, argument):
        if not self.up:
            raise Unavailable("The line is cut.")
        return await call(argument)


async def worker(source, path):
    await (follower := Follower(source, 2**20, disk=DiskCache(path))).start()
    return Resolver(follower)


async def leads(resolver, code):
    route = await resolve(resolver, f"/{code}")
    return 503 if isinstance(route, Unavailable) else route.url or 410 if route else 404


def point(database, link, url):
    return edits.edit(database, link.id, lambda old: replace(old, long_url=url), "editor")


async def snapshot(database):
    return {table: await database.rows(select(table)) for table in tables.metadata.tables.values()}


async def fail_over_to(database, rows):
    """As a standby that had got this far would be, once it is promoted."""
    async with database.transaction() as connection:
        for table, kept in rows.items():
            await connection.execute(delete(table))
            if kept:
                await connection.execute(insert(table), [row._asdict() for row in kept])
        await connection.execute(eras.END)


async def test_misses_share_one_look_up(database, monkeypatch):
    await stored(database, draft(code="hot"))
    resolver, asked, look_up = await resolver_of(database), [], StoredRoutes.look_up

    async def counting(source, keys):
        asked.append(keys)
        return await look_up(source, keys)

    monkeypatch.setattr(StoredRoutes, "look_up", counting)
    found = await asyncio.gather(*map(partial(resolve, resolver), ["/hot", "/none"] * 50))
    assert [bool(route) for route in found] == [True, False] * 50
    assert asked == [["/hot", "/none"]]


async def test_the_cache_is_bounded_and_unknown_codes_evict_nothing(database):
    keys = [f"/{link.code}" for link in await stored(database, *[draft()] * 100)]
    resolver = await resolver_of(database, max_bytes=4000)
    for key in keys:
        await resolve(resolver, keys[0])
        await resolve(resolver, key)
    await asyncio.gather(*(resolve(resolver, f"/unknown{n}") for n in range(2000)))
    cached = [key for key in keys if resolver.cached(key)]
    assert 10 < len(cached) < 30
    assert cached == [keys[0], *keys[1 - len(cached) :]]


async def test_a_slow_look_up_cannot_undo_an_edit(database, monkeypatch):
    [link] = await stored(database, draft(code="a"))
    resolver, look_up = await resolver_of(database), StoredRoutes.look_up

    async def overtaken(*arguments):
        monkeypatch.undo()
        found = await look_up(*arguments)
        await edits.edit(database, link.id, lambda old: replace(old, long_url="https://b.example/"))
        await resolver.follower.poll()
        return found

    monkeypatch.setattr(StoredRoutes, "look_up", overtaken)
    assert (await resolve(resolver, "/a")).url == resolver.cached("/a").url == "https://b.example/"


async def test_more_edits_than_the_log_lists_empty_the_cache(database, monkeypatch):
    links = await stored(database, draft(code="a"), draft(code="b"))
    resolver = await resolver_of(database)
    await resolve(resolver, "/a")
    monkeypatch.setattr(changes, "MAX_EDITS", 1)
    for link in links:
        await edits.edit(database, link.id, lambda old: replace(old, blocked="spam"))
    await resolver.follower.poll()
    assert (await resolve(resolver, "/a")).options.gone


async def test_the_log_says_who_did_what_and_keeps_no_earlier_destination(database):
    [link] = await stored(database, draft(code="a"))
    await point(database, link, "https://private.example/")
    await edits.edit(database, link.id, lambda old: replace(old, deleted_at=NOW), "remover")
    await edits.release(database, link.id, "a", NOW, "admin")
    log = await database.rows(select(tables.changes).order_by("revision"))
    assert [(entry.actor, entry.action) for entry in log if entry.link_id == link.id] == [
        ("k", "link.created"),
        ("editor", "link.updated"),
        ("remover", "link.deleted"),
        ("admin", "link.purged"),
        ("admin", "code.released"),
    ]
    assert not any(b"private" in (entry.routes or b"") for entry in log)


async def test_the_log_is_trimmed_only_behind_its_followers(database):
    one, other = await stored(database, draft(code="a"), draft(code="b"))
    away, present = await resolver_of(database), await resolver_of(database)
    await resolve(away, "/a"), await resolve(present, "/a")
    await point(database, one, "https://b.example/")
    await present.follower.poll()
    async with database.write() as write:
        slow, gone = ("slow", one.id, NOW + 2 * DAY), ("gone", 0, NOW)
        await write.execute(insert(tables.followers).values([slow, gone]))
    await changes.trim(database, NOW + 8 * DAY)
    assert [i for _, i in await changes.links_after(database, 0, 9)] == [other.id, one.id]

    async with database.write() as write:
        await write.execute(delete(tables.followers))
    await changes.trim(database, NOW + DAY)
    assert [i for _, i in await changes.links_after(database, 0, 9)] == [one.id]
    await changes.trim(database, NOW + 8 * DAY)
    assert not await database.rows(select(tables.changes))
    await away.follower.poll(), await present.follower.poll()
    assert (await leads(away, "a"), present.cached("/a").url) == ("https://b.example/",) * 2
    copied, *_ = await catalog.changed_since(database, 0, ["id", "revision"], 9)
    assert copied["id"] == [other.id, one.id]


async def test_a_restarted_worker_serves_from_disk_and_then_catches_up(database, tmp_path):
    await Domains(database, "https://s.example").add("go.example", {}, ADMIN, shared=True)
    edited, later, _ = await stored(database, *(draft(code=code) for code in "abc"))
    source, file = Switched(database), tmp_path / "routes.db"
    first = await worker(source, file)
    await leads(first, "a"), await leads(first, "b"), await first.follower.save()
    await point(database, edited, "https://seen.example/")
    await first.follower.poll()
    await point(database, later, "https://unseen.example/")

    source.up = False
    second = await worker(source, file)
    assert [await leads(second, c) for c in "abc"] == ["https://seen.example/", later.long_url, 503]
    assert (list(second.follower.domains), second.follower.key) == (
        ["go.example"],
        first.follower.key,
    )
    source.up = True
    await second.follower.poll()
    assert await leads(second, "b") == "https://unseen.example/"


@pytest.mark.parametrize("trouble", ["locked", "damaged"])
async def test_a_disk_that_misses_an_edit_is_not_used(database, tmp_path, monkeypatch, trouble):
    monkeypatch.setattr(disk_cache, "_LOCK_SECONDS", 0.05)
    [link] = await stored(database, draft(code="a"))
    source, file = Switched(database), tmp_path / "routes.db"
    first = await worker(source, file)
    await leads(first, "a"), await first.follower.save()
    await point(database, link, "https://b.example/")
    with closing(sqlite3.connect(file)) as frozen:
        frozen.execute("BEGIN IMMEDIATE") if trouble == "locked" else file.write_bytes(b"x" * 9000)
        await first.follower.poll()
    source.up = False
    assert await leads(await worker(source, file), "a") == 503
    await first.follower.save()
    assert await leads(await worker(source, file), "a") == "https://b.example/"


async def test_the_disk_keeps_the_routes_that_were_saved_last(database, tmp_path, monkeypatch):
    monkeypatch.setattr(disk_cache, "MAX_ROUTES", 3)
    await stored(database, *(draft(code=code) for code in "abcde"))
    resolver = await worker(StoredRoutes(database), tmp_path / "routes.db")
    for code in "abcde":
        await leads(resolver, code), await resolver.follower.save()
    found = await resolver.follower.disk.read([f"/{code}" for code in "abcde"])
    assert sorted(found.routes) == ["/c", "/d", "/e"]


async def test_what_a_failover_lost_leaves_the_caches_and_its_codes_are_not_issued_again(
    database, tmp_path
):
    kept, undone = await stored(database, draft(code="kept"), draft(code="undone"))
    standby = await snapshot(database)
    [lost] = await stored(database, draft())
    await point(database, undone, "https://lost.example/")
    source, file = Switched(database), tmp_path / "routes.db"
    running, codes = await worker(source, file), ("kept", "undone", lost.code)
    assert 404 not in [await leads(running, code) for code in codes]
    await running.follower.save()

    await fail_over_to(database, standby)
    assert (await stored(database, draft()))[0].code != lost.code
    await running.follower.poll()
    assert [bool(running.cached(f"/{code}")) for code in codes] == [True, False, False]
    assert list((await running.follower.disk.read([f"/{c}" for c in codes])).routes) == ["/kept"]
    assert [await leads(running, code) for code in codes] == [kept.long_url, undone.long_url, 404]


@pytest.mark.parametrize("seed", range(3))
async def test_no_order_of_events_undoes_an_edit(database, tmp_path, seed):
    """Two workers share a disk. Each destination ends in the number of its edit."""
    chance, file = random.Random(seed), tmp_path / "routes.db"
    links = await stored(database, *(draft(code=c, long_url="https://a.example/0") for c in "abc"))
    lines = [Switched(database), Switched(database)]
    workers = [await worker(line, file) for line in lines]
    latest, seen = dict.fromkeys("abc", 0), [dict.fromkeys("abc", 0) for _ in lines]
    standby, served = None, 0
    for step in range(1, 250):
        n, link = chance.randrange(2), chance.choice(links)
        event = chance.choice(["edit", "poll", "save", "cut", "restart", "visit", "visit", "fail"])
        if event == "edit":
            await point(database, link, f"https://a.example/{step}")
            latest[link.code] = step
        elif event == "cut":
            lines[n].up = not lines[n].up
        elif event == "save":
            await workers[n].follower.save()
        elif event == "restart":
            workers[n] = await worker(lines[n], file)
        elif event == "poll":
            await workers[n].follower.poll()
        elif event == "fail" and chance.random() < 0.3:
            if standby:
                await fail_over_to(database, standby[0])
                latest = standby[1]
                seen = [{c: min(number, latest[c]) for c, number in s.items()} for s in seen]
            standby = None if standby else (await snapshot(database), dict(latest))
        if event in ("poll", "restart") and lines[n].up:
            seen[n] = dict(latest)
        if event != "cut" and (url := await leads(workers[n], link.code)) != 503:
            number, served = int(url.rpartition("/")[2]), served + 1
            assert number >= seen[n][link.code]
            assert number == latest[link.code] or not (event in ("poll", "restart") and lines[n].up)
    assert served > 100

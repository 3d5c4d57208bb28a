from datetime import UTC, datetime, timedelta, timezone

import pytest
from sqlalchemy import Text, cast, delete, exc, insert, select

from database.bulk import among
from database.tables import link_tags, links
from links.rows import SELECT_LINKS, link_of, link_row, links_of
from schemas.link import Link, Rule, Variant
from schemas.problems import Unavailable

NOON = datetime(2024, 3, 1, 12, tzinfo=UTC)


def varied(n):
    rule = Rule(split=(Variant("https://a.example/"), Variant("https://b.example/", 2)), after=NOON)
    return Link(
        id=n + 1,
        revision=2**53 + n,
        code=f"c{n}",
        long_url=f"https://a.example/{n}",
        title=[None, "", 'A "line"\nand \\ 春节 🎉'][n % 3],
        tags=[(), ("a\nb", "é\u2028")][n % 2],
        rules=(rule,) if n % 5 == 0 else (),
        custom=n % 4 == 1,
        max_clicks=n % 2 or None,
        created_at=NOON + timedelta(microseconds=n),
        starts_at=None if n % 7 else NOON.astimezone(timezone(timedelta(hours=-3.5))),
        created_by="k",
    )


@pytest.mark.parametrize("count", [1, 2, 1357])
async def test_rows_are_stored_and_read_as_sqlalchemy_does(database, count):
    made = [varied(n) for n in range(count)]
    rows, names = list(map(link_row, made)), links.c.keys()
    as_text = select(*(cast(column, Text) for column in links.c)).order_by(links.c.id)
    async with database.write() as write:
        await write.insert(links, rows)
    stored, query = await database.rows(as_text), SELECT_LINKS.order_by(links.c.id)
    assert links_of(await database.columns(query)) == made
    assert list(map(link_of, await database.rows(query))) == made

    async with database.write() as write:
        await write.execute(delete(links))
        await write.execute(insert(links), [dict(zip(names, row, strict=True)) for row in rows])
    assert await database.rows(as_text) == stored


async def test_no_rows(database):
    async with database.write() as write:
        await write.insert(links, [])
    assert links_of(await database.columns(SELECT_LINKS)) == []


async def test_a_duplicate_undoes_the_whole_write(database):
    with pytest.raises(exc.IntegrityError):
        async with database.write() as write:
            await write.insert(link_tags, [("kept?", 1, "w")])
            await write.insert(link_tags, [(1, "a", "w")] * 2, ["link_id", "tag", "workspace"])
    assert await database.rows(select(link_tags)) == []


async def test_a_database_that_cannot_take_the_rows_is_unavailable(database):
    refuse = "PRAGMA query_only=ON" if database.is_sqlite else "SET TRANSACTION READ ONLY"
    with pytest.raises(Unavailable, match=r"read.?only"):
        async with database.write() as write:
            await write.connection.exec_driver_sql(refuse)
            await write.insert(link_tags, [("a", 1, "w")])


async def test_among_takes_more_texts_than_a_statement_has_parameters(database):
    odd = ["1", "01", "null", 'a"b\\', "{é,}"]
    async with database.write() as write:
        await write.insert(link_tags, [(tag, 1, "w") for tag in [*odd, "other"]])
    query = select(link_tags.c.tag).where(among(link_tags.c.tag, "tags"))
    found = await database.rows(query, {"tags": odd + [f"n{n}" for n in range(40_000)]})
    assert sorted(row.tag for row in found) == sorted(odd)
    assert await database.rows(query, {"tags": []}) == []

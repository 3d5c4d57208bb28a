"""Finding and listing stored links."""

from collections.abc import AsyncIterator, Collection
from typing import Any

from sqlalchemy import ColumnElement, Select, bindparam, column, func, select, table, text

from database.bulk import Columns, among
from database.connection import Database
from database.tables import install, link_tags, links, routes
from links import aliases, changes
from links.rows import SELECT_LINKS, link_of, links_of, lone_letters
from links.validation import clean_text
from schemas.link import Link, Listing
from schemas.problems import Invalid

_trigrams = table("links_search", column("rowid"), column("search"))
_BY_CODE = SELECT_LINKS.add_columns(routes.c.code.label("asked")).where(
    routes.c.link_id == links.c.id,
    routes.c.domain == bindparam("domain"),
    among(routes.c.code, "codes"),
)


async def find_many(database: Database, domain: str, codes: Collection[str]) -> dict[str, Link]:
    """By present or earlier code. Deleted and purged links are found too."""
    possible = [code for code in codes if not aliases.objection(code)]
    rows = await database.rows(_BY_CODE, {"domain": domain, "codes": possible})
    return {row.asked: link_of(row) for row in rows}


async def by_id(database: Database, ids: Collection[int]) -> dict[int, Link]:
    rows = await database.rows(SELECT_LINKS.where(links.c.id.in_(ids)))
    return {row.id: link_of(row) for row in rows}


async def with_external_id(database: Database, external_id: str, limit: int) -> list[Link]:
    query = SELECT_LINKS.filter_by(external_id=clean_text(external_id, "external_id"))
    return [link_of(row) for row in await database.rows(query.limit(limit))]


def parse_cursor(cursor: str) -> int:
    if not (cursor.isascii() and cursor.isdigit() and len(cursor) < 19):
        raise Invalid("cursor must be the `next` of an earlier page.", field="cursor")
    return int(cursor)


async def page(database: Database, listing: Listing) -> tuple[list[Link], str | None]:
    """A page of links, and the cursor of the next."""
    query = SELECT_LINKS.where(
        links.c.deleted_at.is_not(None) & ~links.c.purged
        if listing.state == "deleted"
        else links.c.deleted_at.is_(None)
    )
    if listing.state == "blocked":
        query = query.where(links.c.blocked.is_not(None))
    if listing.domain is not None:
        query = query.where(links.c.domain == listing.domain)
    for name in ("external_id", "created_by"):
        if value := clean_text(getattr(listing, name), name):
            query = query.where(links.c[name] == value)

    # Sorting on the id of the index that narrows most lets the database stop at one page.
    order: ColumnElement[Any] = links.c.id
    if listing.tag:
        query = query.join(link_tags, link_tags.c.link_id == links.c.id)
        query = query.where(link_tags.c.tag == clean_text(listing.tag, "tag"))
        order = link_tags.c.link_id
    words = clean_text(listing.q, "q").casefold().split()
    words += [letter for word in words if len(word) < 3 for letter in lone_letters(word)]
    query = query.where(*(links.c.search.contains(word, autoescape=True) for word in words))
    phrases = ['"' + word.replace('"', '""') + '"' for word in words if len(word) >= 3]
    if phrases and database.is_sqlite:
        query = query.join(_trigrams, _trigrams.c.rowid == links.c.id)
        query = query.where(_trigrams.c.search.match(" ".join(phrases)))
        order = _trigrams.c.rowid
    if listing.cursor:
        query = query.where(order < parse_cursor(listing.cursor))

    rows = await database.rows(query.order_by(order.desc()).limit(listing.limit + 1))
    found = [link_of(row) for row in rows[: listing.limit]]
    return found, str(found[-1].id) if len(rows) > listing.limit else None


async def every_link_by_field(
    database: Database, batch: int = 1000, *, purged: bool = False
) -> AsyncIterator[Columns]:
    """All links, oldest first, in flat memory. Tombstones come only with `purged`."""
    query = SELECT_LINKS if purged else SELECT_LINKS.where(~links.c.purged)
    query = query.order_by(links.c.id).limit(batch)
    last = 0
    while columns := await database.columns(query.where(links.c.id > last)):
        last = columns["id"][-1]
        yield columns


async def every_link(database: Database, batch: int = 1000) -> AsyncIterator[list[Link]]:
    async for columns in every_link_by_field(database, batch):
        yield links_of(columns)


async def changed_since(
    database: Database, revision: int, fields: Collection[str], limit: int
) -> tuple[Columns, int, bool]:
    """The next links that were made or edited, the revision reached, and whether more may wait."""
    query, latest = select(*(links.c[name] for name in fields)), links.c.revision
    entries = await changes.links_after(database, revision, limit)
    [(trimmed,)] = await database.rows(select(install.c.trimmed))
    if revision < trimmed:
        query = query.where(latest > revision, latest <= trimmed).order_by(latest).limit(limit)
        found = await database.columns(query)
        return found, found["revision"][-1] if found else trimmed, True
    if not entries:
        return {}, revision, False
    # A link that has been edited again has a later entry.
    query = query.where(among(links.c.id, "ids"), latest <= entries[-1][0])
    found = await database.columns(query.params(ids=[link_id for _, link_id in entries]))
    return found, entries[-1][0], len(entries) == limit


async def tags(database: Database, limit: int = 200) -> list[str]:
    """The first tags in order. It hops from tag to tag instead of reading every link's."""
    tag = link_tags.c.tag
    found = select(func.min(tag).label("tag")).cte("found", recursive=True)
    following = select(func.min(tag)).where(tag > found.c.tag).scalar_subquery()
    found = found.union_all(select(following).where(found.c.tag.is_not(None)))
    rows = await database.rows(select(found.c.tag).where(found.c.tag.is_not(None)).limit(limit))
    return [row.tag for row in rows]


def in_scope(link_id: int | None, tag: str | None, domain: str | None) -> Select[int]:
    """The ids of the links that a report covers."""
    query = select(links.c.id)
    if link_id is not None:
        query = query.filter_by(id=link_id)
    if domain is not None:
        query = query.filter_by(domain=domain)
    if tag:
        tagged = select(link_tags).filter_by(tag=clean_text(tag, "tag"), link_id=links.c.id)
        query = query.where(tagged.exists())
    return query


async def any_cached(database: Database, scope: Select[int]) -> bool:
    """Whether browsers or CDNs may keep the redirect of any of these links."""
    # Spelled as in the partial index, which a bound parameter would not match.
    cached = text("(cache_seconds IS NOT NULL OR redirect_status IN (301, 308))")
    return bool(await database.rows(scope.where(cached).limit(1)))

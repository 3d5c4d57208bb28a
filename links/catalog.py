"""Finding and listing stored links."""

from collections.abc import AsyncIterator, Collection
from itertools import compress, takewhile
from typing import Any

from sqlalchemy import ColumnElement, Select, func, select, text

from database.bulk import Columns, among
from database.connection import Database
from database.tables import install, link_tags, links
from links import aliases, changes, search
from links.code_holders import HOLDERS
from links.rows import SELECT_LINKS, link_of, links_of
from links.validation import clean_text
from schemas.link import Link, Listing
from schemas.problems import Invalid

_BY_ID = SELECT_LINKS.where(among(links.c.id, "ids"))


async def find_many(database: Database, domain: str, codes: Collection[str]) -> dict[str, Link]:
    """By present or earlier code. Deleted and purged links are found too."""
    possible = [code for code in codes if not aliases.objection(code)]
    held = await database.rows(HOLDERS, {"domain": domain, "codes": possible})
    found = await by_id(database, {link_id for _, link_id in held})
    return {code: found[link_id] for code, link_id in held if link_id in found}


async def by_id(database: Database, ids: Collection[int]) -> dict[int, Link]:
    rows = await database.rows(_BY_ID, {"ids": [*ids]}) if ids else ()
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
    typed = clean_text(listing.q, "q")
    query, indexed_id = search.narrowed(query, typed, sqlite=database.is_sqlite)
    order = order if indexed_id is None else indexed_id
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
    """The next links that were made or edited, the revision reached, and whether more may wait.

    `fields` must have the id and the revision.
    """
    query, latest = select(*(links.c[name] for name in fields)), links.c.revision
    entries = await changes.links_after(database, revision, limit)
    [(trimmed,)] = await database.rows(select(install.c.trimmed))
    if revision < trimmed:
        query = query.where(latest > revision, latest <= trimmed).order_by(latest).limit(limit)
        found = await database.columns(query)
        return found, found["revision"][-1] if found else trimmed, True
    if not entries:
        return {}, revision, False
    query = query.where(among(links.c.id, "ids")).params(ids=[i for _, i in entries])
    found = await database.columns(query)
    stored = dict(zip(found["id"], found["revision"], strict=True)) if found else {}
    # A shard may not have committed an entry yet. It and all that follow wait for the next call.
    arrived = list(takewhile(lambda entry: stored.get(entry[1], 0) >= entry[0], entries))
    reached = arrived[-1][0] if arrived else revision
    if found and max(found["revision"]) > reached:  # Those have a later entry.
        due = [each <= reached for each in found["revision"]]
        found = {name: list(compress(column, due)) for name, column in found.items() if any(due)}
    return found, reached, len(arrived) == limit


async def tags(database: Database, limit: int = 200) -> list[str]:
    """The first tags in order. It hops from tag to tag instead of reading every link's."""
    tag = link_tags.c.tag
    if await database.has_citus():  # It has no recursion over shards.
        first = select(tag).distinct().order_by(tag).limit(limit)
        return [row.tag for row in await database.rows(first)]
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

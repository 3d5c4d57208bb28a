"""Finding and listing stored links."""

from collections.abc import AsyncIterator, Collection
from itertools import compress, takewhile
from typing import Any

from sqlalchemy import ColumnElement, Select, func, select, text

from database.bulk import Columns, among
from database.connection import Database
from database.tables import install, link_tags, links, workspaces
from links import aliases, changes, search
from links.code_holders import HOLDERS
from links.rows import SELECT_LINKS, link_of
from links.validation import clean_text
from schemas.decoding import parse_id
from schemas.link import Link, Listing, Selection
from schemas.problems import Invalid
from schemas.stats import StatsQuery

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


def _among_those_of(workspace: str) -> ColumnElement[bool]:
    """Hidden from the planner, which in SQLite would prefer its index to a narrower one."""
    return links.c.workspace.concat("") == workspace


def on_domain(domain: str) -> ColumnElement[bool]:
    # Spelled as in the partial index.
    return (links.c.domain == domain) & text("links.domain <> ''" if domain else "1 = 1")


async def with_external_id(
    database: Database, workspace: str, external_id: str, limit: int
) -> list[Link]:
    query = SELECT_LINKS.filter_by(external_id=clean_text(external_id, "external_id"))
    rows = await database.rows(query.where(_among_those_of(workspace)).limit(limit))
    return list(map(link_of, rows))


def parse_cursor(cursor: str) -> int:
    if (last := parse_id(cursor)) is None:
        raise Invalid("cursor must be the `next` of an earlier page.", field="cursor")
    return last


async def page(
    database: Database, workspace: str, listing: Listing
) -> tuple[list[Link], str | None]:
    """A page of links, and the cursor of the next."""
    query = listed(database, workspace, listing, None)
    rows = await database.rows(query.limit(listing.limit + 1))
    found = [link_of(row) for row in rows[: listing.limit]]
    return found, str(found[-1].id) if len(rows) > listing.limit else None


async def listed_ids(
    database: Database, workspace: str, listing: Listing, ids: Collection[int] | None = None
) -> list[int]:
    query = listed(database, workspace, listing, ids).with_only_columns(links.c.id)
    return [row.id for row in await database.rows(query.limit(listing.limit))]


def listed(
    database: Database, workspace: str, listing: Listing, ids: Collection[int] | None
) -> Select[*tuple[Any, ...]]:
    query = SELECT_LINKS.where(
        links.c.deleted_at.is_not(None) & ~links.c.purged
        if listing.state == "deleted"
        else links.c.deleted_at.is_(None)
    )
    if listing.state in ("blocked", "broken"):
        query = query.where(links.c[listing.state].is_not(None))
    if listing.domain is not None:
        query = query.where(on_domain(listing.domain))
    for name in ("external_id", "created_by"):
        if value := clean_text(getattr(listing, name), name):
            query = query.where(links.c[name] == value)

    # Sorting on the id of the index that narrows most lets the database stop at one page.
    order: ColumnElement[Any] = links.c.id
    if listing.tag and listing.state == "deleted":  # Those have no rows in `link_tags`.
        tag = clean_text(listing.tag, "tag")
        each = func.json_each if database.is_sqlite else func.json_array_elements_text
        tags = each(links.c.tags).table_valued("value")
        query = query.where(select(tags.c.value).where(tags.c.value == tag).exists())
    elif listing.tag:
        query = query.join(link_tags, link_tags.c.link_id == links.c.id)
        tag = clean_text(listing.tag, "tag")
        query = query.where(link_tags.c.workspace == workspace, link_tags.c.tag == tag)
        order = link_tags.c.link_id
    typed = clean_text(listing.q, "q")
    query, indexed_id = search.narrowed(query, typed, sqlite=database.is_sqlite)
    order = order if indexed_id is None else indexed_id
    if listing.ids:
        named = set(map(int, listing.ids.split(",")))
        ids = named if ids is None else named & set(ids)
    if ids is not None:
        query = query.where(among(links.c.id, "ids")).params(ids=list(ids))
    narrowed = listing.external_id or listing.created_by or listing.domain or ids is not None
    if narrowed or listing.state != "kept" or order is not links.c.id:
        query = query.where(_among_those_of(workspace))
    else:
        query = query.where(links.c.workspace == workspace)
    if listing.cursor:
        query = query.where(order < parse_cursor(listing.cursor))
    return query.order_by(order.desc())


async def every_link_by_field(
    database: Database, workspace: str | None, batch: int = 1000, *, purged: bool = False
) -> AsyncIterator[Columns]:
    """All links, oldest first, in flat memory. Tombstones come only with `purged`."""
    query = SELECT_LINKS if purged else SELECT_LINKS.where(~links.c.purged)
    query = query.where(links.c.workspace == workspace) if workspace else query
    query = query.order_by(links.c.id).limit(batch)
    last = 0
    while columns := await database.columns(query.where(links.c.id > last)):
        last = columns["id"][-1]
        yield columns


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
    if found and max(found["revision"]) > reached:
        # A link that was edited since comes under this entry's revision, until the later one's.
        revision_of = {link_id: each for each, link_id in arrived}
        due = [link_id in revision_of for link_id in found["id"]]
        found["revision"] = [revision_of.get(link_id) for link_id in found["id"]]
        found = {name: list(compress(column, due)) for name, column in found.items() if any(due)}
    return found, reached, len(arrived) == limit


async def selected(
    database: Database, workspace: str, selection: Selection, batch: int = 1000
) -> AsyncIterator[list[Link]]:
    """Newest first, in flat memory."""
    cursor: str | None = ""
    while cursor is not None:
        listing = Listing(**selection.filters, limit=batch, cursor=cursor)
        found, cursor = await page(database, workspace, listing)
        yield found


async def tags(database: Database, workspace: str, start: str, limit: int) -> list[str]:
    """In order, from `start` on. It hops from tag to tag instead of reading every link's."""
    tag, ours = link_tags.c.tag, link_tags.c.workspace == workspace
    from_start = tag >= clean_text(start, "cursor")
    if await database.has_citus():  # It has no recursion over shards.
        first = select(tag).where(ours, from_start).distinct().order_by(tag).limit(limit)
        return [row.tag for row in await database.rows(first)]
    found = select(func.min(tag).label("tag")).where(ours, from_start).cte("found", recursive=True)
    following = select(func.min(tag)).where(ours, tag > found.c.tag).scalar_subquery()
    found = found.union_all(select(following).where(found.c.tag.is_not(None)))
    rows = await database.rows(select(found.c.tag).where(found.c.tag.is_not(None)).limit(limit))
    return [row.tag for row in rows]


def in_scope(scope: StatsQuery) -> Select[int]:
    """The ids of the links that a report covers."""
    query = select(links.c.id)
    if scope.workspace is not None:
        query = query.where(_among_those_of(scope.workspace))
    if scope.link_id is not None:
        query = query.filter_by(id=scope.link_id)
    if scope.domain is not None:
        query = query.filter_by(domain=scope.domain)
    if scope.tag:
        tagged = select(link_tags).filter_by(
            workspace=links.c.workspace, tag=clean_text(scope.tag, "tag"), link_id=links.c.id
        )
        query = query.where(tagged.exists())
    return query


async def newest_id(database: Database) -> int:
    [[newest]] = await database.rows(select(func.max(links.c.id)))
    return int(newest or 0)


async def last_arrival(database: Database, workspace: str) -> int:
    """The revision at which a link was last made in this workspace, or moved in or out."""
    [[made]] = await database.rows(select(func.max(links.c.id)).filter_by(workspace=workspace))
    [[moved]] = await database.rows(select(workspaces.c.moved).filter_by(slug=workspace))
    return int(max(made or 0, moved))


async def sole_workspace_at(database: Database) -> int | None:
    """The present revision, if no link up to it can belong to a second workspace."""
    count = select(func.count()).select_from(workspaces).scalar_subquery()
    [[revision, found]] = await database.rows(select(install.c.revision, count))
    return int(revision) if found == 1 else None


async def any_cached(database: Database, scope: Select[int]) -> bool:
    """Whether browsers or CDNs may keep the redirect of any of these links."""
    # Spelled as in the partial index, which a bound parameter would not match.
    cached = text("(cache_seconds IS NOT NULL OR redirect_status IN (301, 308))")
    return bool(await database.rows(scope.where(cached).limit(1)))

"""Lists by offset, in any order. They read every match, so our own API has cursors instead."""

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

from sqlalchemy import ColumnElement, Select, and_, func, or_, select

from database.connection import Database
from database.tables import link_tags, links
from links.catalog import listed
from links.rows import link_of
from links.validation import clean_text
from schemas.link import MAX_TAGS, Link, Listing, Sifting
from schemas.problems import Invalid


def _tagged(workspace: str, tags: Sequence[str], *, every: bool) -> ColumnElement[bool]:
    if len(tags) > MAX_TAGS:
        raise Invalid(f"Give at most {MAX_TAGS} tags.", field="tags")
    own = link_tags.alias()
    theirs = select(own.c.link_id).where(own.c.workspace == workspace, own.c.link_id == links.c.id)
    each = [theirs.where(own.c.tag == clean_text(tag, "tags")).exists() for tag in tags]
    return and_(*each) if every else or_(*each)


def _query(
    database: Database, workspace: str, listing: Listing, asked: Sifting
) -> Select[*tuple[Any, ...]]:
    query = listed(database, workspace, listing, None).order_by(None)
    if asked.tags:
        query = query.where(_tagged(workspace, asked.tags, every=asked.all_tags))
    if asked.other_tags:
        query = query.where(~_tagged(workspace, asked.other_tags, every=asked.all_other_tags))
    if asked.since:
        query = query.where(links.c.created_at >= asked.since)
    if asked.until:
        query = query.where(links.c.created_at <= asked.until)
    if asked.unspent:
        cap = links.c.max_clicks
        query = query.where(cap.is_(None) | (links.c.clicks_spent < cap))
    if asked.unexpired:
        end = links.c.expiration_date
        query = query.where(end.is_(None) | (end > datetime.now(UTC)))
    return query


async def count(database: Database, workspace: str, listing: Listing, asked: Sifting) -> int:
    query = _query(database, workspace, listing, asked).with_only_columns(func.count(links.c.id))
    [(total,)] = await database.rows(query)
    return int(total)


async def part(
    database: Database, workspace: str, listing: Listing, asked: Sifting, start: int, size: int
) -> list[Link]:
    keys = [func.random()] if asked.order == "random" else [links.c[asked.order], links.c.id]
    order = (key.desc() if asked.descending else key.asc() for key in keys)
    query = _query(database, workspace, listing, asked).order_by(*order)
    return [link_of(row) for row in await database.rows(query.offset(start).limit(size))]

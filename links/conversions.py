"""Conversions in the link database, which decides that each counts once. The history has a copy."""

from collections.abc import Collection, Sequence
from datetime import datetime
from typing import Any

from msgspec.structs import astuple
from sqlalchemy import ColumnElement, Row, delete, func, select

from database.bulk import among
from database.connection import Database, Write
from database.tables import conversions, links
from schemas.conversion import Conversion

_SELECT = select(conversions).order_by(conversions.c.revision)
_OF_LINKS = select(links.c.id, links.c.workspace, links.c.erased_at).where(among(links.c.id, "ids"))
_DELETE_BATCH = 5000


def _of(rows: Sequence[Row[*tuple[Any, ...]]]) -> list[Conversion]:
    return [Conversion(**row._asdict()) for row in rows]


async def with_ids(write: Write, ids: Collection[str]) -> list[Conversion]:
    query = _SELECT.where(among(conversions.c.id, "ids"))
    return _of((await write.execute(query, {"ids": list(ids)})).all())


async def firsts_of(write: Write, customers: Collection[str]) -> list[Conversion]:
    """Each customer's first on each link, oldest first. The id may be several workspaces'."""
    firsts = select(func.min(conversions.c.revision))
    firsts = firsts.where(among(conversions.c.customer_id, "ids"))
    firsts = firsts.group_by(conversions.c.customer_id, conversions.c.link_id)
    query = _SELECT.where(conversions.c.revision.in_(firsts))
    return _of((await write.execute(query, {"ids": list(customers)})).all())


async def erased_through(
    write: Write, workspace: str, link_ids: Collection[int]
) -> dict[int, datetime | None]:
    """For those of these links that are in the workspace."""
    rows = await write.execute(_OF_LINKS, {"ids": list(link_ids)})
    return {row.id: row.erased_at for row in rows if row.workspace == workspace}


async def add(write: Write, new: Sequence[Conversion]) -> None:
    await write.insert(conversions, list(map(astuple, new)))


async def after(database: Database, revision: int, limit: int) -> list[Conversion]:
    return _of(await database.rows(_SELECT.where(conversions.c.revision > revision).limit(limit)))


async def at(database: Database, revisions: Collection[int]) -> list[Conversion]:
    query = _SELECT.where(among(conversions.c.revision, "ids"))
    return _of(await database.rows(query, {"ids": list(revisions)}))


async def last_revision(database: Database, link_id: int | None = None) -> int:
    """0 if there is none."""
    query = select(func.max(conversions.c.revision))
    [[last]] = await database.rows(query.filter_by(link_id=link_id) if link_id else query)
    return int(last or 0)


async def erase(database: Database, link_ids: Collection[int], through: int) -> None:
    """Those whose click is as old as this millisecond, or older."""
    await _delete(database, conversions.c.link_id.in_(link_ids) & _clicked_by(through))


async def expire(database: Database, through: datetime) -> None:
    clicked = _clicked_by(int(through.timestamp() * 1000))
    await _delete(database, clicked | (conversions.c.time <= through))


def _clicked_by(millisecond: int) -> ColumnElement[bool]:
    return conversions.c.click_time <= millisecond


async def _delete(database: Database, condition: ColumnElement[bool]) -> None:
    due = select(conversions.c.revision).where(condition).limit(_DELETE_BATCH)
    while rows := await database.rows(due, seconds=120):
        async with database.write() as write:
            deleting = delete(conversions).where(among(conversions.c.revision, "ids"))
            await write.execute(deleting, {"ids": [revision for [revision] in rows]})


async def erase_customer(database: Database, workspace: str, customer_id: str) -> int:
    async with database.write() as write:
        link_ids = {first.link_id for first in await firsts_of(write, [customer_id])}
        ours = conversions.c.link_id.in_(await erased_through(write, workspace, link_ids))
        deleting = delete(conversions).filter_by(customer_id=customer_id).where(ours)
        return (await write.execute(deleting)).rowcount

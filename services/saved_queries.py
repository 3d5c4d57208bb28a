"""What a caller can do with saved SQL."""

from datetime import UTC, datetime

import msgspec
from sqlalchemy import delete, insert, select

from accounts import workspaces
from database.connection import Write
from database.tables import saved_queries
from links.validation import clean_text
from schemas.caller import Caller
from schemas.problems import Conflict, Forbidden, Invalid, NotFound
from schemas.saved_query import NewQuery, SavedQuery
from services.stores import Stores

MOST = 200


class QueryService:
    def __init__(self, stores: Stores) -> None:
        self._database = stores.database

    async def all(self, caller: Caller) -> list[SavedQuery]:
        caller.require("read")
        query = select(saved_queries).filter_by(workspace=caller.workspace).order_by("name")
        rows = list(await self._database.rows(query))
        return msgspec.convert(rows, list[SavedQuery], from_attributes=True)

    async def save(self, caller: Caller, new: NewQuery) -> SavedQuery:
        caller.require("write")
        if not (name := clean_text(new.name.strip(), "name")):
            raise Invalid("Give the query a name.", field="name")
        if "\0" in new.query:
            raise Invalid("The query holds a null character.", field="query")
        saved = SavedQuery(name, new.query, caller.name, datetime.now(UTC))
        async with self._database.write() as write:
            await workspaces.require(write, caller.workspace)
            if len(await _remove(write, caller, name) - {name}) >= MOST:
                raise Conflict(f"A workspace keeps at most {MOST} queries.", field="name")
            row = {"workspace": caller.workspace, **msgspec.structs.asdict(saved)}
            await write.execute(insert(saved_queries), row)
        return saved

    async def delete(self, caller: Caller, name: str) -> None:
        caller.require("write")
        async with self._database.write() as write:
            if name not in await _remove(write, caller, name):
                raise NotFound("No query is saved under that name.")


async def _remove(write: Write, caller: Caller, name: str) -> set[str]:
    """Returns the names that there were."""
    names = select(saved_queries.c.name, saved_queries.c.saved_by)
    rows = await write.execute(names.filter_by(workspace=caller.workspace))
    if name in (owners := {row.name: row.saved_by for row in rows}):
        if not caller.owns(owners[name]):
            raise Forbidden(f"{owners[name]} saved that query. Choose another name.", field="name")
        await write.execute(delete(saved_queries).filter_by(workspace=caller.workspace, name=name))
    return set(owners)

"""What a caller can do with what a workspace keeps under a name."""

from datetime import UTC, datetime
from typing import Generic, TypeVar

import msgspec
from sqlalchemy import Table, delete, insert, select

from accounts import workspaces
from database.connection import Database, Write
from links.validation import clean_text
from schemas.caller import Caller
from schemas.problems import Conflict, Forbidden, Invalid, NotFound
from schemas.saved import NewPreset, NewQuery, Preset, SavedQuery

Kept = TypeVar("Kept", SavedQuery, Preset)

MOST = 200


class Shelf(Generic[Kept]):
    def __init__(self, database: Database, table: Table, kind: type[Kept]) -> None:
        self._database, self._table = database, table
        self._kind: type[Kept] = kind

    async def all(self, caller: Caller) -> list[Kept]:
        caller.require("read")
        query = select(self._table).filter_by(workspace=caller.workspace).order_by("name")
        rows = await self._database.rows(query)
        return [msgspec.convert(row, self._kind, from_attributes=True) for row in rows]

    async def save(self, caller: Caller, new: NewQuery | NewPreset) -> Kept:
        caller.require("write")
        fields = {name: clean_text(text, name) for name, text in msgspec.to_builtins(new).items()}
        if not (name := new.name.strip()):
            raise Invalid("Give it a name.", field="name")
        fields |= {"name": name, "saved_by": caller.name}
        saved = {**fields, "saved_at": datetime.now(UTC)}
        async with self._database.write() as write:
            await workspaces.require(write, caller.workspace)
            if len(await self._remove(write, caller, name) - {name}) >= MOST:
                raise Conflict(f"A workspace keeps at most {MOST} of these.", field="name")
            await write.execute(insert(self._table), {"workspace": caller.workspace, **saved})
        return msgspec.convert(saved, self._kind)

    async def delete(self, caller: Caller, name: str) -> None:
        caller.require("write")
        async with self._database.write() as write:
            if name not in await self._remove(write, caller, name):
                raise NotFound("Nothing is saved under that name.")

    async def _remove(self, write: Write, caller: Caller, name: str) -> set[str]:
        """Returns the names that there were."""
        table, ours = self._table, {"workspace": caller.workspace}
        rows = await write.execute(select(table.c.name, table.c.saved_by).filter_by(**ours))
        if name in (owners := {row.name: row.saved_by for row in rows}):
            if not caller.owns(owners[name]):
                raise Forbidden(
                    f"{owners[name]} has saved that name. Choose another.", field="name"
                )
            await write.execute(delete(table).filter_by(name=name, **ours))
        return set(owners)

"""The audit log. An entry is written in the transaction of its change, and holds no secret."""

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from typing import Any

import msgspec
from sqlalchemy import ColumnElement, Select, insert, select

from database.connection import Database, Write
from database.tables import audit
from schemas.audit import Change, Entry

Fields = Mapping[str, Any]

_ENTRIES = select(audit.c.revision.label("id"), *list(audit.c)[2:])


def difference(old: Fields, new: Fields) -> dict[str, Change]:
    """A field that one of them lacks is None there."""
    return {
        name: Change(old.get(name), new.get(name))
        for name in {**old, **new}
        if old.get(name) != new.get(name)
    }


async def add(write: Write, entries: Sequence[tuple[str, Entry]]) -> None:
    """Each with its workspace."""
    names = audit.c.keys()[2:]
    if rows := [
        {"workspace": workspace, "revision": entry.id} | {n: getattr(entry, n) for n in names}
        for workspace, entry in entries
    ]:
        await write.execute(insert(audit), rows)


async def record(
    write: Write,
    workspace: str,
    actor: str | None,
    action: str,
    subject: str,
    old: Fields | None = None,
    new: Fields | None = None,
) -> None:
    """A write has one revision, and so at most one of these in each workspace."""
    entry = Entry(
        id=write.revision,
        time=datetime.now(UTC),
        actor=actor,
        action=action,
        subject=subject,
        changes=difference(old or {}, new or {}),
    )
    await add(write, [(workspace, entry)])


async def newest(
    database: Database, conditions: Sequence[ColumnElement[bool]], before: int | None, limit: int
) -> list[Entry]:
    query = _ENTRIES.where(audit.c.revision < before) if before else _ENTRIES
    return await _read(database, query.where(*conditions).order_by(audit.c.revision.desc()), limit)


async def oldest(
    database: Database, conditions: Sequence[ColumnElement[bool]], after: int, to: int, limit: int
) -> list[Entry]:
    query = _ENTRIES.where(audit.c.revision.between(after + 1, to), *conditions)
    return await _read(database, query.order_by(audit.c.revision), limit)


async def _read(database: Database, query: Select[*tuple[Any, ...]], limit: int) -> list[Entry]:
    rows = await database.rows(query.limit(limit))
    return msgspec.convert(list(rows), list[Entry], from_attributes=True)

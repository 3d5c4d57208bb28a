"""Links in the audit log, and the destinations that each has had.

A link that was never edited is its own record, so its first entry is written only with its second.
"""

from collections.abc import Iterable, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any

import msgspec
from msgspec.structs import replace
from sqlalchemy import delete, select, update

from accounts import audit
from database.bulk import Values, among
from database.connection import Database, Write
from database.tables import audit as log
from database.tables import destinations, failed_checks, links, shares
from links.rows import SELECT_LINKS, link_of
from schemas.audit import Change, Entry
from schemas.link import Link, LinkOptions

_EPOCH = datetime.fromtimestamp(0, UTC)
_AUDITED = (
    *LinkOptions.__struct_fields__,
    *("code", "other_codes", "created_by", "workspace", "blocked", "deleted_at", "erased_at"),
    "broken",
)
_BLANK = Link(long_url="", created_at=_EPOCH, created_by="")
_IS_FIRST = log.c.revision == log.c.link_id


def _fields(link: Link) -> dict[str, Any]:
    plain = msgspec.to_builtins({name: getattr(link, name) for name in _AUDITED})
    return {**plain, "protected": link.password_hash is not None}


def _entry(link: Link, actor: str | None, action: str, changes: dict[str, Change]) -> Entry:
    return Entry(
        id=link.revision,
        time=datetime.now(UTC),
        actor=actor,
        action=action,
        subject=f"{link.domain}/{link.code}",
        link_id=link.id,
        changes=changes,
    )


def creation(link: Link) -> Entry:
    chosen = audit.difference(_fields(replace(_BLANK, workspace=link.workspace)), _fields(link))
    changes = {name: Change(None, c.new) for name, c in chosen.items() if name != "created_by"}
    entry = _entry(link, link.created_by, "link.created", {} if link.purged else changes)
    # An id follows the clock, where an imported link's `created_at` is older.
    return replace(entry, id=link.id, time=_EPOCH + timedelta(microseconds=link.id))


def _changes(old: Link, new: Link) -> dict[str, Change]:
    changes = audit.difference(_fields(old), _fields(new))
    if old.password_hash and new.password_hash and old.password_hash != new.password_hash:
        changes["password"] = Change("(hidden)", "(hidden)")
    return changes


async def record(write: Write, edits: Sequence[tuple[Link, Link, str]], actor: str | None) -> None:
    """Each edit is a link as it was, as it is now, and the action."""
    await _forget(write, [new.id for _, new, _ in edits if new.purged])
    query = select(log.c.link_id).where(among(log.c.link_id, "ids")).distinct()
    logged = {*(await write.execute(query, {"ids": [old.id for old, _, _ in edits]})).scalars()}
    entries, moved, redirected = list[tuple[str, Entry]](), list[int](), list[Values]()
    for old, new, action in edits:
        if new.purged:
            if actor and not old.purged:
                entries.append((new.workspace, _entry(new, actor, "link.purged", {})))
        elif changes := _changes(old, new):
            if old.id not in logged:
                entries.append((old.workspace, creation(old)))
            entries.append((new.workspace, entry := _entry(new, actor, action, changes)))
            if old.workspace != new.workspace:
                entries.append((old.workspace, replace(entry, link_id=None)))
                moved.append(new.id)
            if old.destinations() != new.destinations():
                redirected += destination_rows([new], [old.long_url])
    await audit.add(write, entries)
    await write.insert(destinations, redirected)
    if moved:
        await write.execute(delete(shares).where(shares.c.link_id.in_(moved)))


async def _forget(write: Write, link_ids: Sequence[int]) -> None:
    """Who did what stays. The values go, as they do from the links."""
    if link_ids:
        await write.execute(update(log).where(log.c.link_id.in_(link_ids)).values(changes={}))
        for table in (destinations, shares, failed_checks):
            await write.execute(delete(table).where(table.c.link_id.in_(link_ids)))


def destination_rows(saved: Iterable[Link], earlier: Sequence[str] = ()) -> list[Values]:
    return [
        (link.revision, link.id, urls)
        for link in saved
        if (earlier or link.rules or link.fallback_url)
        and (urls := sorted({*earlier, *link.destinations()} - {link.long_url}))
    ]


async def destinations_after(
    database: Database, revision: int, limit: int
) -> Sequence[Sequence[Any]]:
    query = select(destinations).where(destinations.c.revision > revision)
    return await database.rows(query.order_by(destinations.c.revision).limit(limit))


async def of_link(database: Database, link: Link, before: int | None, limit: int) -> list[Entry]:
    entries = await audit.newest(database, [log.c.link_id == link.id], before, limit)
    if len(entries) < limit and link.id < (entries[-1].id if entries else before or link.id + 1):
        entries.append(creation(link))
    return entries


async def unwritten_creations(
    database: Database, workspace: str, actor: str, before: int | None, limit: int
) -> tuple[list[Entry], int]:
    """Those among the next `limit` links, and the id above which none is missing."""
    query = SELECT_LINKS.where(links.c.workspace == workspace).order_by(links.c.id.desc())
    query = query.where(links.c.created_by == actor) if actor else query
    query = query.where(links.c.id < before) if before else query
    made = list(map(link_of, await database.rows(query.limit(limit))))
    return await _unwritten(database, made), made[-1].id if len(made) == limit else 0


async def _unwritten(database: Database, made: Sequence[Link]) -> list[Entry]:
    firsts = select(log.c.link_id).where(among(log.c.link_id, "ids"), _IS_FIRST)
    edited = [link.id for link in made if link.revision != link.id]
    written = {i for [i] in await database.rows(firsts, {"ids": edited})} if edited else ()
    return [creation(link) for link in made if link.id not in written]


async def between(
    database: Database, workspace: str, after: int, through: int, limit: int
) -> tuple[list[Entry], int]:
    """A workspace's next entries for links, oldest first, and the revision that they reach."""
    new = SELECT_LINKS.filter_by(workspace=workspace).where(links.c.id.between(after + 1, through))
    made = list(map(link_of, await database.rows(new.order_by(links.c.id).limit(limit))))
    ours = [log.c.workspace == workspace, log.c.link_id.is_not(None)]
    # Second, as a link that is edited in between then has its first entry here.
    written = await audit.oldest(database, ours, after, through, limit)
    for ids in ([link.id for link in made], [entry.id for entry in written]):
        through = min(through, ids[-1]) if len(ids) == limit else through
    entries = {e.id: e for e in (*await _unwritten(database, made), *written) if e.id <= through}
    return [entries[revision] for revision in sorted(entries)], through

"""The change log. Each write to links or domains appends to it, in its own transaction.

Entries commit in the order of their revisions, so a follower needs only a cursor. An entry that
has `routes` is an edit: one that caches must apply.
"""

from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from msgspec import msgpack
from sqlalchemy import (
    ColumnElement,
    bindparam,
    delete,
    func,
    insert,
    literal_column,
    select,
    update,
)

from database.bulk import among
from database.connection import Database, Write
from database.tables import changes, eras, followers, install
from schemas.link import Link
from schemas.routing import Span

# Workers and edges keep no cursor here. One that was away for longer empties its cache.
KEEP_EDITS = timedelta(days=7)
KEEP_OTHERS = timedelta(hours=1)
MAX_EDITS = 10_000

_TRIM_BATCH = 10_000
_IS_EDIT = changes.c.routes.is_not(None)
_IS_RELEASE = changes.c.action == literal_column("'code.released'")
LAST_EDIT = func.coalesce(
    select(func.max(changes.c.revision)).where(_IS_EDIT).scalar_subquery(), install.c.edited
)
_CREATED = ("revision", "time", "actor", "action", "link_id")
# So that a destination does not outlast its link here. A release is still news.
_SUPERSEDE = (
    update(changes)
    .where(changes.c.link_id == bindparam("link"), _IS_EDIT, ~_IS_RELEASE)
    .values(routes=None)
)
routes_in = msgpack.Decoder(dict[str, bytes | None]).decode


class Note(NamedTuple):
    revision: int
    actor: str | None  # None for Hopcount itself.
    action: str
    link_id: int | None
    routes: Mapping[str, bytes | None] | None  # All of the link's, or a released one.
    cached: bool


async def note_created(write: Write, links: Iterable[Link]) -> None:
    now = datetime.now(UTC)
    rows = [(link.id, now, link.created_by, "link.created", link.id) for link in links]
    await write.insert(changes, rows, _CREATED)


async def note(
    write: Write,
    revision: int,
    actor: str | None,
    action: str,
    link_id: int | None = None,
    routes: Mapping[str, bytes | None] | None = None,
    *,
    cached: bool = False,
) -> None:
    await note_all(write, [Note(revision, actor, action, link_id, routes, cached)])


async def note_all(write: Write, notes: Sequence[Note]) -> None:
    rerouted = [n.link_id for n in notes if n.link_id and n.routes and any(n.routes.values())]
    if rerouted:
        await write.execute(_SUPERSEDE, [{"link": link_id} for link_id in rerouted])
    now = datetime.now(UTC)
    rows = [
        n._asdict()
        | {"time": now, "routes": None if n.routes is None else msgpack.encode(n.routes)}
        for n in notes
    ]
    await write.execute(insert(changes), rows)


async def empty_caches(write: Write) -> None:
    """For a write that changes more routes than it can list. It must also `note` an edit."""
    await write.execute(update(install).values(edited=install.c.revision))


async def edits_after(
    database: Database, revision: int, seconds: float
) -> tuple[int, dict[str, bytes | None]] | None:
    """The last edit and the routes since `revision`, or None if the log cannot list them."""
    # One statement, as an entry may be superseded or trimmed between two.
    query = (
        select(install.c.edited, changes.c.revision, changes.c.routes)
        .join(changes, (changes.c.revision > revision) & _IS_EDIT)
        .order_by(changes.c.revision)
    )
    rows = await database.rows(query.limit(MAX_EDITS + 1), seconds=seconds)
    if not 0 < len(rows) <= MAX_EDITS or revision < rows[0].edited:
        return None
    pairs = (pair for row in rows if row.routes for pair in routes_in(row.routes).items())
    return rows[-1].revision, dict(pairs)


async def first_edit_after(database: Database, revision: int) -> datetime | None:
    query = select(changes.c.time).where(changes.c.revision > revision, _IS_EDIT)
    rows = await database.rows(query.order_by(changes.c.revision).limit(1))
    return rows[0].time if rows else None


async def outdated_after(
    database: Database, revision: int, most: int
) -> tuple[int, set[int] | None]:
    """The last revision, and the links that a CDN must drop: None for all, or more than `most`."""
    entries = (changes.c.revision > revision) & changes.c.cached
    # One statement, so that the head is no later than the entries.
    query = select(install.c.revision, install.c.trimmed, changes.c.link_id, changes.c.cached)
    query = query.select_from(install).outerjoin(changes, entries)
    rows = await database.rows(query.limit(most + 1))
    head, trimmed, *_ = rows[0]
    link_ids = {row.link_id for row in rows if row.cached}
    listed = revision >= trimmed and len(rows) <= most and None not in link_ids
    return head, link_ids if listed else None


async def links_after(database: Database, revision: int, limit: int) -> Sequence[Sequence[int]]:
    """The revision that each entry gave to a link's row, and that link."""
    query = select(changes.c.revision, changes.c.link_id).where(
        changes.c.revision > revision, changes.c.link_id.is_not(None), ~_IS_RELEASE
    )
    return await database.rows(query.order_by(changes.c.revision).limit(limit))


async def lost_since(database: Database, revision: int) -> list[Span]:
    """The revisions that may have been handed out and then lost, at eras since `revision`."""
    query = select(eras.c.after, eras.c.revision).where(
        eras.c.revision > revision, eras.c.after > 0
    )
    return [(after, start) for after, start in await database.rows(query.order_by(eras.c.revision))]


async def trim(database: Database, now: datetime) -> None:
    """Drops the old entries that every follower has passed."""
    present = followers.c.taken_until > now - KEEP_EDITS  # Its setting may have been removed.
    slowest = select(func.min(followers.c.revision)).where(present).scalar_subquery()
    passed = changes.c.revision <= func.coalesce(slowest, changes.c.revision)
    while await _trim(database, passed & ~_IS_EDIT & (changes.c.time < now - KEEP_OTHERS)):
        pass
    while await _trim(database, passed & _IS_EDIT & (changes.c.time < now - KEEP_EDITS)):
        pass


async def _trim(database: Database, due: ColumnElement[bool]) -> bool:
    query = select(changes.c.revision, _IS_EDIT).where(due).order_by(changes.c.revision)
    if not (rows := await database.rows(query.limit(_TRIM_BATCH), seconds=120)):
        return False
    last, is_edit = rows[-1]
    async with database.write() as write:
        await write.execute(
            delete(changes).where(among(changes.c.revision, "due")), {"due": [r[0] for r in rows]}
        )
        for mark in (install.c.trimmed, install.c.edited)[: 1 + is_edit]:
            await write.execute(update(install).where(mark < last).values({mark: last}))
    return True

"""Changing stored links. Every change goes into the log that the caches follow."""

from collections.abc import Callable, Sequence
from datetime import datetime, timedelta
from itertools import groupby, starmap
from operator import itemgetter

from msgspec.structs import replace
from sqlalchemy import ColumnElement, bindparam, delete, select, update

from accounts import workspaces
from database.bulk import among
from database.connection import Database, Write
from database.sharding import lockable
from database.tables import admissions, idempotency_keys, link_tags, links, routes
from database.tables import workspaces as workspaces_table
from links import changes, history
from links.changes import Note
from links.code_holders import case_rivals, holders, rival_taken, taken
from links.domains import cannot_move, unusable_domains
from links.rows import SELECT_LINKS, link_of, link_row, route_rows, tag_rows
from schemas.link import Link
from schemas.problems import Invalid

KEEP_DELETED = timedelta(days=30)
KEEP_IDEMPOTENCY_KEYS = timedelta(hours=24)
_KEEP_ADMISSIONS = timedelta(days=1)
_BATCH = 100

Edit = tuple[Link, Link]  # As it was, and as it will be.

_UPDATE = update(links).filter_by(id=bindparam("link"))
_UNTAG = delete(link_tags).filter_by(
    link_id=bindparam("link"), workspace=bindparam("home"), tag=bindparam("name")
)
_UNROUTE = delete(routes).filter_by(domain=bindparam("host"), code=bindparam("name"))


def _action(old: Link, new: Link) -> str:
    if new.purged and not old.purged:
        return "link.purged"
    if bool(new.deleted_at) != bool(old.deleted_at):
        return "link.deleted" if new.deleted_at else "link.restored"
    if new.broken and not old.broken:
        return "link.broken"
    return "link.updated" if new.owner_id == old.owner_id else "link.handed_over"


async def _move(write: Write, edits: Sequence[Edit]) -> None:
    last = {
        (new.domain, old.workspace, new.workspace): new.revision
        for old, new in edits
        if old.workspace != new.workspace
    }
    for (domain, source, target), revision in sorted(last.items(), key=itemgetter(1)):
        await workspaces.require(write, target)
        if await unusable_domains(write, {(domain, target)}):
            raise cannot_move(domain, target)
        both = workspaces_table.c.slug.in_([source, target])
        await write.execute(update(workspaces_table).where(both).values(moved=revision))


def _row(old: Link, new: Link) -> dict[str, object]:
    row = dict(zip(links.c.keys(), link_row(new), strict=True))
    row["link"] = row.pop("id")
    if old.max_clicks and new.max_clicks:
        del row["clicks_spent"]  # Redirectors spend clicks without the write lock.
    return row


async def _save(write: Write, edits: Sequence[Edit], actor: str | None) -> None:
    """Of different links, with a few statements for them all."""
    await _move(write, edits)
    for _, rows in groupby(sorted(starmap(_row, edits), key=len), key=len):
        await write.execute(_UPDATE, list(rows))
    await _retag(write, [(old, new) for old, new in edits if tag_rows(old) != tag_rows(new)])
    rerouted = await _reroute(
        write, [(a, b) for a, b in edits if route_rows(a) != route_rows(b) and not a.purged]
    )
    notes, named = [], [(old, new, _action(old, new)) for old, new in edits]
    for old, new, action in named:
        new_routes = rerouted.get(new.id)
        cached = bool(new_routes is not None and old.cache_seconds)
        notes.append(Note(new.revision, actor, action, new.id, new_routes, cached))
    await changes.note_all(write, notes)
    await history.record(write, named, actor)


async def _retag(write: Write, edits: Sequence[Edit]) -> None:
    gone = [{"link": a.id, "home": a.workspace, "name": tag} for a, _ in edits for tag in a.tags]
    if gone:
        await write.execute(_UNTAG, gone)
    await write.insert(link_tags, [row for _, new in edits for row in tag_rows(new)])


async def _reroute(write: Write, edits: Sequence[Edit]) -> dict[int, dict[str, bytes]]:
    """Each link's new routes."""
    if not edits:
        return {}
    held = await holders(write, [(new.domain, new.code) for _, new in edits])
    for old, new in edits:
        if held.get((new.domain, new.code), new.id) != new.id:
            raise taken(new.code)
        if new.code not in (old.code, *old.other_codes):
            rivals = await case_rivals(write, [(new.domain, new.code)])
            if rivals[new.domain, new.code.lower()] - {new.owner_id}:
                raise rival_taken(new.code)
    names = [{"host": d, "name": code} for _, new in edits for d, code in new.short_names()]
    await write.execute(_UNROUTE, names)
    rows = {new.id: route_rows(new, edited=new.revision) for _, new in edits}
    await write.insert(routes, [row for own in rows.values() for row in own])
    return {
        link_id: {f"{domain}/{code}": route for domain, code, _, route, _ in own}
        for link_id, own in rows.items()
    }


async def _load(write: Write, link_ids: Sequence[int], *, sharded: bool = False) -> dict[int, Link]:
    # The lock waits for a shard that was cut off before it could commit the last edit.
    # It goes by id, as that of redirectors who spend clicks does, or the two could deadlock.
    query = SELECT_LINKS.where(among(links.c.id, "ids")).order_by(links.c.id).with_for_update()
    return {
        row.id: link_of(row)
        for ids in lockable(link_ids, sharded=sharded)
        for row in await write.execute(query, {"ids": ids})
    }


async def edit(
    database: Database, link_id: int, change: Callable[[Link], Link], actor: str | None = None
) -> Link:
    [link] = await edit_many(database, [link_id], change, actor)
    return link


async def edit_many(
    database: Database,
    link_ids: Sequence[int],
    change: Callable[[Link], Link],
    actor: str | None = None,
) -> list[Link]:
    """Applies `change` to each link as it is under the write lock, so that no edit is lost."""
    edited, link_ids = list[Link](), list(dict.fromkeys(link_ids))
    sharded = len(link_ids) > 1 and await database.has_citus()
    for start in range(0, len(link_ids), _BATCH):
        batch, edits = link_ids[start : start + _BATCH], list[Edit]()
        async with database.write(len(batch)) as write:
            stored = await _load(write, batch, sharded=sharded)
            for revision, link_id in enumerate(batch, write.revision):
                new = replace(change(old := stored[link_id]), revision=revision)
                if not (old.max_clicks and new.max_clicks):
                    new = replace(new, clicks_spent=0)  # A cap that is set anew starts from 0.
                if new.broken and new.destinations() != old.destinations():
                    new = replace(new, broken=None)
                edits.append((old, new))
            await _save(write, edits, actor)
        edited += (new for _, new in edits)
    return edited


async def edit_all(
    database: Database, chosen: Sequence[Link], change: Callable[[Link], Link], actor: str
) -> int:
    """Tries it on each first, so that a refusal leaves all alone. Returns how many it changes."""
    ids = [link.id for link in chosen if change(link) != link]
    await edit_many(database, ids, lambda link: link if link.purged else change(link), actor)
    return len(ids)


def tombstone(link: Link, now: datetime) -> Link:
    """Only the codes are left, so that a printed one never leads somewhere else."""
    return Link(
        id=link.id,
        domain=link.domain,
        code=link.code,
        other_codes=link.other_codes,
        custom=link.custom,
        long_url="",
        created_at=link.created_at,
        created_by=link.created_by,
        deleted_at=link.deleted_at or now,
        erased_at=link.erased_at,
        purged=True,
        workspace=link.workspace,
    )


async def release(database: Database, link_id: int, code: str, now: datetime, actor: str) -> None:
    """Frees a link's earlier name, or the code of a deleted link, which is then purged."""
    async with database.write(2) as write:
        old = (await _load(write, [link_id]))[link_id]
        if code != old.code:
            new = replace(old, other_codes=tuple(c for c in old.other_codes if c != code))
        elif old.deleted_at:
            new = tombstone(old, now)
        else:
            raise Invalid("Delete or rename the link before you release its code.", code="in_use")
        await _save(write, [(old, replace(new, revision=write.revision))], actor)
        held = delete(routes).filter_by(domain=old.domain, code=code, link_id=link_id)
        if (await write.execute(held)).rowcount:
            freed = {f"{old.domain}/{code}": None}
            await changes.note(write, write.revision + 1, actor, "code.released", link_id, freed)


async def _purge(database: Database, due: ColumnElement[bool], now: datetime) -> int:
    due &= ~links.c.purged
    # Once, as each search passes over the tombstones.
    ids, purged = [i for [i] in await database.rows(select(links.c.id).where(due), seconds=120)], 0
    query = SELECT_LINKS.where(among(links.c.id, "ids"), due)
    for start in range(0, len(ids), _BATCH):
        async with database.write(_BATCH) as write:
            olds = map(link_of, await write.execute(query, {"ids": ids[start : start + _BATCH]}))
            if edits := [
                (old, replace(tombstone(old, now), revision=revision))
                for revision, old in enumerate(olds, write.revision)
            ]:
                await _save(write, edits, None)
        purged += len(edits)
    return purged


async def clean_up(database: Database, now: datetime, keep_expired: timedelta | None) -> int:
    """Purges what is due, and returns how many links that was."""
    async with database.transaction(seconds=120) as connection:
        await connection.execute(
            delete(idempotency_keys).where(
                idempotency_keys.c.created_at < now - KEEP_IDEMPOTENCY_KEYS
            )
        )
        await connection.execute(
            delete(admissions).where(admissions.c.created_at < now - _KEEP_ADMISSIONS)
        )
    await changes.trim(database, now)
    purged = await _purge(database, links.c.deleted_at < now - KEEP_DELETED, now)
    if keep_expired is not None:
        purged += await _purge(database, links.c.expiration_date < now - keep_expired, now)
    return purged

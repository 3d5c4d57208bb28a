"""Changing stored links. Every change goes into the log that the caches follow."""

from collections.abc import Callable, Sequence
from datetime import datetime, timedelta

from msgspec.structs import replace
from sqlalchemy import ColumnElement, delete, update

from accounts import workspaces
from database.connection import Database, Write
from database.tables import admissions, idempotency_keys, link_tags, links, routes
from database.tables import workspaces as workspaces_table
from links import changes, history
from links.code_holders import case_rivals, holders, rival_taken, taken
from links.domains import cannot_move, unusable_domains
from links.rows import SELECT_LINKS, link_of, link_row, route_rows, tag_rows
from schemas.link import Link
from schemas.problems import Invalid

KEEP_DELETED = timedelta(days=30)
KEEP_IDEMPOTENCY_KEYS = timedelta(hours=24)
_KEEP_ADMISSIONS = timedelta(days=1)
_BATCH = 100


def _action(old: Link, new: Link) -> str:
    if new.purged and not old.purged:
        return "link.purged"
    if bool(new.deleted_at) != bool(old.deleted_at):
        return "link.deleted" if new.deleted_at else "link.restored"
    if new.broken and not old.broken:
        return "link.broken"
    return "link.updated" if new.owner_id == old.owner_id else "link.handed_over"


async def _move(write: Write, old: Link, new: Link) -> None:
    await workspaces.require(write, new.workspace)
    if await unusable_domains(write, {(new.domain, new.workspace)}):
        raise cannot_move(new.domain, new.workspace)
    both = workspaces_table.c.slug.in_([old.workspace, new.workspace])
    await write.execute(update(workspaces_table).where(both).values(moved=new.revision))


async def _save(write: Write, old: Link, new: Link, actor: str | None) -> None:
    if old.workspace != new.workspace:
        await _move(write, old, new)
    row = dict(zip(links.c.keys(), link_row(new), strict=True))
    del row["id"]
    if old.max_clicks and new.max_clicks:
        del row["clicks_spent"]  # Redirectors spend clicks without the write lock.
    await write.execute(update(links).filter_by(id=new.id), row)
    if tag_rows(old) != tag_rows(new):
        old_tags = link_tags.c.tag.in_(old.tags)
        await write.execute(
            delete(link_tags).filter_by(link_id=old.id, workspace=old.workspace).where(old_tags)
        )
        await write.insert(link_tags, tag_rows(new))
    rerouted = route_rows(old) != route_rows(new) and not old.purged
    new_routes = await _reroute(write, old, new) if rerouted else None
    cached = rerouted and bool(old.cache_seconds)
    action = _action(old, new)
    await changes.note(write, new.revision, actor, action, new.id, new_routes, cached=cached)
    await history.record(write, old, new, actor, action)


async def _reroute(write: Write, old: Link, new: Link) -> dict[str, bytes]:
    held = await holders(write, [(new.domain, new.code)])
    if held.get((new.domain, new.code), new.id) != new.id:
        raise taken(new.code)
    if new.code not in (old.code, *old.other_codes):
        rivals = await case_rivals(write, [(new.domain, new.code)])
        if rivals[new.domain, new.code.lower()] - {new.owner_id}:
            raise rival_taken(new.code)
    codes = routes.c.code.in_([new.code, *new.other_codes])
    await write.execute(delete(routes).filter_by(domain=new.domain).where(codes))
    await write.insert(routes, rows := route_rows(new, edited=new.revision))
    return {f"{domain}/{code}": route for domain, code, _, route, _ in rows}


async def _load(write: Write, link_id: int) -> Link:
    # The lock waits for a shard that was cut off before it could commit the last edit.
    query = SELECT_LINKS.where(links.c.id == link_id).with_for_update()
    return link_of((await write.execute(query)).one())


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
    edited = []
    for start in range(0, len(link_ids), _BATCH):
        batch = link_ids[start : start + _BATCH]
        async with database.write(len(batch)) as write:
            for revision, link_id in enumerate(batch, write.revision):
                old = await _load(write, link_id)
                new = replace(change(old), revision=revision)
                if not (old.max_clicks and new.max_clicks):
                    new = replace(new, clicks_spent=0)  # A cap that is set anew starts from 0.
                if new.broken and new.destinations() != old.destinations():
                    new = replace(new, broken=None)
                await _save(write, old, new, actor)
                edited.append(new)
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
        old = await _load(write, link_id)
        if code != old.code:
            new = replace(old, other_codes=tuple(c for c in old.other_codes if c != code))
        elif old.deleted_at:
            new = tombstone(old, now)
        else:
            raise Invalid("Delete or rename the link before you release its code.", code="in_use")
        await _save(write, old, replace(new, revision=write.revision), actor)
        held = delete(routes).filter_by(domain=old.domain, code=code, link_id=link_id)
        if (await write.execute(held)).rowcount:
            freed = {f"{old.domain}/{code}": None}
            await changes.note(write, write.revision + 1, actor, "code.released", link_id, freed)


async def _purge(database: Database, due: ColumnElement[bool], now: datetime) -> int:
    query = SELECT_LINKS.where(due, ~links.c.purged).limit(_BATCH)
    purged = 0
    while await database.rows(query):
        async with database.write(_BATCH) as write:
            for revision, row in enumerate(await write.execute(query), write.revision):
                old = link_of(row)
                await _save(write, old, replace(tombstone(old, now), revision=revision), None)
                purged += 1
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

"""Which workspaces there are."""

from datetime import UTC, datetime

from msgspec.structs import asdict, replace
from sqlalchemy import delete, insert, select, update

from accounts import audit, names
from database.connection import Database, Write
from database.tables import (
    deliveries,
    domains,
    images,
    imports,
    keys,
    links,
    members,
    readings,
    saved_queries,
    shares,
    tickets,
    utm_presets,
    webhook_cursors,
    webhooks,
    workspaces,
)
from schemas.caller import no_workspace
from schemas.problems import Conflict, Invalid, Taken
from schemas.workspace import DEFAULT_WORKSPACE, INSTALL, NewWorkspace, Workspace, WorkspacePatch

_KEPT = select(*(workspaces.c[name] for name in Workspace.__struct_fields__)).where(
    workspaces.c.deleted_at.is_(None)
)


async def every(database: Database) -> list[Workspace]:
    rows = await database.rows(_KEPT.order_by(workspaces.c.created_at))
    return [Workspace(*row) for row in rows]


async def exists(database: Database, slug: str) -> bool:
    return _may_be_stored(slug) and bool(await database.rows(_KEPT.filter_by(slug=slug)))


def _may_be_stored(slug: str) -> bool:
    try:
        return names.slug(slug) == slug
    except Invalid:
        return False


async def _get(write: Write, slug: str) -> Workspace:
    row = _may_be_stored(slug) and (await write.execute(_KEPT.filter_by(slug=slug))).first()
    if not row:
        raise no_workspace(slug)
    return Workspace(*row)


async def require(write: Write, slug: str) -> None:
    """It may have been deleted since the caller was let in."""
    if slug not in (INSTALL, DEFAULT_WORKSPACE):
        await _get(write, slug)


async def deleted(write: Write, slugs: set[str]) -> set[str]:
    """Those of these that do not exist."""
    if slugs := slugs - {INSTALL, DEFAULT_WORKSPACE}:
        kept = await write.execute(_KEPT.where(workspaces.c.slug.in_(slugs)))
        return slugs - set(kept.scalars())
    return slugs


async def create(database: Database, new: NewWorkspace, actor: str) -> Workspace:
    slug = names.slug(new.slug)
    workspace = Workspace(slug, names.display_name(new.name or "") or slug, datetime.now(UTC))
    async with database.write() as write:
        if (await write.execute(select(workspaces).filter_by(slug=slug))).first():
            raise Taken(f"A workspace {slug!r} exists or once existed.", field="slug")
        await write.execute(insert(workspaces), {**asdict(workspace), "moved": 0})
        name = {"name": workspace.name}
        await audit.record(write, slug, actor, "workspace.created", slug, new=name)
    return workspace


async def change(database: Database, slug: str, patch: WorkspacePatch, actor: str) -> Workspace:
    given = {name: value for name, value in asdict(patch).items() if value is not None}
    if patch.name is not None:
        given["name"] = names.display_name(patch.name) or slug
    async with database.write() as write:
        old = await _get(write, slug)
        if (new := replace(old, **given)) != old:
            await write.execute(update(workspaces).filter_by(slug=slug), given)
            await audit.record(
                write, slug, actor, "workspace.updated", slug, asdict(old), asdict(new)
            )
    return new


_OWNED = (members, tickets, shares, webhooks, saved_queries, utm_presets, readings, imports)


async def remove(database: Database, slug: str, actor: str) -> None:
    now = datetime.now(UTC)
    async with database.write() as write:
        if (await _get(write, slug)).slug == DEFAULT_WORKSPACE:
            raise Invalid("The workspace default cannot be deleted.")
        kept = select(links.c.id).filter_by(workspace=slug, deleted_at=None)
        if (await write.execute(kept.limit(1))).first():
            raise Conflict("The workspace still has links. Hand them over or delete them first.")
        if name := (await write.execute(select(domains.c.name).filter_by(workspace=slug))).scalar():
            raise Conflict(f"The workspace still has the domain {name}. Share or remove it first.")
        await write.execute(update(workspaces).filter_by(slug=slug).values(deleted_at=now))
        await write.execute(
            update(keys).filter_by(workspace=slug, revoked_at=None).values(revoked_at=now)
        )
        hooks = select(webhooks.c.id).filter_by(workspace=slug)
        for table in (webhook_cursors, deliveries):
            await write.execute(delete(table).where(table.c.webhook_id.in_(hooks)))
        # A link that was handed over may show one, so they stay where an admin can delete them.
        await write.execute(
            update(images).filter_by(workspace=slug).values(workspace=DEFAULT_WORKSPACE)
        )
        for table in _OWNED:
            await write.execute(delete(table).filter_by(workspace=slug))
        await audit.record(write, INSTALL, actor, "workspace.deleted", slug)

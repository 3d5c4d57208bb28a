"""Webhooks, their cursors and their recent deliveries, in the link database."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple
from urllib.parse import urlsplit

import msgspec
from msgspec.structs import asdict
from sqlalchemy import ColumnElement, delete, func, insert, select, update
from sqlalchemy.ext.asyncio import AsyncConnection

from accounts import audit
from clickhouse.feed import stored_at
from database.connection import Database, Write
from database.tables import deliveries, webhook_cursors, webhooks
from schemas.webhook import Delivery, Stream, Webhook, stream_of
from services.webhooks.events import cursor_at

KEPT_DELIVERIES = 100
LEASE = timedelta(seconds=10)

_cursors = webhook_cursors.c
_AUDITED = ("events", "tag", "link_id", "format", "batch_size", "paused")


class Place(NamedTuple):
    """A row of `webhook_cursors`."""

    webhook_id: int
    stream: Stream
    cursor: str
    pending: str | None
    failing_since: datetime | None
    holder: str | None
    held_until: datetime | None


class Span(NamedTuple):
    """Where a delivery's events lie."""

    stream: Stream
    after: str
    through: str


def _hooks(rows: Iterable[Any]) -> list[Webhook]:
    return msgspec.convert(list(rows), list[Webhook], from_attributes=True)


async def find(database: Database, **which: object) -> list[Webhook]:
    return _hooks(await database.rows(select(webhooks).filter_by(**which).order_by(webhooks.c.id)))


async def locked(write: Write, **which: object) -> list[Webhook]:
    return _hooks(await write.execute(select(webhooks).filter_by(**which)))


def _audited(hook: Webhook | None) -> audit.Fields:
    """An address may be a secret, as Slack's are."""
    if not hook:
        return {}
    return {"host": urlsplit(hook.url).hostname} | {name: getattr(hook, name) for name in _AUDITED}


async def save(
    write: Write, old: Webhook | None, new: Webhook | None, actor: str | None, action: str
) -> None:
    """Whoever was sending for it loses their hold, and starts again with what it is now."""
    hook = new or old
    assert hook
    await write.execute(delete(webhooks).filter_by(id=hook.id))
    streams = {stream_of(event) for event in new.events} if new else set()
    theirs = _cursors.webhook_id == hook.id
    await write.execute(delete(webhook_cursors).where(theirs, _cursors.stream.not_in(streams)))
    if new:
        await write.execute(insert(webhooks), asdict(new))
        fresh = {"holder": None, "held_until": None, "failing_since": None}
        kept = await write.execute(
            update(webhook_cursors).where(theirs).values(fresh).returning(_cursors.stream)
        )
        for stream in streams - set(kept.scalars()):
            now = cursor_at(stream, datetime.now(UTC)) if stream == "clicks" else write.revision
            row = {"webhook_id": hook.id, "stream": stream, "cursor": str(now)}
            await write.execute(insert(webhook_cursors), row)
    else:
        await write.execute(delete(deliveries).filter_by(webhook_id=hook.id))
    subject = f"{hook.id} at {urlsplit(hook.url).hostname}"
    await audit.record(write, hook.workspace, actor, action, subject, _audited(old), _audited(new))


async def rewind(write: Write, hook: Webhook, since: datetime) -> None:
    """Never forward, past what is still to be sent."""
    theirs = select(webhook_cursors).filter_by(webhook_id=hook.id)
    for place in [Place(*row) for row in await write.execute(theirs)]:
        back = cursor_at(place.stream, since)
        cursor = min(place.cursor, back, key=stored_at if place.stream == "clicks" else int)
        await write.execute(update(webhook_cursors).where(_at(place)), {"cursor": cursor})


def _at(place: Place) -> ColumnElement[bool]:
    return (_cursors.webhook_id == place.webhook_id) & (_cursors.stream == place.stream)


async def places(database: Database) -> list[Place]:
    return [Place(*row) for row in await database.rows(select(webhook_cursors))]


async def failing_since(database: Database) -> Mapping[int, datetime | None]:
    query = select(_cursors.webhook_id, func.min(_cursors.failing_since))
    return {row[0]: row[1] for row in await database.rows(query.group_by(_cursors.webhook_id))}


async def take(database: Database, place: Place, holder: str) -> Place | None:
    """The place as it is now, unless another process holds it."""
    now = datetime.now(UTC)
    free = _cursors.held_until.is_(None) | (_cursors.held_until < now)
    taking = update(webhook_cursors).where(_at(place), free)
    taking = taking.values(holder=holder, held_until=now + LEASE).returning(webhook_cursors)
    rows = await database.rows(taking)
    return Place(*rows[0]) if rows else None


async def hold(database: Database, holders: Sequence[str], until: datetime | None) -> None:
    async with database.transaction() as connection:
        held = update(webhook_cursors).where(_cursors.holder.in_(holders))
        await connection.execute(held.values(held_until=until))


async def advance(
    database: Database, place: Place, sent: Sequence[tuple[Delivery, Span | None]] = ()
) -> bool:
    """Stores the place, unless its hold was lost."""
    values = {name: getattr(place, name) for name in ("cursor", "pending", "failing_since")}
    ours = update(webhook_cursors).where(_at(place), _cursors.holder == place.holder)
    async with database.transaction() as connection:
        if held := (await connection.execute(ours, values)).rowcount:
            await log(connection, place.webhook_id, sent)
    return bool(held)


async def log(
    connection: AsyncConnection, webhook_id: int, sent: Sequence[tuple[Delivery, Span | None]]
) -> None:
    if not sent:
        return
    nowhere = dict.fromkeys(Span._fields)
    rows = [
        {"webhook_id": webhook_id, **asdict(delivery), **(span._asdict() if span else nowhere)}
        for delivery, span in sent[-KEPT_DELIVERIES:]
    ]
    await connection.execute(insert(deliveries), rows)
    recent = select(deliveries.c.id).filter_by(webhook_id=webhook_id)
    recent = recent.order_by(deliveries.c.id.desc()).limit(KEPT_DELIVERIES)
    oldest = select(func.min(recent.subquery().c.id)).scalar_subquery()
    theirs = delete(deliveries).filter_by(webhook_id=webhook_id)
    await connection.execute(theirs.where(deliveries.c.id < oldest))


async def recent(database: Database, webhook_id: int) -> list[tuple[Delivery, Span | None]]:
    query = select(deliveries).filter_by(webhook_id=webhook_id).order_by(deliveries.c.id.desc())
    return [
        (
            msgspec.convert(row, Delivery, from_attributes=True),
            Span(row.stream, row.after, row.through) if row.stream else None,
        )
        for row in await database.rows(query)
    ]

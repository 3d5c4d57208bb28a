"""Dashboard sessions. Only a digest of each cookie is stored, so a copy of the table opens none."""

from datetime import datetime, timedelta
from typing import NamedTuple

from sqlalchemy import ColumnElement, delete, func, insert, select
from sqlalchemy.ext.asyncio import AsyncConnection

from accounts.secrets import digest_of, new_secret
from database.connection import Database
from database.tables import sessions
from schemas.people import Session

LIFETIME = timedelta(days=7)

_ID_LENGTH = 16
_ID = func.substr(sessions.c.digest, 1, _ID_LENGTH)


class Holder(NamedTuple):
    """One of the two."""

    key_digest: str | None = None
    email: str | None = None


def _of(holder: Holder) -> ColumnElement[bool]:
    if holder.key_digest:
        return sessions.c.key_digest == holder.key_digest
    return sessions.c.email == (holder.email or "")


def id_of(cookie: str) -> str:
    return digest_of(cookie)[:_ID_LENGTH]


async def begin(connection: AsyncConnection, holder: Holder, device: str, now: datetime) -> str:
    """Returns the cookie's value."""
    cookie = new_secret()
    await connection.execute(delete(sessions).where(sessions.c.ends_at <= now))
    row = (digest_of(cookie), *holder, device, now, now + LIFETIME)
    await connection.execute(insert(sessions).values(row))
    return cookie


async def holder_of(database: Database, cookie: str, now: datetime) -> Holder | None:
    query = select(sessions.c.key_digest, sessions.c.email).filter_by(digest=digest_of(cookie))
    rows = await database.rows(query.where(sessions.c.ends_at > now))
    return Holder(*rows[0]) if rows else None


async def held_by(database: Database, holder: Holder, now: datetime) -> list[Session]:
    device = func.coalesce(sessions.c.device, "")
    query = select(_ID, device, sessions.c.created_at, sessions.c.ends_at)
    query = query.where(_of(holder), sessions.c.ends_at > now).order_by(sessions.c.ends_at.desc())
    return [Session(*row) for row in await database.rows(query.limit(200))]


async def end(database: Database, holder: Holder, session_id: str) -> bool:
    ending = delete(sessions).where(_of(holder), _ID.in_([session_id])).returning(sessions.c.digest)
    return session_id.isalnum() and bool(await database.rows(ending))


async def end_all(connection: AsyncConnection, email: str, but: str = "") -> None:
    await connection.execute(delete(sessions).where(_of(Holder(email=email)), _ID.not_in([but])))

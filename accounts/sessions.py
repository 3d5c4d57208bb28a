"""Dashboard sessions. Only a digest of each cookie is stored, so a copy of the table opens none."""

import secrets
from datetime import datetime, timedelta

from sqlalchemy import delete, insert, select

from accounts.keys import digest_of
from database.connection import Database
from database.tables import sessions

LIFETIME = timedelta(days=7)


async def begin(database: Database, key: str, now: datetime) -> str:
    """Returns the cookie's value."""
    cookie = secrets.token_urlsafe(32)
    async with database.write() as write:
        await write.execute(delete(sessions).where(sessions.c.ends_at <= now))
        row = (digest_of(cookie), digest_of(key), now + LIFETIME)
        await write.execute(insert(sessions).values(row))
    return cookie


async def key_digest(database: Database, cookie: str, now: datetime) -> str | None:
    query = select(sessions.c.key_digest).filter_by(digest=digest_of(cookie))
    rows = await database.rows(query.where(sessions.c.ends_at > now))
    return rows[0].key_digest if rows else None


async def end(database: Database, cookie: str) -> None:
    async with database.write() as write:
        await write.execute(delete(sessions).filter_by(digest=digest_of(cookie)))

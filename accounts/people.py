"""People's accounts."""

from datetime import UTC, datetime

from msgspec.structs import asdict
from sqlalchemy import delete, insert, select, update

from accounts import sessions
from database.connection import Database, Write
from database.tables import people, tickets
from schemas.people import Person


async def find(database: Database, email: str) -> Person | None:
    rows = await database.rows(select(people).filter_by(email=email))
    return Person(*rows[0]) if rows else None


async def locked(write: Write, **which: str) -> Person | None:
    row = (await write.execute(select(people).filter_by(**which))).first()
    return Person(*row) if row else None


async def any_password(database: Database) -> bool:
    query = select(people.c.email).where(people.c.password_hash.is_not(None))
    return bool(await database.rows(query.limit(1)))


async def begin_anew(
    write: Write, email: str, name: str, password_hash: str | None, subject: str | None = None
) -> None:
    await write.execute(delete(people).filter_by(email=email))
    await sessions.end_all(write.connection, email)
    person = Person(email, name, password_hash, subject, datetime.now(UTC))
    await write.execute(insert(people), asdict(person))


async def rename(write: Write, email: str, name: str) -> None:
    await write.execute(update(people).filter_by(email=email).values(name=name))


async def set_credentials(
    write: Write, email: str, password_hash: str | None, subject: str | None, keep_session: str = ""
) -> None:
    """Whoever got in with the old ones is put out."""
    values = {"password_hash": password_hash, "subject": subject}
    await write.execute(update(people).filter_by(email=email), values)
    await sessions.end_all(write.connection, email, keep_session)
    await withdraw_resets(write, email)


async def withdraw_resets(write: Write, email: str) -> None:
    await write.execute(delete(tickets).filter_by(kind="reset", email=email))

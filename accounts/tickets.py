"""One-time links: an invitation, a reset of a password, or a sign-in with a key."""

from datetime import UTC, datetime, timedelta

from msgspec.structs import asdict
from sqlalchemy import delete, insert, select

from accounts.secrets import digest_of, new_secret
from database.connection import Database, Write
from database.tables import tickets
from schemas.people import OneTimeLink, Ticket, TicketKind
from schemas.problems import NotFound

PATH = "/welcome/"
_LIFETIMES: dict[TicketKind, timedelta] = {
    "invitation": timedelta(days=7),
    "reset": timedelta(days=1),
    "sign_in": timedelta(hours=1),
}
_COLUMNS = [tickets.c[name] for name in Ticket.__struct_fields__]


def expiry(kind: TicketKind) -> datetime:
    return datetime.now(UTC) + _LIFETIMES[kind]


def _spent() -> NotFound:
    return NotFound("This link has been used, has expired or was withdrawn.", code="spent")


async def issue(write: Write, ticket: Ticket, origin: str) -> OneTimeLink:
    secret = new_secret()
    await write.execute(delete(tickets).where(tickets.c.expires_at <= datetime.now(UTC)))
    await write.execute(insert(tickets), {**asdict(ticket), "digest": digest_of(secret)})
    return OneTimeLink(origin + PATH + secret, ticket.expires_at)


async def sign_in_link(database: Database, key_digest: str, name: str, origin: str) -> OneTimeLink:
    ticket = Ticket(
        kind="sign_in", key_digest=key_digest, created_by=name, expires_at=expiry("sign_in")
    )
    async with database.write() as write:
        return await issue(write, ticket, origin)


async def read(database: Database, secret: str) -> Ticket:
    query = select(*_COLUMNS).filter_by(digest=digest_of(secret))
    for row in await database.rows(query.where(tickets.c.expires_at > datetime.now(UTC))):
        return Ticket(**row._asdict())
    raise _spent()


async def spend(write: Write, secret: str) -> Ticket:
    spending = delete(tickets).filter_by(digest=digest_of(secret)).returning(*_COLUMNS)
    for row in await write.execute(spending.where(tickets.c.expires_at > datetime.now(UTC))):
        return Ticket(**row._asdict())
    raise _spent()


async def withdraw_by(write: Write, maker: str, home: str) -> None:
    """Or whoever loses a role could let themselves back in."""
    theirs = delete(tickets).filter_by(created_by=maker)
    await write.execute(theirs.filter_by(workspace=home) if home else theirs)

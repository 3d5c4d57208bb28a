"""Invitations. With no mail server an address proves nothing, so joining takes the link."""

from collections.abc import Collection
from datetime import UTC, datetime

from sqlalchemy import delete, select

from accounts import audit, members, tickets, workspaces
from database.connection import Database, Write
from database.tables import tickets as table
from schemas.caller import MemberRole
from schemas.people import Invitation, OneTimeLink, Ticket
from schemas.problems import NotFound, Taken


async def invite(
    database: Database, home: str, email: str, role: MemberRole, actor: str, origin: str
) -> OneTimeLink:
    ticket = Ticket(
        kind="invitation",
        email=email,
        workspace=home,
        role=role,
        created_by=actor,
        expires_at=tickets.expiry("invitation"),
    )
    async with database.write() as write:
        await workspaces.require(write, home)
        if home in await members.locked_roles(write, email):
            raise Taken(f"{email} is a member already.", field="email")
        # One of the same role stays, as its link may have been sent.
        earlier = delete(table).filter_by(kind="invitation", email=email, workspace=home)
        await write.execute(earlier.where(table.c.role != role))
        await audit.record(write, home, actor, "member.invited", email, new={"role": role})
        return await tickets.issue(write, ticket, origin)


async def open_in(database: Database, homes: Collection[str]) -> list[Invitation]:
    query = select(table.c.email, table.c.role, table.c.created_by, table.c.expires_at)
    query = query.filter_by(kind="invitation").where(
        table.c.workspace.in_(homes), table.c.expires_at > datetime.now(UTC)
    )
    rows = await database.rows(query.order_by(table.c.expires_at))
    return list({(row.email, row.role): Invitation(*row) for row in rows}.values())


async def withdraw(database: Database, homes: Collection[str], email: str, actor: str) -> None:
    theirs = delete(table).filter_by(kind="invitation", email=email)
    async with database.write() as write:
        gone = await write.execute(
            theirs.where(table.c.workspace.in_(homes)).returning(table.c.workspace)
        )
        if not (found := set(gone.scalars())):
            raise NotFound(f"{email} has no open invitation.")
        for home in found:
            await audit.record(write, home, actor, "member.uninvited", email)


async def accept(write: Write, ticket: Ticket) -> None:
    assert ticket.email and ticket.workspace is not None
    await members.set_role(write, ticket.workspace, ticket.email, ticket.role, ticket.email)


async def accept_all(write: Write, email: str) -> set[str]:
    """For somebody who has proved the address. Returns the workspaces that they joined."""
    query = select(table.c.workspace, table.c.role).filter_by(kind="invitation", email=email)
    rows = await write.execute(query.where(table.c.expires_at > datetime.now(UTC)))
    joined = {row.workspace: row.role for row in rows}
    for workspace, role in joined.items():
        await members.set_role(write, workspace, email, role, email)
    return set(joined)

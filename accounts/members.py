"""People's roles in workspaces. An admin is a member of the install."""

from collections.abc import Collection, Mapping

from sqlalchemy import delete, insert, select

from accounts import audit, people, sessions
from accounts.tickets import withdraw_by
from database.connection import Database, Write
from database.tables import members, tickets
from database.tables import people as people_table
from schemas.caller import MemberRole
from schemas.people import Member

_ROLES = select(members.c.workspace, members.c.role).where(members.c.role.is_not(None))


async def roles_of(database: Database, email: str) -> dict[str, MemberRole]:
    return {row.workspace: row.role for row in await database.rows(_ROLES.filter_by(email=email))}


async def locked_roles(write: Write, email: str) -> dict[str, MemberRole]:
    return {row.workspace: row.role for row in await write.execute(_ROLES.filter_by(email=email))}


async def of(database: Database, homes: Collection[str]) -> list[Member]:
    """An admin is listed once, as an admin."""
    person = people_table.c
    query = (
        select(person.email, person.name, members.c.role, person.subject, members.c.from_claim)
        .join(members, members.c.email == person.email)
        .where(members.c.workspace.in_(homes), members.c.role.is_not(None))
        .order_by(person.email, members.c.workspace.desc())
    )
    found = {
        email: Member(email, name, role, bool(subject), from_claim)
        for email, name, role, subject, from_claim in await database.rows(query)
    }
    return list(found.values())


async def set_role(
    write: Write,
    workspace: str,
    email: str,
    role: MemberRole | None,
    actor: str | None,
    *,
    from_claim: bool = False,
) -> None:
    """None removes the member. Unless a claim did that, no claim brings them back."""
    old = (await locked_roles(write, email)).get(workspace)
    await write.execute(delete(members).filter_by(email=email, workspace=workspace))
    if role or not from_claim:
        await write.execute(insert(members).values((email, workspace, role, from_claim)))
    if old == role:
        return
    # Those who asked for these may have lost the right to, or would now gain more by them.
    await people.withdraw_resets(write, email)
    await write.execute(delete(tickets).filter_by(email=email, workspace=workspace))
    if old:
        await withdraw_by(write, email, workspace)
    if not role:
        await sessions.end_all(write.connection, email)
    action = "member.added" if not old else "member.updated" if role else "member.removed"
    await audit.record(write, workspace, actor, action, email, {"role": old}, {"role": role})


async def follow_claim(write: Write, email: str, granted: Mapping[str, MemberRole]) -> None:
    """Roles that somebody gave or took by hand stay as they are."""
    rows = await write.execute(select(members).filter_by(email=email))
    from_claim = {row.workspace: row.from_claim for row in rows}
    for workspace in {**from_claim, **granted}:
        if from_claim.get(workspace, True):
            await set_role(write, workspace, email, granted.get(workspace), None, from_claim=True)

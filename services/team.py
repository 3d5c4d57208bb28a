"""What a caller can do with workspaces and their members."""

from accounts import audit, invitations, members, names, people, tickets, workspaces
from database.connection import Write
from schemas.caller import Caller, MemberRole, home_of, no_workspace
from schemas.people import Invitation, Member, NewInvitation, OneTimeLink, Ticket
from schemas.problems import Forbidden, Invalid, NotFound
from schemas.workspace import INSTALL, NewWorkspace, Workspace, WorkspacePatch
from services.stores import Stores


def homes(caller: Caller) -> list[str]:
    """Where this caller manages: the workspace and, for an admin, the install."""
    return [caller.workspace, INSTALL] if caller.may("admin") else [caller.workspace]


def _address(email: str) -> str:
    try:
        return names.email(email)
    except Invalid:
        raise NotFound("There is no such member.") from None


async def _roles(write: Write, caller: Caller, email: str) -> dict[str, MemberRole]:
    """All of those of a member whom the caller manages."""
    roles = await members.locked_roles(write, email)
    if not roles.keys() & homes(caller):
        raise NotFound(f"{email} is no member of this workspace.")
    if INSTALL in roles:
        caller.require("admin")
    return roles


class TeamService:
    def __init__(self, stores: Stores) -> None:
        self._database = stores.database

    async def workspaces(self, caller: Caller) -> list[Workspace]:
        """Those that the caller can enter."""
        caller.require("read")
        return [w for w in await workspaces.every(self._database) if caller.reaches(w.slug)]

    async def create_workspace(self, caller: Caller, new: NewWorkspace) -> Workspace:
        caller.require("admin")
        return await workspaces.create(self._database, new, caller.name)

    async def change_workspace(self, caller: Caller, slug: str, patch: WorkspacePatch) -> Workspace:
        caller.require("manage")
        if not (caller.may("admin") or slug == caller.workspace):
            raise no_workspace(slug)
        return await workspaces.change(self._database, slug, patch, caller.name)

    async def delete_workspace(self, caller: Caller, slug: str) -> None:
        caller.require("admin")
        await workspaces.remove(self._database, slug, caller.name)

    async def members(self, caller: Caller) -> list[Member]:
        caller.require("manage")
        return await members.of(self._database, homes(caller))

    async def change_role(self, caller: Caller, email: str, role: MemberRole | None) -> None:
        """None removes the member."""
        caller.require("admin" if role == "admin" else "manage")
        if (email := _address(email)) == caller.name and caller.is_person:
            raise Invalid("Ask somebody else to change your own role, so that one is left who can.")
        async with self._database.write() as write:
            roles = await _roles(write, caller, email)
            home = role and home_of(role, caller.workspace)
            for other in (roles.keys() & homes(caller)) - {home}:
                await members.set_role(write, other, email, None, caller.name)
            if home is not None:
                await members.set_role(write, home, email, role, caller.name)

    async def reset(self, caller: Caller, email: str, origin: str) -> OneTimeLink:
        """Whoever has the link gets the account, so it must hold no more than the caller does."""
        caller.require("manage")
        async with self._database.write() as write:
            roles = await _roles(write, caller, email := _address(email))
            person = await people.locked(write, email=email)
            if not caller.may("admin") and (len(roles) > 1 or (person and person.subject)):
                raise Forbidden(
                    "Only an admin can reset somebody who is in other workspaces too, "
                    "or who uses single sign-on."
                )
            home = caller.workspace if caller.workspace in roles else INSTALL
            ticket = Ticket(
                kind="reset",
                email=email,
                workspace=home,
                created_by=caller.name,
                expires_at=tickets.expiry("reset"),
            )
            await audit.record(write, home, caller.name, "member.reset_offered", email)
            return await tickets.issue(write, ticket, origin)

    async def invitations(self, caller: Caller) -> list[Invitation]:
        caller.require("manage")
        return await invitations.open_in(self._database, homes(caller))

    async def invite(self, caller: Caller, new: NewInvitation, origin: str) -> OneTimeLink:
        caller.require("manage")
        caller.require(new.role)
        home, email = home_of(new.role, caller.workspace), names.email(new.email)
        return await invitations.invite(self._database, home, email, new.role, caller.name, origin)

    async def withdraw(self, caller: Caller, email: str) -> None:
        caller.require("manage")
        await invitations.withdraw(self._database, homes(caller), _address(email), caller.name)

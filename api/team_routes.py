"""Workspaces, their members, sessions and the audit log."""

from msgspec import Struct

from api.endpoints import Call, Routes, dashboard_url
from schemas.audit import AuditListing, AuditPage
from schemas.people import Invitation, Member, MemberPatch, NewInvitation, OneTimeLink, Session
from schemas.workspace import NewWorkspace, Workspace, WorkspacePatch

routes = Routes()


class WorkspaceList(Struct, frozen=True):
    items: list[Workspace]


class MemberList(Struct, frozen=True):
    items: list[Member]


class InvitationList(Struct, frozen=True):
    items: list[Invitation]


class SessionList(Struct, frozen=True):
    items: list[Session]


@routes.add("GET /workspaces", "read")
async def list_workspaces(call: Call) -> WorkspaceList:
    """List the workspaces that this key can enter."""
    return WorkspaceList(await call.services.team.workspaces(call.caller))


@routes.add("POST /workspaces", "admin", statuses=(201,))
async def create_workspace(call: Call, body: NewWorkspace) -> Workspace:
    """Make a workspace."""
    return await call.services.team.create_workspace(call.caller, body)


@routes.add("PATCH /workspaces/{slug}", "manage")
async def change_workspace(call: Call, slug: str, body: WorkspacePatch) -> Workspace:
    """Change a workspace's name, or whether its destinations are checked."""
    return await call.services.team.change_workspace(call.caller, slug, body)


@routes.add("DELETE /workspaces/{slug}", "admin")
async def delete_workspace(call: Call, slug: str) -> None:
    """Delete a workspace that has no links and no domains, with its members and keys."""
    await call.services.team.delete_workspace(call.caller, slug)


@routes.add("GET /members", "manage")
async def list_members(call: Call) -> MemberList:
    """List the workspace's people."""
    return MemberList(await call.services.team.members(call.caller))


@routes.add("PATCH /members/{email}", "manage")
async def change_role(call: Call, email: str, body: MemberPatch) -> None:
    """Change a member's role."""
    await call.services.team.change_role(call.caller, email, body.role)


@routes.add("DELETE /members/{email}", "manage")
async def remove_member(call: Call, email: str) -> None:
    """Remove a member, and end their sessions. Their links stay."""
    await call.services.team.change_role(call.caller, email, None)


@routes.add("POST /members/{email}/reset", "manage", statuses=(201,))
async def reset_password(call: Call, email: str) -> OneTimeLink:
    """Get a link with which a member chooses a new password, once."""
    return await call.services.team.reset(call.caller, email, dashboard_url(call.request))


@routes.add("GET /invitations", "manage")
async def list_invitations(call: Call) -> InvitationList:
    """List the invitations that are open."""
    return InvitationList(await call.services.team.invitations(call.caller))


@routes.add("POST /invitations", "manage", statuses=(201,))
async def invite(call: Call, body: NewInvitation) -> OneTimeLink:
    """Get a link with which somebody joins the workspace, once. No mail is sent."""
    return await call.services.team.invite(call.caller, body, dashboard_url(call.request))


@routes.add("DELETE /invitations/{email}", "manage")
async def withdraw_invitation(call: Call, email: str) -> None:
    """Withdraw an invitation."""
    await call.services.team.withdraw(call.caller, email)


@routes.add("POST /sessions", "read", statuses=(201,))
async def create_sign_in_link(call: Call) -> OneTimeLink:
    """Get a link that signs this key in to the dashboard, once."""
    return await call.services.account.sign_in_link(call.caller, dashboard_url(call.request))


@routes.add("GET /sessions", "read")
async def list_sessions(call: Call) -> SessionList:
    """List this key's sessions in the dashboard."""
    return SessionList(await call.services.account.sessions(call.caller))


@routes.add("DELETE /sessions/{session_id}", "read")
async def end_session(call: Call, session_id: str) -> None:
    """End one of this key's sessions."""
    await call.services.account.end_session(call.caller, session_id)


@routes.add("GET /audit", "manage")
async def read_audit_log(call: Call, query: AuditListing) -> AuditPage:
    """Who changed which link, member, key, domain or shared report, newest first."""
    return await call.services.audit.page(call.caller, query)

"""People, workspaces and the audit log."""

from contextlib import suppress

from aiohttp import web

from api.endpoints import dashboard_url
from dashboard.pages import PageCall, Pages
from dashboard.rendering import see, url
from schemas.audit import AuditListing
from schemas.decoding import from_text
from schemas.people import MemberPatch, NewInvitation, OneTimeLink
from schemas.problems import NotFound, Problem
from schemas.workspace import NewWorkspace, WorkspacePatch

pages = Pages()


@pages.add("GET /people", "manage")
async def people(
    call: PageCall, problem: Problem | None = None, issued: tuple[str, OneTimeLink] | None = None
) -> web.Response:
    team = call.services.team
    members, invitations = await team.members(call.caller), await team.invitations(call.caller)
    return call.page("people", problem, members=members, invitations=invitations, issued=issued)


@pages.add("POST /people", "manage")
async def change_people(call: PageCall) -> web.Response:
    team, caller, form = call.services.team, call.caller, call.form
    origin = dashboard_url(call.request)
    try:
        if "remove" in form or "withdraw" in form:
            with suppress(NotFound):  # A second click, or an old tab.
                if "remove" in form:
                    await team.change_role(caller, form["remove"], None)
                else:
                    await team.withdraw(caller, form["withdraw"])
            return see(url("/people", done="left" if "remove" in form else "withdrawn"))
        if "member" in form:
            role = from_text(call.filled("role"), MemberPatch).role
            await team.change_role(caller, form["member"], role)
            return see(url("/people", done="saved"))
        if "reset" in form:
            issued = form["reset"], await team.reset(caller, form["reset"], origin)
        else:
            new = from_text(call.filled("email", "role"), NewInvitation)
            issued = new.email, await team.invite(caller, new, origin)
    except Problem as problem:
        return await people(call, problem)
    form.clear()
    return await people(call, issued=issued)


@pages.add("GET /workspaces", "manage")
async def workspaces(call: PageCall, problem: Problem | None = None) -> web.Response:
    return call.page("workspaces", problem)


@pages.add("POST /workspaces", "manage")
async def change_workspaces(call: PageCall) -> web.Response:
    team, caller, form = call.services.team, call.caller, call.form
    try:
        if "delete" in form:
            with suppress(NotFound):
                await team.delete_workspace(caller, form["delete"])
            return see(url("/workspaces", done="closed"))
        if "rename" in form:
            patch = from_text(call.filled("name"), WorkspacePatch)
            await team.change_workspace(caller, form["rename"], patch)
            return see(url("/workspaces", done="saved"))
        if "check_destinations" in form:
            patch = from_text(call.filled("check_destinations"), WorkspacePatch)
            await team.change_workspace(caller, caller.workspace, patch)
            return see(url("/workspaces", done="saved"))
        new = from_text(call.filled("slug", "name"), NewWorkspace)
        made = await team.create_workspace(caller, new)
    except Problem as problem:
        problem.field = problem.field if "slug" in form else None
        return await workspaces(call, problem)
    return see(url("/people", workspace=made.slug, done="opened"))


@pages.add("GET /audit", "manage")
async def audit(call: PageCall) -> web.Response:
    query = call.request.query
    wanted = {name: query[name] for name in ("actor", "kind") if query.get(name)}
    listing = from_text({**wanted, "cursor": query.get("cursor", "")}, AuditListing)
    return call.page(
        "audit", log=await call.services.audit.page(call.caller, listing), wanted=wanted
    )

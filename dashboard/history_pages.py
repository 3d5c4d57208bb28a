"""A link's history, going back to an earlier destination, and handing links over."""

from aiohttp import web

from dashboard.pages import LINK, PageCall, Pages
from dashboard.rendering import see, url
from schemas.audit import AuditPaging
from schemas.decoding import from_text
from schemas.link import Handover, LinkPatch
from schemas.problems import Conflict, Problem
from schemas.workspace import Workspace

pages = Pages()


@pages.add(f"GET {LINK}/history")
async def history(call: PageCall, problem: Problem | None = None) -> web.Response:
    link = await call.link()
    paging = from_text({"cursor": call.request.query.get("cursor", "")}, AuditPaging)
    log = await call.services.audit.of_link(call.caller, link, paging)
    return call.page("history", problem, link=call.services.links.view(link), log=log)


@pages.add(f"POST {LINK}/history", "write")
async def go_back(call: PageCall) -> web.Response:
    link, wanted = await call.link(), call.form.get("long_url", "")
    call.caller.require_owner(link)
    try:
        if link.long_url not in (wanted, call.form.get("shown")):
            raise Conflict("The destination has been changed since you opened that page.")
        await call.services.links.edit(
            call.caller, link, from_text({"long_url": wanted}, LinkPatch)
        )
    except Problem as problem:
        return await history(call, problem)
    return see(url(f"/links/{link.id}", done="reverted"))


async def new_owners(call: PageCall) -> list[tuple[Workspace, list[str]]]:
    """Whom the caller can hand a link to, in their own workspace first."""
    caller = call.caller
    targets = [
        (workspace, await call.services.handovers.owners(there))
        for workspace in call.workspaces
        if (there := caller.within(workspace.slug)) == caller
        or (caller.may("edit") and there.may("edit"))
    ]
    return sorted(targets, key=lambda target: target[0].slug != caller.workspace)


@pages.add("GET /handover", "write")
@pages.add(f"GET {LINK}/handover", "write")
async def handover(call: PageCall, problem: Problem | None = None) -> web.Response:
    services, caller = call.services, call.caller
    link = await call.link() if "id" in call.request.match_info else None
    if link:
        caller.require_owner(link)
    targets = await new_owners(call)
    form = call.form or call.request.query
    view = link and services.links.view(link)
    return call.page("handover", problem, link=view, targets=targets, form=form)


@pages.add("POST /handover", "write")
@pages.add(f"POST {LINK}/handover", "write")
async def hand_over(call: PageCall) -> web.Response:
    link = await call.link() if "id" in call.request.match_info else None
    workspace, _, owner = call.form.get("to", "").partition("/")
    which = {"code": link.code, "domain": link.domain} if link else call.filled("created_by", "tag")
    try:
        asked = from_text({**which, "to_workspace": workspace, "to_owner": owner}, Handover)
        done = await call.services.handovers.hand_over(call.caller, asked)
        if not done.links:
            raise Conflict("No link matches. They may have been handed over already.")
    except Problem as problem:
        if problem.field == "code":
            problem = Conflict("Give an owner, a tag or both.")
        return await handover(call, problem)
    if link:
        return see(url(f"/links/{link.id}", done="handed"))
    return see(url("/", workspace=workspace, done="all_handed"))

"""One's own name, password and sessions."""

from contextlib import suppress

from aiohttp import web

from api.endpoints import dashboard_url, peer_of
from dashboard.pages import PageCall, Pages
from dashboard.rendering import see, url
from schemas.decoding import from_text
from schemas.people import MIN_PASSWORD, Credentials, NewInvitation
from schemas.problems import NotFound, Problem, SlowDown, Unauthorized

pages = Pages()


@pages.add("GET /account")
async def account(call: PageCall, problem: Problem | None = None) -> web.Response:
    own = call.services.account
    return call.page(
        "account",
        problem,
        form={"email": call.form.get("email", "")},
        person=await own.person(call.caller),
        sessions=await own.sessions(call.caller),
        current=call.session,
        least=MIN_PASSWORD,
    )


async def _change(call: PageCall) -> str:
    """Returns where to go next."""
    own, caller, form = call.services.account, call.caller, call.form
    if "end" in form:
        others = [each.id for each in await own.sessions(caller) if each.id != call.session]
        for which in others if form["end"] == "others" else [form["end"]]:
            with suppress(NotFound):  # A second click, or an old tab.
                await own.end_session(caller, which)
        return url("/account", done="signed_out")
    if "email" in form:
        new = from_text({"email": form["email"], "role": "admin"}, NewInvitation)
        origin = dashboard_url(call.request)
        return (await call.services.team.invite(caller, new, origin)).url.removeprefix(origin)
    if "password" in form:
        chosen, peer = from_text({"password": form["password"]}, Credentials), peer_of(call.request)
        await own.change_password(caller, form.get("current", ""), chosen, peer, call.session)
        return url("/account", done="password")
    await own.rename(caller, form.get("name", ""))
    return url("/account", done="saved")


@pages.add("POST /account")
async def change_account(call: PageCall) -> web.Response:
    try:
        return see(await _change(call))
    except Unauthorized:
        return await account(call, Unauthorized("That is not your password.", field="current"))
    except Problem as problem:
        problem.field = "current" if isinstance(problem, SlowDown) else problem.field
        return await account(call, problem)

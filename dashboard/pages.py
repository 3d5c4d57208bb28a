"""Declaring a page. Each gets a signed-in viewer with the role it needs, and a checked form."""

import logging
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, TypeVar
from urllib.parse import parse_qsl, unquote
from zoneinfo import ZoneInfo

from aiohttp import web
from aiohttp.typedefs import Handler
from multidict import MultiDict

from api.bodies import MAX_BODY, read_body
from api.endpoints import SERVICES
from dashboard import tokens, wording
from dashboard.link_form import instant
from dashboard.rendering import html, see, url
from schemas.caller import Caller, Role
from schemas.link import Link
from schemas.problems import Forbidden, Invalid, NotFound, Problem, Unreadable
from schemas.stats import parse_zone
from schemas.workspace import Workspace
from services.account import session_id
from services.application import Services

log = logging.getLogger(__name__)

LINK = "/links/{id:[0-9]{1,18}}"
STALE_FORM = "This form has expired or came from another site. Go back, reload and try again."

_TITLES = {403: "You cannot do that", 404: "Nothing here", 503: "Back in a moment"}
_PART = "Hopcount-Part"

Form = MultiDict[str]


@dataclass
class PageCall:
    request: web.Request
    services: Services
    caller: Caller
    token: str = ""
    session: str = ""
    zone: ZoneInfo = field(init=False)
    now: datetime = field(default_factory=lambda: datetime.now(UTC))
    form: Form = field(default_factory=MultiDict)
    workspaces: list[Workspace] = field(default_factory=list)
    waiting_reports: int = 0

    def __post_init__(self) -> None:
        try:
            self.zone = parse_zone(self.request.cookies.get("hopcount_tz", "UTC"))
        except Invalid:
            self.zone = ZoneInfo("UTC")  # Every page that shows a time names its zone.

    @property
    def form_zone(self) -> ZoneInfo:
        """That in which the form showed its times."""
        return parse_zone(self.form.get("zone", "UTC"))

    def instant(self, name: str) -> datetime | None:
        return instant(self.form.get(name, ""), self.form_zone, name)

    def page(self, template: str, problem: Problem | None = None, /, **values: Any) -> web.Response:
        """With a problem, the page shows it beside the field that it names."""
        status = self.services.status.get(self.caller)
        shared = {
            "viewer": self.caller,
            "workspaces": self.workspaces,
            "waiting_reports": self.waiting_reports,
            "token": self.token,
            "zone": self.zone,
            "now": self.now,
            "path": self.request.path,
            "warnings": status.warnings,
            "late": self.services.status.is_behind(self.caller),  # Then no count passes for whole.
            "edges": status.edges,
            "geo_credit": status.geo_credit,
            "done": wording.DONE.get(self.request.query.get("done", "")),
            "failed": self.request.query.get("done") in ("undelivered", "expired"),
            "problem": problem,
            "form": self.form,
        }
        return html(template, problem.status if problem else 200, **shared | values)

    @property
    def once(self) -> str | None:
        """The same whenever one page's form is sent with the same values."""
        if "once" not in self.form:
            return None
        values = [pair for pair in self.form.items() if pair[0] != "token"]
        return tokens.form_token(self.services, f"once {values!a}")

    def filled(self, *names: str) -> dict[str, str]:
        return {name: text for name in names if (text := self.form.get(name, "").strip())}

    def check_token(self, sent: str) -> None:
        if not tokens.same_token(self.token, sent):
            raise Forbidden(STALE_FORM)

    async def link(self) -> Link:
        """Pages name a link by its id, which outlasts a rename and is the same on any domain."""
        link_id = int(self.request.match_info["id"])
        link = (await self.services.links.by_ids(self.caller, [link_id])).get(link_id)
        if not link or link.purged:
            raise NotFound("There is no such link.")
        return link


Page = TypeVar("Page", bound=Callable[[PageCall], Awaitable[web.StreamResponse]])
OpenPage = TypeVar("OpenPage", bound=Handler)


async def read_form(request: web.Request, limit: int = MAX_BODY) -> Form:
    text = (await read_body(request, limit)).decode(errors="replace")
    try:
        return MultiDict(parse_qsl(text, keep_blank_values=True, max_num_fields=2000))
    except ValueError:
        raise Unreadable("The form has too many fields.") from None


async def signed_in(request: web.Request) -> PageCall | None:
    services = request.app[SERVICES]
    cookie = request.cookies.get(tokens.cookie_name(services), "")
    if not cookie or not (caller := await services.authenticator.by_session(cookie)):
        return None
    token = tokens.form_token(services, cookie)
    return PageCall(request, services, caller, token, session_id(cookie))


async def _enter_workspace(call: PageCall) -> None:
    """A form and a part name their page's, so that a switch in another tab cannot mislead them."""
    request, authenticator = call.request, call.services.authenticator
    named = call.form.get("workspace") or unquote(request.headers.get("Hopcount-Workspace", ""))
    if _PART not in request.headers:
        call.workspaces = await call.services.team.workspaces(call.caller)
        call.waiting_reports = await call.services.abuse.waiting(call.caller)
    if "id" in request.match_info:
        call.caller = await authenticator.beside_link(call.caller, int(request.match_info["id"]))
    elif named := named or request.query.get("workspace", ""):
        call.caller = await authenticator.enter(call.caller, named)
    elif last := request.cookies.get("hopcount_workspace"):
        with suppress(NotFound):
            call.caller = await authenticator.enter(call.caller, unquote(last))


def _to_sign_in(request: web.Request) -> web.Response:
    if _PART in request.headers:
        return web.Response(status=401)
    back = request.method == "GET" and request.raw_path != "/"
    return see(url("/sign-in", next=request.raw_path if back else None))


def error_page(problem: Problem, call: PageCall | None = None) -> web.Response:
    title = _TITLES.get(problem.status, "That did not work")
    if call:
        return call.page("error", problem, title=title)
    return html("error", problem.status, problem=problem, title=title, viewer=None)


async def _or_error(
    request: web.Request, work: Awaitable[web.StreamResponse], call: PageCall | None = None
) -> web.StreamResponse:
    try:
        return await work
    except (web.HTTPException, ConnectionError):
        raise
    except Exception as error:
        if request.writer.output_size:
            raise  # A download has begun, and must break to be seen as short.
        if isinstance(error, Problem):
            return error_page(error, call)
        log.exception("A page failed")
        return error_page(Problem("The server's log has the cause."), call)


class Pages(list[web.RouteDef]):
    def open(self, route: str) -> Callable[[OpenPage], OpenPage]:
        """A page that needs no session. HEAD is not served, as some of these act on a GET."""
        method, path = route.split()

        def register(page: OpenPage) -> OpenPage:
            async def serve(request: web.Request) -> web.StreamResponse:
                return await _or_error(request, page(request))

            options = {"allow_head": False} if method == "GET" else {}
            self.append(web.route(method, path, serve, **options))
            return page

        return register

    def add(
        self, route: str, role: Role = "read", *, max_form: int | None = MAX_BODY
    ) -> Callable[[Page], Page]:
        """A page whose `max_form` is None reads its own body, and must call `check_token`."""

        def register(page: Page) -> Page:
            async def admit(call: PageCall) -> web.StreamResponse:
                if call.request.method == "POST" and max_form:
                    call.form = await read_form(call.request, max_form)
                    call.check_token(call.form.get("token", ""))
                await _enter_workspace(call)
                call.caller.require(role)
                return await page(call)

            @self.open(route)
            async def serve(request: web.Request) -> web.StreamResponse:
                if not (call := await signed_in(request)):
                    return _to_sign_in(request)
                return await _or_error(request, admit(call), call)

            return page

        return register

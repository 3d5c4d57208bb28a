"""Declaring a page. Each gets a signed-in viewer with the role it needs, and a checked form."""

import logging
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, TypeVar
from urllib.parse import parse_qsl
from zoneinfo import ZoneInfo

from aiohttp import web
from multidict import MultiDict

from api.bodies import MAX_BODY, read_body
from api.endpoints import SERVICES
from dashboard import tokens, wording
from dashboard.rendering import html, see, url
from schemas.key import Key, Role
from schemas.link import Link
from schemas.problems import Forbidden, Invalid, NotFound, Problem, Unreadable
from schemas.stats import parse_zone
from services.application import Services

log = logging.getLogger(__name__)

LINK = "/links/{id:[0-9]{1,18}}"
STALE_FORM = "This form has expired or came from another site. Go back, reload and try again."

_TITLES = {403: "You cannot do that", 404: "Nothing here", 503: "Back in a moment"}

Form = MultiDict[str]


@dataclass
class PageCall:
    request: web.Request
    services: Services
    caller: Key
    token: str
    zone: ZoneInfo
    now: datetime
    form: Form = field(default_factory=MultiDict)

    def page(self, template: str, problem: Problem | None = None, /, **values: Any) -> web.Response:
        """With a problem, the page shows it beside the field that it names."""
        status = self.services.status.get(self.caller)
        shared = {
            "viewer": self.caller,
            "token": self.token,
            "zone": self.zone,
            "now": self.now,
            "path": self.request.path,
            "warnings": status.warnings,
            "late": self.services.status.is_behind(self.caller),  # Then no count passes for whole.
            "edges": status.edges,
            "geo_credit": status.geo_credit,
            "done": wording.DONE.get(self.request.query.get("done", "")),
            "problem": problem,
            "form": self.form,
        }
        return html(template, problem.status if problem else 200, **shared | values)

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


async def read_form(request: web.Request, limit: int = MAX_BODY) -> Form:
    text = (await read_body(request, limit)).decode(errors="replace")
    try:
        return MultiDict(parse_qsl(text, keep_blank_values=True, max_num_fields=2000))
    except ValueError:
        raise Unreadable("The form has too many fields.") from None


def _zone(request: web.Request) -> ZoneInfo:
    try:
        return parse_zone(request.cookies.get("hopcount_tz", "UTC"))
    except Invalid:
        return ZoneInfo("UTC")  # Every page that shows a time names its zone.


async def _call(request: web.Request) -> PageCall | None:
    services, now = request.app[SERVICES], datetime.now(UTC)
    cookie = request.cookies.get(tokens.cookie_name(services), "")
    if not cookie or not (caller := await services.authenticator.by_session(cookie)):
        return None
    token = tokens.form_token(services, cookie)
    return PageCall(request, services, caller, token, _zone(request), now)


def _to_sign_in(request: web.Request) -> web.Response:
    if "Hopcount-Part" in request.headers:
        return web.Response(status=401)
    back = request.method == "GET" and request.raw_path != "/"
    return see(url("/sign-in", next=request.raw_path if back else None))


def error_page(problem: Problem, call: PageCall | None = None) -> web.Response:
    title = _TITLES.get(problem.status, "That did not work")
    if call:
        return call.page("error", problem, title=title)
    return html("error", problem.status, problem=problem, title=title, viewer=None)


class Pages(list[web.RouteDef]):
    def add(
        self, route: str, role: Role = "read", *, max_form: int | None = MAX_BODY
    ) -> Callable[[Page], Page]:
        """A page whose `max_form` is None reads its own body, and must call `check_token`."""
        method, path = route.split()

        def register(page: Page) -> Page:
            async def serve(request: web.Request) -> web.StreamResponse:
                call = None
                try:
                    if not (call := await _call(request)):
                        return _to_sign_in(request)
                    call.caller.require(role)
                    if method == "POST" and max_form:
                        call.form = await read_form(request, max_form)
                        call.check_token(call.form.get("token", ""))
                    return await page(call)
                except (web.HTTPException, ConnectionError):
                    raise
                except Exception as error:
                    if request.writer.output_size:
                        raise  # A download has begun, and must break to be seen as short.
                    if isinstance(error, Problem):
                        return error_page(error, call)
                    log.exception("A page failed")
                    return error_page(Problem("The server's log has the cause."), call)

            self.append(web.route(method, path, serve))
            return page

        return register

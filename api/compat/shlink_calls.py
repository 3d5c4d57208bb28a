"""What all routes of Shlink's API share: its key, its pages and its errors."""

from collections.abc import Awaitable, Callable, Sequence
from datetime import UTC, datetime
from typing import Annotated, Any, TypeVar

from aiohttp import web
from msgspec import Meta, Struct

from api.bodies import json_response, read_body
from api.endpoints import SERVICES, Call, peer_of
from api.problems import problem_response
from schemas.decoding import decode_json, from_text
from schemas.link import YEARS
from schemas.problems import Invalid, Problem, Taken, Unauthorized, Unreadable
from services.reports.numbered import Tally

T = TypeVar("T")
Handler = Callable[..., Awaitable[object]]

PREFIX = "/rest/v{version:[123]}"
MOST = 10_000  # On a page, also where a client asks for all.

_THEIR_NAMES = {
    "long_url": "longUrl",
    "custom_alias": "customSlug",
    "starts_at": "validSince",
    "expiration_date": "validUntil",
    "max_clicks": "maxVisits",
}


class Paging(Struct, rename="camel"):
    page: Annotated[int, Meta(ge=1, le=10**8)] = 1
    items_per_page: int = -1  # All.

    @property
    def size(self) -> int:
        return min(self.items_per_page, MOST) if self.items_per_page > 0 else MOST

    @property
    def start(self) -> int:
        return (self.page - 1) * self.size

    def answer(self, data: Sequence[object], total: int) -> dict[str, object]:
        pagination = {
            "currentPage": self.page,
            "pagesCount": max(1, -(-total // self.size)),
            "itemsPerPage": self.size,
            "itemsInCurrentPage": len(data),
            "totalItems": total,
        }
        return {"data": data, "pagination": pagination}


def within_years(moment: datetime | None) -> datetime | None:
    """A client may ask from the year 1, or to the year 9999."""
    first, last = (datetime(year, 1, 1, tzinfo=UTC) for year in (YEARS.start - 1, YEARS.stop))
    return moment and min(max(moment, first), last)


def summary(tally: Tally) -> dict[str, int]:
    return {"total": sum(tally), "nonBots": tally.people, "bots": tally.bots}


def query_of(call: Call, kind: type[T]) -> T:
    return from_text({name: value for name, value in call.query.items() if value}, kind)


async def body_of(call: Call, kind: type[T]) -> T:
    return decode_json(await read_body(call.request), kind)


def _failure(problem: Problem) -> web.Response:
    status, name, more = problem.status, problem.code.replace("_", "-"), dict(problem.details)
    if isinstance(problem, Taken):
        status, name = 400, "non-unique-slug"
    elif isinstance(problem, Invalid | Unreadable):
        status, name = 400, "invalid-data"
        more = {"invalidElements": [_THEIR_NAMES.get(x, x) for x in [problem.field] if x]}
    elif problem.code == "unauthorized":
        name = "invalid-api-key"
    document = {
        "type": f"https://shlink.io/api/error/{name}",
        "title": name.replace("-", " ").capitalize(),
        "status": status,
        "detail": problem.detail.encode(errors="replace").decode(),
    }
    response = problem_response(problem)
    response.body = json_response(document | more).body
    response.set_status(status)
    return response


class Routes(list[web.RouteDef]):
    def add(self, text: str, *, key_in_query: bool = False) -> Callable[[Handler], Handler]:
        """A handler takes a `Call` and its path's parts, and returns JSON, or None for 204."""
        method, path = text.split()

        def register(handler: Handler) -> Handler:
            async def serve(request: web.Request) -> web.StreamResponse:
                services, parts = request.app[SERVICES], dict(request.match_info)
                del parts["version"]
                key = (
                    request.query.get("apiKey")
                    if key_in_query
                    else request.headers.get("X-Api-Key")
                )
                try:
                    if not key:
                        raise Unauthorized("Send an API key.", code="missing_authentication")
                    caller = await services.authenticator.by_key(key.strip(), peer_of(request))
                    caller.require("read")
                    result = await handler(Call(request, caller, services), **parts)
                except Problem as problem:
                    return _failure(problem)
                if isinstance(result, web.Response):
                    return result
                return web.Response(status=204) if result is None else json_response(result)

            options: dict[str, Any] = {"allow_head": False} if method == "GET" else {}
            self.append(web.route(method, PREFIX + path, serve, **options))
            return handler

        return register

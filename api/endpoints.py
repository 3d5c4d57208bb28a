"""Declaring an API route. One declaration serves the request and describes it in the spec.

A handler takes a `Call`, then by name its path parts, a `query` struct and a `body` struct.
It returns a record, None for 204, or a response of its own.
"""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeVar, get_type_hints

from aiohttp import web
from multidict import MultiDict

from api.bodies import MAX_BODY, json_response, read_body
from schemas.caller import Caller, Role
from schemas.decoding import decode_json, from_text
from schemas.problems import Unauthorized
from services.application import Services
from services.authenticator import Peer

PREFIX = "/api/v1"
SERVICES = web.AppKey("services", Services)
DASHBOARD_URL = web.AppKey("dashboard_url", str)  # Empty if it is not set.

Handler = TypeVar("Handler", bound=Callable[..., Awaitable[Any]])


@dataclass(frozen=True)
class Call:
    request: web.Request
    caller: Caller
    services: Services

    @property
    def query(self) -> MultiDict[str]:
        """Without `workspace`, which every route takes."""
        return MultiDict([pair for pair in self.request.query.items() if pair[0] != "workspace"])


def peer_of(request: web.Request) -> Peer:
    return Peer(request.remote or "", request.headers)


def is_https(request: web.Request) -> bool:
    # These are believed from anyone: a lie changes only the liar's own cookie or address.
    hints = (request.headers.get(header, "") for header in ("X-Forwarded-Proto", "Origin"))
    return request.secure or any(hint.lower().startswith("https") for hint in hints)


def dashboard_url(request: web.Request) -> str:
    """How the addresses begin that are handed to people."""
    host = request.host.encode(errors="replace").decode()
    return request.app[DASHBOARD_URL] or f"{'https' if is_https(request) else 'http'}://{host}"


async def bearer(request: web.Request) -> Caller:
    scheme, _, secret = request.headers.get("Authorization", "").partition(" ")
    if scheme.lower() != "bearer" or not secret.strip():
        raise Unauthorized("Send an API key, as in `Authorization: Bearer KEY`.")
    authenticator = request.app[SERVICES].authenticator
    return await authenticator.by_key(secret.strip(), peer_of(request))


@dataclass(frozen=True)
class Endpoint:
    method: str
    path: str
    role: Role
    handler: Callable[..., Awaitable[Any]]
    statuses: tuple[int, ...] = (200,)  # Of success; the first is the usual one.
    max_body: int = MAX_BODY
    empty_body: bytes = b""  # What stands for a body that may be left out.
    # For the spec, where the handler reads or writes something for itself.
    parameters: tuple[Mapping[str, Any], ...] = ()
    consumes: Mapping[str, Any] = field(default_factory=dict)  # Media type to Python type.
    produces: Mapping[str, Any] = field(default_factory=dict)

    @cached_property
    def hints(self) -> dict[str, Any]:
        return get_type_hints(self.handler, include_extras=True)

    async def serve(self, request: web.Request) -> web.StreamResponse:
        services = request.app[SERVICES]
        caller = await bearer(request)
        if request.query_string and "workspace" in request.query and self.role != "edge":
            caller = await services.authenticator.enter(caller, request.query["workspace"])
        caller.require(self.role)  # As the service will, but before the body is read.
        call = Call(request, caller, services)
        arguments: dict[str, Any] = dict(request.match_info)
        if "query" in self.hints:
            arguments["query"] = from_text(call.query, self.hints["query"])
        if "body" in self.hints:
            body = await read_body(request, self.max_body)
            arguments["body"] = decode_json(body or self.empty_body, self.hints["body"])
        result = await self.handler(call, **arguments)
        if isinstance(result, web.StreamResponse):
            return result
        return (
            web.Response(status=204) if result is None else json_response(result, self.statuses[0])
        )


class Routes(list[Endpoint]):
    def add(self, route: str, role: Role, **options: Any) -> Callable[[Handler], Handler]:
        method, path = route.split()

        def register(handler: Handler) -> Handler:
            self.append(Endpoint(method, PREFIX + path, role, handler, **options))
            return handler

        return register


def parameter(name: str, where: str = "query", **schema: Any) -> dict[str, Any]:
    return {"name": name, "in": where, "schema": {"type": "string", **schema}}

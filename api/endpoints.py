"""Declaring an API route. One declaration serves the request and describes it in the spec.

A handler takes a `Call`, then by name its path parts, a `query` struct and a `body` struct.
It returns a record, None for 204, or a response of its own.
"""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeVar, get_type_hints

from aiohttp import web

from api.bodies import MAX_BODY, json_response, read_body
from schemas.decoding import decode_json, from_text
from schemas.key import Key, Role
from schemas.problems import Unauthorized
from services.application import Services

PREFIX = "/api/v1"
SERVICES = web.AppKey("services", Services)

Handler = TypeVar("Handler", bound=Callable[..., Awaitable[Any]])


@dataclass(frozen=True)
class Call:
    request: web.Request
    caller: Key
    services: Services


async def bearer(request: web.Request) -> Key:
    scheme, _, secret = request.headers.get("Authorization", "").partition(" ")
    if scheme.lower() != "bearer" or not secret.strip():
        raise Unauthorized("Send an API key, as in `Authorization: Bearer KEY`.")
    authenticator = request.app[SERVICES].authenticator
    return await authenticator.by_key(secret.strip(), request.remote or "", request.headers)


@dataclass(frozen=True)
class Endpoint:
    method: str
    path: str
    role: Role
    handler: Callable[..., Awaitable[Any]]
    statuses: tuple[int, ...] = (200,)  # Of success; the first is the usual one.
    max_body: int = MAX_BODY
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
        caller.require(self.role)  # As the service will, but before the body is read.
        arguments: dict[str, Any] = dict(request.match_info)
        if "query" in self.hints:
            arguments["query"] = from_text(request.query, self.hints["query"])
        if "body" in self.hints:
            body = await read_body(request, self.max_body)
            arguments["body"] = decode_json(body, self.hints["body"])
        result = await self.handler(Call(request, caller, services), **arguments)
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

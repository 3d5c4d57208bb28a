"""Creating, finding and changing links."""

from typing import Annotated

from aiohttp import web
from msgspec import Meta, Raw, Struct
from msgspec.structs import replace

from api.bodies import json_response
from api.endpoints import Call, Routes, parameter
from api.problems import ProblemDocument, document
from schemas.audit import AuditPage, AuditPaging
from schemas.decoding import decode_json
from schemas.link import (
    Block,
    Changed,
    Created,
    Handover,
    Link,
    LinkPage,
    LinkPatch,
    LinkView,
    Listing,
    NewLink,
)
from schemas.problems import Invalid, Problem, TooLarge

routes = Routes()

MAX_BULK = 1000
_IDEMPOTENCY = (parameter("Idempotency-Key", "header", maxLength=255),)


class OnDomain(Struct, frozen=True, forbid_unknown_fields=True):
    domain: str | None = None


class HistoryPaging(AuditPaging, frozen=True):
    domain: str | None = None


class BulkResult(Struct, frozen=True, omit_defaults=True):
    status: int
    link: LinkView | None = None
    problem: ProblemDocument | None = None


class BulkResults(Struct, frozen=True):
    results: list[BulkResult]


def _idempotency_key(call: Call) -> str | None:
    value = call.request.headers.get("Idempotency-Key")
    if value and not (len(value) <= 255 and value.isascii() and value.isprintable()):
        raise Invalid("An Idempotency-Key has up to 255 printable ASCII characters.")
    return value


def _on(query: OnDomain, new: NewLink) -> NewLink:
    return replace(new, domain=query.domain) if query.domain and not new.domain else new


def _status(created: Created) -> int:
    return 200 if created.reused else 201


async def _link(call: Call, code: str, query: OnDomain, *, deleted: bool = False) -> Link:
    return await call.services.links.get(call.caller, code, query.domain, deleted=deleted)


@routes.add(
    "POST /urls",
    "write",
    statuses=(201, 200),
    parameters=_IDEMPOTENCY,
    produces={"application/json": LinkView, "text/plain": str},
)
async def create_link(call: Call, query: OnDomain, body: NewLink) -> web.Response:
    """Create a link.

    201 means that it is on disk. 200 means that `reuse` found one.
    With `Accept: text/plain` the answer is the short URL alone.
    """
    links = call.services.links
    created = await links.create(call.caller, _on(query, body), _idempotency_key(call))
    shown = links.view(created.link)
    if call.request.headers.get("Accept", "").startswith("text/plain"):
        return web.Response(status=_status(created), text=shown.short_url)
    return json_response(shown, _status(created))


@routes.add(
    "POST /urls/bulk",
    "write",
    max_body=16 * 1024 * 1024,
    parameters=_IDEMPOTENCY,
    consumes={"application/json": Annotated[list[NewLink], Meta(max_length=MAX_BULK)]},
)
async def create_links(call: Call, query: OnDomain, body: list[Raw]) -> BulkResults:
    """Create up to 1,000 links, with a result for each."""
    if len(body) > MAX_BULK:
        raise TooLarge(f"One call takes at most {MAX_BULK:,} links.")
    requests: list[NewLink | Problem] = []
    for item in body:
        try:
            requests.append(_on(query, decode_json(item, NewLink)))
        except Problem as problem:
            requests.append(problem)
    links = call.services.links
    return BulkResults(
        [
            BulkResult(result.status, problem=document(result))
            if isinstance(result, Problem)
            else BulkResult(_status(result), links.view(result.link))
            for result in await links.create_many(call.caller, requests, _idempotency_key(call))
        ]
    )


@routes.add("GET /urls", "read")
async def list_links(call: Call, query: Listing) -> LinkPage:
    """List and search links."""
    return await call.services.links.page(call.caller, query)


@routes.add("GET /urls/{code}", "read")
async def get_link(call: Call, code: str, query: OnDomain) -> LinkView:
    """Read a link."""
    return call.services.links.view(await _link(call, code, query))


@routes.add("PATCH /urls/{code}", "write")
async def edit_link(call: Call, code: str, query: OnDomain, body: LinkPatch) -> LinkView:
    """Change or rename a link."""
    links = call.services.links
    return links.view(await links.edit(call.caller, await _link(call, code, query), body))


@routes.add("DELETE /urls/{code}", "write")
async def delete_link(call: Call, code: str, query: OnDomain) -> None:
    """Delete a link. It can be restored for 30 days."""
    await call.services.links.delete(call.caller, await _link(call, code, query))


@routes.add("POST /urls/{code}/restore", "write")
async def restore_link(call: Call, code: str, query: OnDomain) -> LinkView:
    """Bring a deleted link back."""
    links, link = call.services.links, await _link(call, code, query, deleted=True)
    return links.view(await links.restore(call.caller, link))


@routes.add("POST /urls/{code}/release", "admin")
async def release_code(call: Call, code: str, query: OnDomain) -> None:
    """Free the code of a deleted link, or a link's earlier name, for another link."""
    link = await call.services.links.get(call.caller, code, query.domain, deleted=True, purged=True)
    await call.services.links.release(call.caller, link, code)


@routes.add("POST /urls/{code}/block", "admin")
async def block_link(call: Call, code: str, query: OnDomain, body: Block) -> LinkView:
    """Block a link. Its owner cannot undo that."""
    links, link = call.services.links, await _link(call, code, query, deleted=True)
    return links.view(await links.block(call.caller, link, body.reason))


@routes.add("DELETE /urls/{code}/block", "admin")
async def unblock_link(call: Call, code: str, query: OnDomain) -> LinkView:
    """Lift a block."""
    links, link = call.services.links, await _link(call, code, query, deleted=True)
    return links.view(await links.block(call.caller, link, None))


@routes.add("GET /urls/{code}/history", "read")
async def list_changes(call: Call, code: str, query: HistoryPaging) -> AuditPage:
    """Who changed what of a link, newest first."""
    link = await _link(call, code, OnDomain(query.domain), deleted=True)
    return await call.services.audit.of_link(call.caller, link, query)


@routes.add("POST /handovers", "write")
async def hand_over_links(call: Call, body: Handover) -> Changed:
    """Give links to another owner or workspace, with their clicks and history."""
    return await call.services.handovers.hand_over(call.caller, body)

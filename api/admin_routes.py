"""Keys, domains, edges, abuse reports and the install's health."""

from msgspec import Struct

from api.endpoints import Call, Routes
from schemas.abuse import AbuseListing, AbuseReportPage, Review
from schemas.domain import DomainPatch, DomainView, NewDomain
from schemas.key import IssuedKey, Key, NewKey, Rotation
from services.health import HealthStatus

routes = Routes()


class KeyList(Struct, frozen=True):
    items: list[Key]


class DomainList(Struct, frozen=True):
    items: list[DomainView]


class DomainRemoval(Struct, frozen=True):
    release_purged: bool = False


@routes.add("GET /status", "read")
async def get_status(call: Call) -> HealthStatus:
    """What is down, behind or set up wrongly."""
    return call.services.status.get(call.caller)


@routes.add("DELETE /edges/{edge_id}", "admin")
async def forget_edge(call: Call, edge_id: str) -> None:
    """Stop waiting for an edge that is gone for good. One that reports again is listed again."""
    await call.services.status.forget_edge(call.caller, edge_id)


@routes.add("GET /keys", "manage")
async def list_keys(call: Call) -> KeyList:
    """List keys, revoked ones too."""
    return KeyList(await call.services.keys.all(call.caller))


@routes.add("POST /keys", "manage", statuses=(201,))
async def create_key(call: Call, body: NewKey) -> IssuedKey:
    """Make a key. Its secret is shown only here."""
    return await call.services.keys.issue(call.caller, body)


@routes.add("POST /keys/{name}/rotate", "manage", empty_body=b"{}")
async def rotate_key(call: Call, name: str, body: Rotation) -> IssuedKey:
    """Give a key a new secret. It keeps its name and its links, and the old secret stops."""
    return await call.services.keys.rotate(call.caller, name, body)


@routes.add("DELETE /keys/{name}", "manage")
async def revoke_key(call: Call, name: str) -> None:
    """Revoke a key. Its links keep working."""
    await call.services.keys.revoke(call.caller, name)


@routes.add("GET /domains", "read")
async def list_domains(call: Call) -> DomainList:
    """List the short domains, the default one first."""
    return DomainList(await call.services.domains.all(call.caller))


@routes.add("POST /domains", "manage", statuses=(201,))
async def add_domain(call: Call, body: NewDomain) -> DomainView:
    """Add a short domain."""
    return await call.services.domains.add(call.caller, body)


@routes.add("PATCH /domains/{name}", "manage")
async def edit_domain(call: Call, name: str, body: DomainPatch) -> DomainView:
    """Set where a domain's `/` and its unknown codes lead."""
    return await call.services.domains.edit(call.caller, name, body)


@routes.add("DELETE /domains/{name}", "manage")
async def remove_domain(call: Call, name: str, query: DomainRemoval) -> None:
    """Remove a domain that has no codes.

    `release_purged` first frees those that only purged links hold.
    """
    await call.services.domains.remove(call.caller, name, release_purged=query.release_purged)


@routes.add("GET /reports", "admin")
async def list_reports(call: Call, query: AbuseListing) -> AbuseReportPage:
    """List visitors' abuse reports, newest first."""
    return await call.services.abuse.page(call.caller, query)


@routes.add("PATCH /reports/{report_id}", "admin")
async def review_report(call: Call, report_id: str, body: Review) -> None:
    """Block the reported link, or dismiss the report."""
    await call.services.abuse.review(call.caller, report_id, body.status)

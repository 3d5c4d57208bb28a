"""Reports that are shared with somebody who has no account."""

from msgspec import Struct

from api.endpoints import Call, Routes, dashboard_url
from schemas.share import NewShare, ShareView

routes = Routes()


class ShareList(Struct, frozen=True):
    items: list[ShareView]


@routes.add("POST /shares", "write", statuses=(201,))
async def create_share(call: Call, body: NewShare) -> ShareView:
    """Share the report of one link, or with the edit role of one tag."""
    return await call.services.shares.create(call.caller, body, dashboard_url(call.request))


@routes.add("GET /shares", "write")
async def list_shares(call: Call) -> ShareList:
    """List the shared reports. The write role gets only its own."""
    return ShareList(await call.services.shares.all(call.caller, dashboard_url(call.request)))


@routes.add("DELETE /shares/{share_id}", "write")
async def revoke_share(call: Call, share_id: str) -> None:
    """Stop sharing a report."""
    await call.services.shares.revoke(call.caller, share_id)

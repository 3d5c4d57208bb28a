"""What an edge calls. These follow Hopcount's own needs, and are not for other programs."""

import msgspec

from api.bodies import read_body
from api.endpoints import Call, Routes
from schemas import edge
from schemas.image import Image
from schemas.problems import Unreadable
from schemas.routing import RouteBatch

routes = Routes()

_MAX_SEGMENTS_BODY = 6 * 1024 * 1024  # Unpacked. Less than a record in Kafka may have.


@routes.add("POST /edge/routes", "edge")
async def look_up_routes(call: Call, body: edge.WantedRoutes) -> RouteBatch:
    """Look up the routes of codes that an edge does not hold."""
    return await call.services.origin.look_up(call.caller, body.keys)


@routes.add("GET /edge/changes", "edge")
async def follow_changes(call: Call, query: edge.ChangesQuery) -> edge.Changes:
    """The edits since a revision."""
    return edge.Changes(await call.services.origin.news(call.caller, query.after))


@routes.add("POST /edge/caps/left", "edge")
async def read_caps(call: Call, body: edge.CappedLinks) -> edge.CappedLinks:
    """Which of these capped links have clicks left."""
    return edge.CappedLinks(await call.services.origin.with_clicks_left(call.caller, body.link_ids))


@routes.add("POST /edge/caps/spend", "edge")
async def spend_caps(call: Call, body: edge.Spending) -> edge.Verdicts:
    """Spend a batch of clicks of capped links."""
    return edge.Verdicts(await call.services.origin.spend(call.caller, body))


@routes.add("POST /edge/caps/refund", "edge")
async def refund_caps(call: Call, body: edge.Refund) -> None:
    """Give back a batch whose answer did not arrive."""
    await call.services.origin.refund(call.caller, body)


@routes.add("POST /edge/segments", "edge", consumes={edge.SEGMENTS_TYPE: bytes})
async def take_segments(call: Call) -> None:
    """Hand over segments of hits. Sending one again counts nothing twice."""
    body = await read_body(call.request, _MAX_SEGMENTS_BODY)
    try:
        segments = msgspec.msgpack.decode(body, type=list[bytes])
    except msgspec.DecodeError:
        raise Unreadable("The body is not a MessagePack list of segments.") from None
    await call.services.origin.take_segments(call.caller, segments)


@routes.add("POST /edge/losses", "edge")
async def take_losses(call: Call, body: edge.LostRuns) -> None:
    """Note the clicks that an edge's spool could not keep."""
    await call.services.origin.take_losses(call.caller, body.runs)


@routes.add("POST /edge/reports", "edge")
async def file_report(call: Call, body: edge.VisitorReport) -> bool:
    """Pass on a visitor's abuse report, and learn whether it was kept."""
    return await call.services.origin.file_report(call.caller, body)


@routes.add("POST /edge/images", "edge")
async def find_images(call: Call, body: edge.ImageWanted) -> list[Image]:
    """The image with this id, if there is one."""
    image = await call.services.origin.image(call.caller, body.id)
    return [image] if image else []


@routes.add("POST /edge/proxy-warning", "edge")
async def warn_of_proxy(call: Call) -> None:
    """Note that a proxy hides the addresses of an edge's visitors."""
    await call.services.origin.warn_of_proxy(call.caller)


@routes.add("POST /edge/status", "edge")
async def take_report(call: Call, body: edge.EdgeReport) -> None:
    """Say how an edge stands."""
    await call.services.origin.take_report(call.caller, body)

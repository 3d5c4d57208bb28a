"""Uploaded images, and QR codes."""

from aiohttp import web
from msgspec import Struct

from api.bodies import ZIP, read_body, send_download
from api.endpoints import Call, Routes
from schemas.image import MAX_UPLOAD, ImageView
from schemas.link import Selection
from services import qr
from services.downloads import Download

routes = Routes()


class QrOptions(qr.Style, frozen=True):
    domain: str | None = None


class QrBatch(Struct, frozen=True, forbid_unknown_fields=True):
    links: Selection = Selection()
    style: qr.Style = qr.Style()


@routes.add("POST /images", "write", statuses=(201,), consumes={"application/octet-stream": bytes})
async def upload_image(call: Call) -> ImageView:
    """Upload a PNG, JPEG, WebP or GIF of up to 8 MiB, for a card or a QR code."""
    return await call.services.images.add(call.caller, await read_body(call.request, MAX_UPLOAD))


@routes.add("DELETE /images/{image_id}", "edit")
async def delete_image(call: Call, image_id: str) -> None:
    """Delete an image."""
    await call.services.images.delete(call.caller, image_id)


@routes.add("GET /urls/{code}/qr", "read", produces=dict.fromkeys(qr.MEDIA_TYPES.values(), bytes))
async def draw_qr_code(call: Call, code: str, query: QrOptions) -> web.Response:
    """A QR code of the link.

    The header Hopcount-Warning is set if no phone could reach its address.
    """
    services = call.services
    link = await services.links.get(call.caller, code, query.domain)
    warning = qr.warning(services.links.view(link).short_url)
    return web.Response(
        body=await services.qr.draw(call.caller, link, query),
        content_type=qr.MEDIA_TYPES[query.format],
        headers={"Hopcount-Warning": warning} if warning else None,
    )


@routes.add("POST /qr", "read", produces={ZIP: bytes})
async def zip_qr_codes(call: Call, body: QrBatch) -> web.StreamResponse:
    """The QR codes of up to 10,000 links, as a ZIP."""
    chunks = call.services.qr.zipped(call.caller, body.links, body.style)
    return await send_download(call.request, Download("qr-codes", "zip", chunks))

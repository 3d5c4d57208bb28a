"""Many links at once, tags, UTM presets, images and QR codes."""

from typing import Annotated

from aiohttp import web
from msgspec import Meta, Struct

from api.bodies import ZIP, read_body, send_download
from api.endpoints import Call, Routes
from schemas.image import MAX_UPLOAD, ImageView
from schemas.link import Batch, Changed, SearchText, Selection, TagPatch
from schemas.saved import NewPreset, Preset
from services import qr
from services.downloads import Download

routes = Routes()


class TagPaging(Struct, frozen=True, forbid_unknown_fields=True):
    cursor: SearchText = ""
    limit: Annotated[int, Meta(ge=1, le=1000)] = 200


class TagPage(Struct, frozen=True):
    items: list[str]
    next: str | None


class Presets(Struct, frozen=True):
    items: list[Preset]


class QrOptions(qr.Style, frozen=True):
    domain: str | None = None


class QrBatch(Struct, frozen=True, forbid_unknown_fields=True):
    links: Selection = Selection()
    style: qr.Style = qr.Style()


@routes.add("POST /urls/batch", "write")
async def change_links(call: Call, body: Batch) -> Changed:
    """Tag, expire, move, delete or restore up to 100,000 links."""
    return await call.services.batches.change(call.caller, body)


@routes.add("GET /tags", "read")
async def list_tags(call: Call, query: TagPaging) -> TagPage:
    """The tags that are in use, in order."""
    tags = await call.services.links.tags(call.caller, query.cursor, query.limit + 1)
    return TagPage(tags[: query.limit], next(iter(tags[query.limit :]), None))


@routes.add("PATCH /tags/{tag}", "edit")
async def rename_tag(call: Call, tag: str, body: TagPatch) -> Changed:
    """Rename a tag, or merge it into another."""
    return await call.services.batches.rename_tag(call.caller, tag, body.name)


@routes.add("DELETE /tags/{tag}", "edit")
async def delete_tag(call: Call, tag: str) -> Changed:
    """Take a tag off every link."""
    return await call.services.batches.rename_tag(call.caller, tag, None)


@routes.add("GET /presets", "read")
async def list_presets(call: Call) -> Presets:
    """The workspace's sets of UTM values, by name."""
    return Presets(await call.services.presets.all(call.caller))


@routes.add("POST /presets", "write")
async def save_preset(call: Call, body: NewPreset) -> Preset:
    """Save UTM values under a name, in place of what had that name."""
    return await call.services.presets.save(call.caller, body)


@routes.add("DELETE /presets/{name}", "write")
async def delete_preset(call: Call, name: str) -> None:
    """Delete a set of UTM values."""
    await call.services.presets.delete(call.caller, name)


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

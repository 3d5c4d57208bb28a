"""Uploaded images, and a link's QR code."""

from aiohttp import web
from markupsafe import Markup

from api.bodies import attachment, read_body
from dashboard.pages import LINK, PageCall, Pages
from schemas.decoding import from_text
from schemas.image import MAX_UPLOAD
from services import qr

pages = Pages()

PRINT_SCALE = 30


@pages.add("POST /images", "write", max_form=None)
async def upload_image(call: PageCall) -> web.Response:
    call.check_token(call.request.headers.get("Hopcount-Token", ""))
    image = await call.services.images.add(call.caller, await read_body(call.request, MAX_UPLOAD))
    return web.Response(text=Markup('<p data-id="{}" data-url="{}">').format(image.id, image.url))


@pages.add("GET /images/{image_id:[0-9a-f]{32}}")
async def show_image(call: PageCall) -> web.Response:
    image = await call.services.images.get(call.caller, call.request.match_info["image_id"])
    return web.Response(body=image.data, content_type=image.media_type)


@pages.add(f"GET {LINK}/qr")
async def qr_code(call: PageCall) -> web.StreamResponse:
    """With a format, it is a download."""
    query, link = call.request.query, await call.link()
    typed = {name: query[name] for name in qr.Style.__struct_fields__ if query.get(name)}
    style = from_text({"scale": PRINT_SCALE, **typed}, qr.Style)
    drawn = await call.services.qr.draw(call.caller, link, style)
    response = web.Response(body=drawn, content_type=qr.MEDIA_TYPES[style.format])
    if "format" in query:
        response.headers["Content-Disposition"] = attachment(f"{link.code}.{style.format}")
    return response

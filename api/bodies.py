"""The bodies of requests and responses."""

import asyncio
from urllib.parse import quote

import msgspec
from aiohttp import web

from schemas.problems import TooLarge, Unreadable
from services.downloads import MEDIA_TYPES, Download

MAX_BODY = 1024 * 1024
ZIP = "application/zip"
_BODY_SECONDS = 60


def json_response(value: object, status: int = 200) -> web.Response:
    body = msgspec.json.encode(value)
    return web.Response(status=status, body=body, content_type="application/json")


async def read_body(request: web.Request, limit: int = MAX_BODY) -> bytes:
    if (request.content_length or 0) > limit:
        raise _too_large(limit)
    body = bytearray()
    try:
        if request.content.is_eof():  # It came with the head, so nothing needs a timer.
            body += request.content.read_nowait()
        if len(body) <= limit and not request.content.at_eof():
            async with asyncio.timeout(_BODY_SECONDS):
                while len(body) <= limit and (chunk := await request.content.readany()):
                    body += chunk
    except (TimeoutError, web.RequestPayloadError):
        raise Unreadable("The body did not arrive whole.") from None
    if len(body) > limit:
        raise _too_large(limit)
    return bytes(body)


def _too_large(limit: int) -> TooLarge:
    return TooLarge(f"The body is larger than {limit:,} bytes.")


def attachment(name: str) -> str:
    plain = f'filename="{name}"' if name.isascii() else f"filename*=UTF-8''{quote(name)}"
    return f"attachment; {plain}"


async def send_download(request: web.Request, download: Download) -> web.StreamResponse:
    first = await anext(download.chunks)
    is_zip = download.kind == "zip"
    response = web.StreamResponse(
        headers={
            "Content-Type": ZIP if is_zip else f"{MEDIA_TYPES[download.kind]}; charset=utf-8",
            "Content-Disposition": attachment(f"{download.name}.{download.kind}"),
        }
    )
    if download.notes:
        response.headers["Hopcount-Warning"] = " ".join(download.notes)
    await response.prepare(request)
    await response.write(first)
    async for chunk in download.chunks:
        await response.write(chunk)
    await response.write_eof()
    return response

"""A request whose body is a file to import."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

import msgspec
from aiohttp import web

from api.bodies import json_response
from api.endpoints import Call, parameter
from api.problems import document
from schemas.problems import Problem, TooLarge, Unreadable
from services.transfer.imports import Progress

MAX_UPLOAD = 2 * 1024**3
PROGRESS_HEADER = "Hopcount-Progress"
PROGRESS = parameter(PROGRESS_HEADER, "header", enum=["true", "false"])
NDJSON = "application/x-ndjson"

_IDLE_SECONDS = 60


async def _chunks(request: web.Request) -> AsyncIterator[bytes]:
    refusal = f"The file is larger than {MAX_UPLOAD:,} bytes. Import it in parts."
    if (request.content_length or 0) > MAX_UPLOAD:
        raise TooLarge(refusal)
    if request.content_type.startswith("multipart/"):
        raise Unreadable("Send the file itself as the body, as `curl --data-binary @FILE` does.")
    size = 0
    while chunk := await _next_chunk(request):
        size += len(chunk)
        if size > MAX_UPLOAD:
            raise TooLarge(refusal)
        yield chunk


async def _next_chunk(request: web.Request) -> bytes:
    try:
        async with asyncio.timeout(_IDLE_SECONDS):
            return await request.content.readany()
    except (TimeoutError, web.RequestPayloadError, ConnectionError):
        raise Unreadable("The file did not arrive whole.") from None


async def answer_upload(
    call: Call, work: Callable[[Path, Progress | None], Awaitable[object]]
) -> web.StreamResponse:
    async with call.services.transfer.receive(call.caller, _chunks(call.request)) as path:
        return await answer_import(call.request, partial(work, path))


async def answer_import(
    request: web.Request, work: Callable[[Progress | None], Awaitable[object]]
) -> web.StreamResponse:
    """The summary as one document or, on request, as the last of a stream of progress lines."""
    if request.headers.get(PROGRESS_HEADER) != "true":
        return json_response(await work(None))
    response = web.StreamResponse(headers={"Content-Type": NDJSON, "X-Accel-Buffering": "no"})

    async def send(line: object) -> None:
        with suppress(ConnectionError):  # The caller has left. The import goes on.
            if not response.prepared:
                await response.prepare(request)
            await response.write(msgspec.json.encode(line) + b"\n")

    try:
        await send({"summary": await work(send)})
    except Problem as problem:
        if not response.prepared:
            raise
        await send({"problem": document(problem)})
    return response

"""aiohttp's side of the short-link port: forms, and whatever else the front passes on."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial
from urllib.parse import parse_qsl

from aiohttp import web

from redirect.answers import Answer
from redirect.redirector import Redirector
from redirect.visit import VisitReader, header_text
from schemas.problems import TooLarge, Unreadable

MAX_FORM_BYTES = 16 * 1024
# Cookies of a parent domain reach us too, and must not cost a visitor the redirect.
MAX_HEADER_BYTES = 64 * 1024

_FORM_SECONDS = 10


async def _read_form(request: web.BaseRequest) -> dict[str, str]:
    too_large = TooLarge(f"A form holds at most {MAX_FORM_BYTES:,} bytes.")
    if (request.content_length or 0) > MAX_FORM_BYTES:
        raise too_large
    try:
        async with asyncio.timeout(_FORM_SECONDS):
            body = await request.clone(client_max_size=MAX_FORM_BYTES).read()
    except web.HTTPRequestEntityTooLarge:
        raise too_large from None
    except (OSError, web.RequestPayloadError):
        raise Unreadable("The form did not arrive whole.") from None
    return dict(parse_qsl(body.decode(errors="replace")))


class Handler:
    def __init__(self, reader: VisitReader, redirector: Redirector) -> None:
        self._reader, self._redirector = reader, redirector

    async def __call__(self, request: web.BaseRequest) -> web.StreamResponse:
        answered: asyncio.Future[Answer] = asyncio.Future()

        def reply(answer: Answer) -> None:
            if not answered.done():
                answered.set_result(answer)

        target = request.raw_path
        if not target.startswith("/"):  # A whole URL, as a client sends to a proxy.
            target = request.rel_url.raw_path_qs
        visit = self._reader.read(
            reply,
            request.method,
            target,
            request.remote or "",
            self._values(request),
        )
        if request.method == "POST":
            visit.read_form = partial(_read_form, request)
        self._redirector.serve(visit)
        answer = await answered
        headers = [line.partition(": ")[::2] for line in answer.headers.splitlines()]
        return web.Response(status=answer.status, headers=headers, body=answer.body or None)

    def _values(self, request: web.BaseRequest) -> list[str]:
        """Of a header that is repeated the first counts, but each proxy may add its own line."""
        sent: dict[bytes, list[bytes]] = {}
        for name, value in request.raw_headers:
            sent.setdefault(name.lower(), []).append(value)
        hops = self._reader.address_header
        return [
            header_text(b",".join(sent.get(name, ())[: None if name == hops else 1]))
            for name in self._reader.headers
        ]


def create_server(
    handler: Callable[[web.BaseRequest], Awaitable[web.StreamResponse]],
) -> web.Server:
    return web.Server(
        handler,
        access_log=None,
        max_line_size=MAX_HEADER_BYTES,
        max_field_size=MAX_HEADER_BYTES,
        keepalive_timeout=10**9,  # It sees only a part of a connection's requests.
    )

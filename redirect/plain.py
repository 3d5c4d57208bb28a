"""The plain 302, as ready bytes. aiohttp's own response would cost a fifth of a visit."""

from email.utils import formatdate
from functools import lru_cache
from time import time

from aiohttp import HttpVersion11
from aiohttp.web import BaseRequest, StreamResponse

from redirect import answers


@lru_cache(maxsize=1)
def _head(second: int) -> str:
    return (
        f"HTTP/1.1 302 Found\r\nDate: {formatdate(second, usegmt=True)}\r\n"
        "Cache-Control: no-store\r\nContent-Length: 0\r\nLocation: "
    )


class _PlainRedirect(StreamResponse):
    """Has only what the server asks of a response."""

    status = 302
    keep_alive = True

    def __init__(self, request: BaseRequest, url: str) -> None:
        self._send = request.writer.write_eof
        # A stored destination is visible ASCII, so it cannot end the header.
        self._bytes = f"{_head(int(time()))}{url}\r\n\r\n".encode()

    async def prepare(self, request: BaseRequest) -> None:
        pass

    async def write_eof(self, data: bytes = b"") -> None:
        await self._send(self._bytes)


def plain_redirect(request: BaseRequest, url: str) -> StreamResponse:
    if request.keep_alive and request.version == HttpVersion11:
        return _PlainRedirect(request, url)
    return answers.redirect(url)

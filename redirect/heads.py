"""Recognising a simple request, and writing the head of its answer.

A simple request is a GET or HEAD that is all there, with no body, no header twice and nothing to
negotiate. Whatever is in doubt is not simple, and is left to aiohttp.
"""

from collections.abc import Callable, Sequence
from email.utils import formatdate
from http import HTTPStatus
from operator import itemgetter
from types import SimpleNamespace

from httptools import HttpParserError, HttpParserUpgrade, HttpRequestParser

MAX_BYTES = 16 * 1024

_MAX_HEADERS = 64
_MAX_LAYOUTS = 1000
_NOT_SIMPLE = frozenset(
    b"content-length content-encoding transfer-encoding upgrade expect proxy-connection "
    b"sec-websocket-key1".split()
)
_SLASH = ord("/")
_ABSENT = b""  # No header has this name.


class _Starts(dict[int, str]):
    """The first lines of an answer, by status. They hold the date, so they last a second."""

    def __init__(self, version: str, connection: str | None) -> None:
        self._version, self._connection = version, connection

    def __missing__(self, status: int) -> str:
        lines = f"HTTP/{self._version} {status} {HTTPStatus(status).phrase}\r\n"
        lines += f"Date: {formatdate(usegmt=True)}\r\n"
        self[status] = lines + (f"Connection: {self._connection}\r\n" if self._connection else "")
        return self[status]


class Manner:
    """How a request wants its answer. One object stands for all requests of that kind."""

    def __init__(self, method: str, version: str, *, keep_alive: bool) -> None:
        self.method, self._version = method, version
        self.wants_body = method != "HEAD"
        self.set_keep_alive(keep_alive)

    def set_keep_alive(self, keep_alive: bool) -> None:
        self.keep_alive, version = keep_alive, self._version
        unusual = {("1.1", False): "close", ("1.0", True): "keep-alive"}
        self.starts = _Starts(version, unusual.get((version, keep_alive)))


Simple = tuple[Manner, bytes, Sequence[bytes]]  # And the target, and the wanted headers' values.


class HeadParser:
    """One serves all of a worker's connections, as it is only ever given whole heads."""

    def __init__(self, wanted: Sequence[bytes]) -> None:
        """`wanted` ends with the Connection header."""
        self._wanted = wanted
        self._headers: dict[bytes, bytes] = {}
        self._layouts: dict[tuple[bytes, ...], Callable[..., tuple[bytes, ...]] | None] = {}
        self._manners = {
            (method.encode(), f"HTTP/{version}".encode(), connection): Manner(
                method, version, keep_alive=keep_alive
            )
            for method in ("GET", "HEAD")
            for version in ("1.0", "1.1")
            for connection, keep_alive in {
                _ABSENT: version == "1.1",
                **dict.fromkeys((b"keep-alive", b"Keep-Alive"), True),
                **dict.fromkeys((b"close", b"Close"), False),
            }.items()
        }
        self._restart()

    def _restart(self) -> None:
        # The callback is a built-in method, so that no Python runs for each header.
        parser = HttpRequestParser(SimpleNamespace(on_header=self._headers.setdefault))
        parser.set_dangerous_leniencies(lenient_keep_alive=True)  # Go on after a "close".
        self._feed = parser.feed_data

    def new_second(self) -> None:
        for manner in self._manners.values():
            manner.starts.clear()

    def end_keep_alive(self) -> None:
        """Every answer from now on says that it is its connection's last."""
        for manner in self._manners.values():
            manner.set_keep_alive(False)

    def parse(self, head: bytes) -> Simple | None:
        """None unless these bytes are one simple request, and no more."""
        if len(head) > MAX_BYTES or head[-4:] != b"\r\n\r\n":
            return None
        headers = self._headers
        headers.clear()
        try:
            self._feed(head)
            method, target, version = head.partition(b"\r")[0].split(b" ")
            names = tuple(headers)
            pick = self._layouts.get(names) or self._layout(names)
            # Any more lines are a header that came twice, or another request.
            if pick and head.count(b"\n") == len(names) + 2 and target[0] == _SLASH:
                headers[_ABSENT] = _ABSENT
                values = pick(headers)
                return self._manners[method, version, values[-1]], target, values
        except (HttpParserError, HttpParserUpgrade, ValueError, LookupError):
            pass
        self._restart()
        return None

    def _layout(self, names: tuple[bytes, ...]) -> Callable[..., tuple[bytes, ...]] | None:
        """Browsers send the same names in the same order, so each order is examined once."""
        spelled = {name.lower(): name for name in names}
        simple = len(spelled) == len(names) <= _MAX_HEADERS and b"host" in spelled
        if not simple or not _NOT_SIMPLE.isdisjoint(spelled):
            return None
        if len(self._layouts) >= _MAX_LAYOUTS:
            self._layouts.clear()
        pick = self._layouts[names] = itemgetter(*(spelled.get(n, _ABSENT) for n in self._wanted))
        return pick

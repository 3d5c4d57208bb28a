"""Recognising a simple request, and writing the head of its answer.

A simple request is a GET or HEAD that is all there, with no body, no header twice and nothing to
negotiate. Whatever is in doubt is not simple, and is left to aiohttp.

httptools reads a head first. Browsers send the same names in the same order, so once such a layout
has come often, a pattern is made for it, which reads the same values in less time.
"""

import re
from collections.abc import Callable, Sequence
from email.utils import formatdate
from http import HTTPStatus
from operator import itemgetter
from types import SimpleNamespace

from httptools import HttpParserError, HttpParserUpgrade, HttpRequestParser

from redirect.visit import header_text

MAX_BYTES = 16 * 1024
COMMON = 1000  # Heads of a layout, before it gets a pattern. Making one takes milliseconds.

_MAX_HEADERS = 64
_MAX_LAYOUTS = 1000
_NOT_SIMPLE = frozenset(
    b"content-length content-encoding transfer-encoding upgrade expect proxy-connection "
    b"sec-websocket-key1".split()
)
_MAX_PATTERNS = 4  # For each number of lines, as they are tried in turn.
_MAX_PATTERN_LENGTH = 3000
_SLASH = ord("/")
_PRINTABLE = bytes(range(0x20, 0x7F))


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


Simple = tuple[Manner, str, Sequence[str]]  # And the target, and the wanted headers' values.
_Match = Callable[[str], re.Match[str] | None]
_Pick = Callable[[Sequence[str]], Sequence[str]]


class _Layout:
    """The names of a simple request's headers, as they were spelled and in their order."""

    def __init__(self, names: Sequence[bytes], wanted: Sequence[bytes]) -> None:
        self.heads = 0
        self._names = names
        self.kept = [name for name in names if name.lower() in wanted]
        self.connection = next((name for name in names if name.lower() == b"connection"), b"")
        # It picks from the target, the values of `kept`, and "" for all that were not sent.
        places = {name.lower(): place for place, name in enumerate(self.kept, 1)}
        self.pick: _Pick = itemgetter(*(places.get(name, -1) for name in wanted))

    def pattern(self, method: bytes, version: bytes, connection: bytes) -> str:
        """For printable ASCII. It takes less than httptools: nothing that must be trimmed."""
        lines = [f"{method.decode()} (/[^ ]*+) {re.escape(version.decode())}"]
        for name in self._names:
            value = r"[^\r]*+"
            if name in self.kept:
                value = r" *+([^\r]*+)(?<! )"
            elif name == self.connection:
                value = f" {connection.decode()}"
            lines.append(f"{re.escape(name.decode())}:{value}")
        return "\r\n".join(lines) + "\r\n\r\n()"


class HeadParser:
    """One serves all of a worker's connections, as it is only ever given whole heads."""

    def __init__(self, wanted: Sequence[bytes]) -> None:
        self._wanted = wanted
        self._headers: dict[bytes, bytes] = {}
        self._layouts: dict[tuple[bytes, ...], _Layout] = {}
        # By all of a head that is not printable, which must be its line ends and nothing else.
        self._patterns: dict[bytes, list[tuple[_Match, Manner, _Pick]]] = {}
        self._manners = {
            (method.encode(), f"HTTP/{version}".encode(), connection): Manner(
                method, version, keep_alive=keep_alive
            )
            for method in ("GET", "HEAD")
            for version in ("1.0", "1.1")
            for connection, keep_alive in {
                b"": version == "1.1",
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
        if len(head) > MAX_BYTES:
            return None
        unprintable = head.translate(None, _PRINTABLE)
        for match, manner, pick in self._patterns.get(unprintable, ()):
            if found := match(head.decode()):
                parts = found.groups()
                return manner, parts[0], pick(parts)
        if not head.endswith(b"\r\n\r\n"):
            return None
        return self._parse_any(head, unprintable.count(b"\n"))

    def _parse_any(self, head: bytes, lines: int) -> Simple | None:
        headers = self._headers
        headers.clear()
        try:
            self._feed(head)
            method, target, version = head.partition(b"\n")[0][:-1].split(b" ")
            names = tuple(headers)
            layout = self._layouts.get(names) or self._layout(names)
            # Any more lines are a header that came twice, or another request.
            if layout and lines == len(names) + 2 and target[0] == _SLASH:
                kind = method, version, headers.get(layout.connection, b"")
                manner = self._manners[kind]
                layout.heads += 1
                if layout.heads % COMMON == 0:
                    self._add_pattern(lines, layout.pattern(*kind), manner, layout.pick)
                values = [header_text(headers[name]) for name in layout.kept]
                parts = target.decode(errors="surrogateescape"), *values, ""
                return manner, parts[0], layout.pick(parts)
        except (HttpParserError, HttpParserUpgrade, ValueError, LookupError):
            pass
        self._restart()
        return None

    def _layout(self, names: tuple[bytes, ...]) -> _Layout | None:
        lower = {name.lower() for name in names}
        simple = len(lower) == len(names) <= _MAX_HEADERS and b"host" in lower
        if not simple or not _NOT_SIMPLE.isdisjoint(lower):
            return None
        if len(self._layouts) >= _MAX_LAYOUTS:
            self._layouts.clear()
        layout = self._layouts[names] = _Layout(names, self._wanted)
        return layout

    def _add_pattern(self, lines: int, pattern: str, manner: Manner, pick: _Pick) -> None:
        """The oldest gives way. If its layout is still common, it is soon back."""
        if len(pattern) <= _MAX_PATTERN_LENGTH:
            match, ends = re.compile(pattern).fullmatch, b"\r\n" * lines
            others = [each for each in self._patterns.get(ends, ()) if each[0] != match]
            self._patterns[ends] = [*others[1 - _MAX_PATTERNS :], (match, manner, pick)]

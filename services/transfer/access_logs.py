"""The combined log format of nginx and Apache, as records of redirects."""

import re
from collections.abc import Iterator
from urllib.parse import unquote

from services.transfer.dates import iso_day
from services.transfer.records import Lines, Record

_QUOTED = r'"([^"\\]*+(?:\\.[^"\\]*+)*+)"'
_TIME = r"(\d\d/\w{3}/\d{4}):(\d\d:\d\d:\d\d) ([+-]\d{4})|([^\]]{20,35})"
# Apache's vhost_combined puts the host first. Whatever follows the agent is left alone.
_LINE = re.compile(
    rf"(?:(\S++) )??(\S++) \S++ \S++ \[(?:{_TIME})\] {_QUOTED} (\d{{3}}) \S++"
    rf"(?: {_QUOTED} {_QUOTED})?"
)
_REQUEST = re.compile(r"([A-Z]+) (?:https?://[^/ ]*)?/([^? ]*)\??(\S*)(?: HTTP/\S+)?")
_ESCAPE = re.compile(rb'\\(?:x([0-9a-fA-F]{2})|(["\\]))')
_REDIRECTS = frozenset({"301", "302", "303", "307", "308"})


def _unescaped(text: str) -> str:
    if "\\" not in text:
        return "" if text == "-" else text
    raw = _ESCAPE.sub(lambda found: found[2] or bytes([int(found[1], 16)]), text.encode())
    return raw.decode(errors="replace")


class AccessLog:
    """A line that is no redirect gives a record without values."""

    def __init__(self, lines: Lines) -> None:
        self._lines = lines
        self.unread: dict[str, None] = {}

    def __iter__(self) -> Iterator[Record]:
        return (_record(number, line) for number, text in self._lines if (line := text.strip()))


def _record(number: int, line: str) -> Record:
    if not (found := _LINE.match(line)):
        return Record(number, fault="This is not a line of a combined log.")
    host, address, day, clock, offset, time, request, status, referrer, agent = found.groups("")
    if status not in _REDIRECTS or not (asked := _REQUEST.fullmatch(_unescaped(request))):
        return Record(number)
    start, end = found.span(_LINE.groups)
    if start < 0:
        return Record(number, fault="The line has no user agent, which the combined format adds.")
    method, path, query = asked.groups()
    values = {
        "host": host,
        "code": unquote(path) if "%" in path else path,
        "query": query,
        "method": method,
        "time": time or f"{iso_day(day)}T{clock}{offset}",  # Which is read far faster.
        "ip": address,
        "user_agent": _unescaped(agent),
        "referrer": _unescaped(referrer),
        "id": line[:start] + line[end:],  # All but the agent.
    }
    return Record(number, values)


def log_in(lines: Lines) -> AccessLog | None:
    return AccessLog(lines) if any(_LINE.match(text.strip()) for _, text in lines.head()) else None

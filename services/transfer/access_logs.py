"""The combined log format of nginx and Apache, as records of redirects."""

import re
from collections.abc import Iterator
from urllib.parse import unquote

from services.transfer.dates import from_log
from services.transfer.records import Lines, Record


def _line_pattern(quoted: str) -> re.Pattern[str]:
    # Apache's vhost_combined puts the host first. Whatever follows the agent is left alone.
    return re.compile(
        rf"(?:(\S++) )??(\S++) \S++ \S++ \[([^\]]{{20,35}}+)\] {quoted} (\d{{3}}) \S++"
        rf"(?: {quoted} {quoted})?"
    )


_LINE = _line_pattern(r'"((?:[^"\\]++|\\.)*+)"')
_PLAIN_LINE = _line_pattern(r'"([^"]*+)"')  # Much faster, for a line with no backslash.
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
    if not (found := (_LINE if "\\" in line else _PLAIN_LINE).match(line)):
        return Record(number, fault="This is not a line of a combined log.")
    host, address, time, request, status, referrer, agent = found.groups()
    asked = _REQUEST.fullmatch(_unescaped(request)) if status in _REDIRECTS else None
    if not asked:
        return Record(number)
    if agent is None:
        return Record(number, fault="The line has no user agent, which the combined format adds.")
    values = {
        "host": host or "",
        "code": unquote(asked[2]),
        "query": asked[3],
        "method": asked[1],
        "time": from_log(time),
        "ip": address,  # It may be a host's name instead.
        "user_agent": _unescaped(agent),
        "referrer": _unescaped(referrer),
        "id": line[: found.start(7)] + line[found.end(7) :],  # All but the agent.
    }
    return Record(number, values)


def log_in(lines: Lines) -> AccessLog | None:
    return AccessLog(lines) if any(_LINE.match(text.strip()) for _, text in lines.head()) else None

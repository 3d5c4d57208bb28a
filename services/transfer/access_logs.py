"""The combined log format of nginx and Apache, as records of redirects."""

import re
from collections.abc import Iterator
from urllib.parse import unquote

from services.transfer.dates import iso_day
from services.transfer.records import Lines, Record

_QUOTED = r'"((?:[^"\\]++|\\.)*+)"'
# Apache's vhost_combined puts the host first. Whatever follows the agent is left alone.
_LINE = re.compile(
    rf"(?:(\S++) )??(\S++) \S++ \S++ \[([^\]]{{20,35}})\] {_QUOTED} (\d{{3}}) \S++"
    rf"(?: {_QUOTED} {_QUOTED})?"
)
# Nearly every redirect is of this form, which one pass takes apart, if it has no backslash.
_USUAL = re.compile(
    r"(?:([^ ]++) )??([^ ]++) - - \[(\d\d/\w{3}/\d{4}):(\d\d:\d\d:\d\d) ([+-]\d{4})\] "
    r'"([A-Z]++) /([^?" ]*+)\??([^" ]*+) HTTP/[\d.]++" 30[12378] [\d-]++ "([^"]*+)" "([^"]*+)"'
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
    if "\\" not in line and line.isprintable() and (found := _USUAL.match(line)):
        host, address, day, clock, offset, method, path, query, referrer, agent = found.groups("")
        time = f"{iso_day(day)}T{clock}{offset}"  # Which is read far faster.
    elif found := _LINE.match(line):
        host, address, time, request, status, referrer, agent = found.groups("")
        asked = _REQUEST.fullmatch(_unescaped(request)) if status in _REDIRECTS else None
        if not asked:
            return Record(number)
        if found[7] is None:
            fault = "The line has no user agent, which the combined format adds."
            return Record(number, fault=fault)
        method, path, query = asked.groups()
        agent, referrer = _unescaped(agent), _unescaped(referrer)
    else:
        return Record(number, fault="This is not a line of a combined log.")
    start, end = found.span(found.re.groups)
    values = {
        "host": host,
        "code": unquote(path) if "%" in path else path,
        "query": query,
        "method": method,
        "time": time,
        "ip": address,
        "user_agent": agent,
        "referrer": referrer,
        "id": line[:start] + line[end:],  # All but the agent.
    }
    return Record(number, values)


def log_in(lines: Lines) -> AccessLog | None:
    return AccessLog(lines) if any(_LINE.match(text.strip()) for _, text in lines.head()) else None

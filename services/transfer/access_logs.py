"""The combined log format of nginx and Apache, as records of redirects."""

import re
from collections.abc import Callable, Iterator
from functools import lru_cache
from ipaddress import ip_address
from typing import NamedTuple
from urllib.parse import unquote

from services.transfer.dates import iso_day
from services.transfer.records import Lines, Record
from visitors.addresses import clean_address

_MOST_HOPS = 20
_QUOTED = r'"([^"\\]*+(?:\\.[^"\\]*+)*+)"'
_TIME = r"(\d\d/\w{3}/\d{4}):(\d\d:\d\d:\d\d) ([+-]\d{4})|([^\]]{20,35})"
# Apache's vhost_combined puts the host first, and others put it in the place of the ident.
_LINE = re.compile(
    rf"(?:(\S++)(?<!,) )??(\S++(?:(?<=,) \S++){{0,{_MOST_HOPS}}}) (\S++) \S++ "
    rf"\[(?:{_TIME})\] {_QUOTED} (\d{{3}}) \S++(?: {_QUOTED} {_QUOTED})?"
)
_REQUEST = re.compile(r"([A-Z]+) (?:https?://[^/ ]*)?(/\S*)(?: HTTP/\S+)?")
_FORWARDED = re.compile(r' "([0-9a-fA-F.:, ]{3,})"')  # As nginx's stock format ends.
_ESCAPE = re.compile(rb'\\(?:x([0-9a-fA-F]{2})|(["\\]))')
_REDIRECTS = frozenset({"301", "302", "303", "307", "308"})


def _unescaped(text: str) -> str:
    if "\\" not in text:
        return "" if text == "-" else text
    raw = _ESCAPE.sub(lambda found: found[2] or bytes([int(found[1], 16)]), text.encode())
    return raw.decode(errors="replace")


class Request(NamedTuple):
    """What a log of any format says about one."""

    status: str
    host: str
    method: str
    target: str
    time: str
    address: str
    agent: str
    referrer: str
    id: str  # What tells it from others that agree in the rest.
    country: str = ""
    language: str = ""


def redirect_record(number: int, request: Request) -> Record:
    """It has no values unless the request was redirected."""
    if request.status not in _REDIRECTS:
        return Record(number)
    path, _, query = request.target.removeprefix("/").partition("?")
    values = {
        "host": request.host,
        "code": unquote(path) if "%" in path else path,
        "query": query,
        "method": request.method,
        "time": request.time,
        "ip": request.address,
        "user_agent": request.agent,
        "referrer": request.referrer,
        "id": request.id,
    }
    if request.country or request.language:
        values |= {"country": request.country, "language": request.language}
    return Record(number, values)


class AccessLog:
    def __init__(self, lines: Lines, read: Callable[[int, str], Record]) -> None:
        self._lines, self._read = lines, read
        self.unread: dict[str, None] = {}

    def __iter__(self) -> Iterator[Record]:
        return (self._read(number, line) for number, text in self._lines if (line := text.strip()))


@lru_cache(maxsize=1024)
def _is_public(address: str) -> bool:
    return bool(address) and ip_address(address).is_global


def _visitor(peers: str, forwarded: str) -> str:
    """The first public address. A forwarded list counts only if the peer is a private one."""
    hops = [clean_address(hop) for hop in peers.split(",")]
    if not any(map(_is_public, hops)):
        hops = [*map(clean_address, forwarded.split(",")[:_MOST_HOPS]), *hops]
    return next(filter(_is_public, hops), "") or next(filter(None, hops), "")


def _record(number: int, line: str) -> Record:
    if not (found := _LINE.match(line)):
        return Record(number, fault="This is not a line of a combined log.")
    host, address, ident, day, clock, offset, time, request, status, referrer, agent = found.groups(
        ""
    )
    if status not in _REDIRECTS or not (asked := _REQUEST.fullmatch(_unescaped(request))):
        return Record(number)
    start, end = found.span(_LINE.groups)
    if start < 0:
        return Record(number, fault="The line has no user agent, which the combined format adds.")
    forwarded = _FORWARDED.match(line, end + 1) if len(line) > end + 1 else None
    if forwarded or "," in address:
        address = _visitor(address, forwarded[1] if forwarded else "")
    return redirect_record(
        number,
        Request(
            *(status, host or (ident if "." in ident else ""), asked[1], asked[2]),
            time or f"{iso_day(day)}T{clock}{offset}",  # Which is read far faster.
            *(address, _unescaped(agent), _unescaped(referrer)),
            line[:start] + line[end:],  # All but the agent.
        ),
    )


def log_in(lines: Lines) -> AccessLog | None:
    is_one = any(_LINE.match(text.strip()) for _, text in lines.head())
    return AccessLog(lines, _record) if is_one else None

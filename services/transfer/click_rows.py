"""A past visit from one row of a file, before its link is known."""

from datetime import UTC, datetime, timedelta
from typing import Any, Literal

import msgspec
from msgspec import Struct

from clickhouse.clock import floor_millis
from schemas.click import Hit
from schemas.problems import Invalid
from services.transfer import cells
from services.transfer.cells import is_empty, quoted
from services.transfer.click_ids import Line
from services.transfer.dates import Dates
from services.transfer.records import Columns, JsonLines, Record
from visitors.addresses import clean_address
from visitors.hit_fields import (
    MAX_AGENT,
    MAX_LANGUAGE,
    MAX_REFERRER,
    clean_query,
    clip,
    country_code,
    is_scan,
)

_NAMES = {
    "code": "shorturl short_code keyword",
    "time": "click_time timestamp date",
    "ip": "ip_address",
    "user_agent": "agent",
    "referrer": "referer",
    "country": "country_code",
    "language": "accept_language",
    "id": "click_id request_id",
    **dict.fromkeys(["domain", "query", "method", "private", "link_id", "visitor"], ""),
}
COLUMNS = Columns(_NAMES, required=["code", "time", "user_agent"])

_EARLIEST = datetime(1971, 1, 1, tzinfo=UTC)
_CLOCK_SLACK = timedelta(minutes=5)
_LONGEST_EMPTY = 4  # NULL.

_encode = msgspec.json.Encoder(order="sorted").encode
_FIELD: Any = Literal[tuple(_NAMES)]
_decode_plain = msgspec.json.Decoder(dict[_FIELD, str | int | bool | None]).decode


class ClickLine(Struct, frozen=True, kw_only=True):
    """One line of JSON Lines. Without `user_agent` it counts as a bot."""

    code: str
    time: datetime
    ip: str | None = None
    user_agent: str | None = None
    referrer: str | None = None
    domain: str | None = None
    query: str | None = None
    method: str = "GET"
    language: str | None = None
    country: str | None = None
    private: bool = False
    id: str | None = None


class ClickLines(JsonLines):
    def _record(self, number: int, text: str) -> Record:
        """A flat line that uses only our own names has none to be matched."""
        try:
            return Record(number, _decode_plain(text))
        except ValueError:
            return super()._record(number, text)


class Target(Struct, frozen=True, gc=False):
    """What a row asked for, which decides whether it counts and on which link."""

    host: str  # As a log saw it. One that is not configured means the default domain.
    domain: str
    code: str
    method: str


class ImportedHit(Line, gc=False):
    """Its hit has no link and no campaign yet."""

    line: int
    target: Target
    query: str


def _text(value: object, field: str) -> str:
    if value is None:
        return ""
    if type(value) is str and len(text := value.strip()) > _LONGEST_EMPTY:
        return text
    return "" if is_empty(value) or value == "-" else cells.text(value, field)


def _time(value: object, dates: Dates, now: datetime) -> int:
    try:
        moment = dates.read(value, "time")
    except Invalid:
        if is_empty(value):
            raise Invalid("time is required.") from None
        raise
    if moment < _EARLIEST or (moment > now and moment - now > _CLOCK_SLACK):
        raise Invalid(
            f"time {quoted(value)} is {'in the future' if moment > now else 'before 1971'}."
        )
    return floor_millis(moment)


def read_hit(record: Record, dates: Dates, now: datetime) -> ImportedHit:
    values = record.values
    get, is_log = values.get, "host" in values
    if "link_id" in values and "visitor" in values:
        raise Invalid(
            "This click comes from Hopcount's own export, and would count twice or lose its "
            "visitor. Move a history with `hopcount backup` and `hopcount restore`."
        )
    code = cells.text(get("code"), "code")
    if not code and not is_log:
        raise Invalid("code is required.")
    # Most rows lack most of these, and a call for each would be most of a row's cost.
    domain = _text(values["domain"], "domain") if "domain" in values else ""
    query = _text(values["query"], "query").removeprefix("?") if "query" in values else ""
    method = _method(values["method"]) if "method" in values else "GET"
    ip, agent = _text(get("ip"), "ip"), _text(get("user_agent"), "user_agent")
    referrer = _text(values["referrer"], "referrer") if "referrer" in values else ""
    language = _text(values["language"], "language") if "language" in values else ""
    country = country_code(_text(values["country"], "country")) if "country" in values else ""
    # As a spreadsheet may save a row's number.
    given_id = _text(values["id"], "id").removesuffix(".0") if "id" in values else ""
    address = clean_address(ip)
    if ip and not address and not is_log:
        raise Invalid("ip is not an IP address.")
    time = _time(get("time"), dates, now)
    private = "private" in values and _is_private(values["private"])
    hit = Hit(
        0,
        time,
        address,
        clip(agent, MAX_AGENT),
        clip(referrer, MAX_REFERRER),
        language and clip(language, MAX_LANGUAGE),
        head=method == "HEAD",
        qr="qr" in query and is_scan(clean_query(query)),
        private=private,
        country=country,
    )
    # Stored ids follow from this list: if it changes, a file that was imported counts again.
    rest = record.rest or None
    content = (time, agent[MAX_AGENT:], referrer, language, method, query, rest, given_id)
    target = Target(get("host", ""), domain, code, method)
    return ImportedHit(hit, _encode(content).decode(), record.line, target, query)


def _method(value: object) -> str:
    return "GET" if value == "GET" else _text(value, "method").upper() or "GET"


def _is_private(value: object) -> bool:
    return not is_empty(value) and cells.truth(value, "private")

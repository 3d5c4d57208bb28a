"""A past visit from one row of a file, before its link is known."""

from collections.abc import Mapping
from datetime import UTC, datetime, timedelta
from typing import Any

import msgspec
from msgspec import Struct

from clickhouse.clock import floor_millis
from links import aliases
from schemas.click import Hit
from schemas.link import Link
from schemas.problems import Invalid
from services.transfer import cells
from services.transfer.cells import is_empty, quoted
from services.transfer.dates import Dates
from services.transfer.records import Columns, Record
from visitors.addresses import clean_address
from visitors.hit_fields import (
    MAX_AGENT,
    MAX_LANGUAGE,
    MAX_REFERRER,
    campaign_of,
    clean_query,
    clip,
    country_code,
    is_scan,
)

COLUMNS = Columns(
    {
        "code": "shorturl short_code keyword",
        "time": "click_time timestamp date",
        "ip": "ip_address",
        "user_agent": "agent",
        "referrer": "referer",
        "country": "country_code",
        "language": "accept_language",
        "id": "click_id request_id",
        **dict.fromkeys(["domain", "query", "method", "private", "link_id", "visitor"], ""),
    },
    required=["code", "time", "user_agent"],
)

_EARLIEST = datetime(1971, 1, 1, tzinfo=UTC)
_CLOCK_SLACK = timedelta(minutes=5)
_TEXTS = ("domain", "query", "method", "ip", "user_agent", "referrer", "language", "country", "id")

_encode = msgspec.json.Encoder(order="sorted").encode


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


class ImportedHit(Struct, gc=False):
    line: int
    host: str  # As a log saw it. One that is not configured means the default domain.
    domain: str
    code: str
    readings: list[aliases.Reading]
    method: str
    query: str
    hit: Hit  # With no link and no campaign yet.
    content: str  # The same however the file was saved.

    def hit_on(self, link: Link) -> Hit:
        campaign = campaign_of(clean_query(self.query), link.long_url)
        return msgspec.structs.replace(self.hit, link_id=link.id, campaign=campaign)


def _text(values: Mapping[str, Any], field: str) -> str:
    value = values.get(field)
    return "" if is_empty(value) or value == "-" else cells.text(value, field)


def _time(value: object, dates: Dates, now: datetime) -> int:
    if is_empty(value):
        raise Invalid("time is required.")
    moment = dates.read(value, "time")
    if not _EARLIEST <= moment <= now + _CLOCK_SLACK:
        raise Invalid(
            f"time {quoted(value)} is {'in the future' if moment > now else 'before 1971'}."
        )
    return floor_millis(moment)


def read_hit(record: Record, dates: Dates, now: datetime) -> ImportedHit:
    values = record.values
    if "link_id" in values and "visitor" in values:
        raise Invalid(
            "This click comes from Hopcount's own export, and would count twice or lose its "
            "visitor. Move a history with `hopcount backup` and `hopcount restore`."
        )
    code = cells.text(values.get("code"), "code")
    if not code and "host" not in values:
        raise Invalid("code is required.")
    domain, query, method, ip, agent, referrer, language, country, given_id = (
        _text(values, field) for field in _TEXTS
    )
    address = clean_address(ip)
    if ip and not address:
        raise Invalid("ip is not an IP address.")
    query, method = query.removeprefix("?"), method.upper() or "GET"
    hit = Hit(
        link_id=0,
        time=_time(values.get("time"), dates, now),
        address=address,
        agent=clip(agent, MAX_AGENT),
        referrer=clip(referrer, MAX_REFERRER),
        language=clip(language, MAX_LANGUAGE),
        head=method == "HEAD",
        qr=is_scan(clean_query(query)),
        private=not is_empty(values.get("private")) and cells.truth(values["private"], "private"),
        country=country_code(country),
    )
    # Stored ids follow from this list: if it changes, a file that was imported counts again.
    content = [hit.time, address, agent, referrer, language, method, query, record.rest]
    content.append(given_id.removesuffix(".0"))  # As a spreadsheet may save a row's number.
    return ImportedHit(
        line=record.line,
        host=values.get("host", ""),
        domain=domain,
        code=code,
        readings=aliases.readings(code),
        method=method,
        query=query,
        hit=hit,
        content=_encode(content).decode(),
    )

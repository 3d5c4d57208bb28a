"""Past visits from the rows of a file, before their links are known."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from itertools import compress, count, repeat
from operator import not_
from types import NoneType
from typing import Any, Literal, TypeVar
from urllib.parse import unquote

import msgspec
from msgspec import Struct

from clickhouse.clock import floor_millis
from schemas.click import Click, Hit
from schemas.problems import Invalid
from services.transfer import cells
from services.transfer.cells import is_empty, quoted
from services.transfer.click_ids import Line
from services.transfer.dates import Dates, plain_moment
from services.transfer.imports import Rejection
from services.transfer.own_clicks import click_of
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

T = TypeVar("T")

_NAMES = {
    "code": "shorturl short_code keyword visited_url",
    "time": "click_time timestamp date",
    "ip": "ip_address",
    "user_agent": "agent",
    "referrer": "referer",
    "country": "country_code visit_location.country_code",
    "language": "accept_language",
    "id": "click_id request_id",
    **dict.fromkeys(["domain", "query", "method", "private"], ""),
}
COLUMNS = Columns(_NAMES, required=["code", "time", "user_agent"], groups=["visitLocation"])

_EARLIEST = datetime(1971, 1, 1, tzinfo=UTC)
_CLOCK_SLACK = timedelta(minutes=5)
_MOST_UNKNOWN = 10
_SHORT_NAMES = {"russia": "RU", "turkey": "TR", "the netherlands": "NL", "ivory coast": "CI"}
_LONGEST_EMPTY = 4  # NULL.
_TEXTS = (
    *("host", "domain", "query", "method", "ip", "user_agent", "referrer", "language", "country"),
    "id",
)
_URL = re.compile(r"https?://([^/?#]*)/([^?#]*)\??([^#]*)", re.IGNORECASE)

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
    click: Click = None  # Of our own export, which has it whole.


class _Batch:
    """Rows, read a field at a time. `faults` keeps the first one of each row, by its place."""

    def __init__(self, records: Sequence[Record]) -> None:
        self._rows = [record.values for record in records]
        self.fields: set[str] = set().union(*self._rows)
        self.faults = {place: x.fault for place, x in enumerate(records) if x.fault}

    def values(self, field: str) -> list[Any]:
        if field not in self.fields:
            return [None] * len(self._rows)
        return [row.get(field) for row in self._rows]

    def refuse(self, faulty: Iterable[object], reason: str) -> None:
        for place in compress(count(), faulty):
            self.faults.setdefault(place, reason)

    def each(self, read: Callable[[Any], T], values: Sequence[Any], otherwise: T) -> list[T]:
        found = []
        for value in values:
            try:
                found.append(read(value))
            except Invalid as problem:
                self.faults.setdefault(len(found), problem.detail)
                found.append(otherwise)
        return found

    def texts(self, field: str) -> list[str]:
        if field not in self.fields:
            return [""] * len(self._rows)
        values = self.values(field)
        if not set(map(type, values)) <= {str, NoneType}:
            values = self.each(lambda value: cells.text(value, field), values, "")
        texts = [value.strip() if value else "" for value in values]
        short = {text for text in texts if len(text) <= _LONGEST_EMPTY}
        if empty := {text for text in short if text and (text == "-" or is_empty(text))}:
            return ["" if text in empty else text for text in texts]
        return texts


def _once(read: Callable[[str], T], texts: Sequence[str]) -> list[T]:
    """For a field with few distinct values."""
    found = {text: read(text) for text in set(texts)}
    return list(map(found.__getitem__, texts))


def _clipped(texts: list[str], most: int) -> list[str]:
    return [clip(text, most) for text in texts] if max(map(len, texts)) > most else texts


def _time(value: object, dates: Dates, now: datetime) -> int:
    if is_empty(value):
        raise Invalid("time is required.")
    moment = dates.read(value, "time")
    if not _EARLIEST <= moment <= now + _CLOCK_SLACK:
        raise Invalid(
            f"time {quoted(value)} is {'in the future' if moment > now else 'before 1971'}."
        )
    return floor_millis(moment)


def _times(batch: _Batch, dates: Dates, now: datetime) -> list[int]:
    values = batch.values("time")
    times = [
        floor_millis(moment) if moment and _EARLIEST <= moment <= now else 0
        for moment in map(plain_moment, values)
    ]
    for place in [place for place, time in enumerate(times) if not time]:
        try:
            times[place] = _time(values[place], dates, now)
        except Invalid as problem:
            batch.faults.setdefault(place, problem.detail)
    return times


def read_hits(
    records: Sequence[Record], dates: Dates, now: datetime, unknown_countries: set[str]
) -> list[ImportedHit | Rejection]:
    batch = _Batch(records)
    codes = batch.values("code")
    if set(map(type, codes)) == {str}:
        codes = list(map(str.strip, codes))
    else:
        codes = batch.each(lambda value: cells.text(value, "code"), codes, "")
    if not (is_log := "host" in batch.fields):
        batch.refuse(map(not_, codes), "code is required.")
    hosts, domains, queries, methods, ips, agents, referrers, languages, countries, ids = map(
        batch.texts, _TEXTS
    )
    if not is_log and "://" in "".join(codes):  # Shlink gives the whole URL that was visited.
        for place, url in enumerate(map(_URL.match, codes)):
            if url:
                hosts[place], codes[place] = url[1], unquote(url[2])
                queries[place] = url[3] or queries[place]
    if len(unknown_countries) < _MOST_UNKNOWN:
        unknown_countries |= {x for x in set(countries) if len(x) > 2 and not _country(x)}
    addresses = [ip and clean_address(ip) for ip in ips]
    if not is_log:  # A log may give a host's name instead.
        pairs = zip(ips, addresses, strict=True)
        batch.refuse([ip and not address for ip, address in pairs], "ip is not an IP address.")
    times = _times(batch, dates, now)
    queries = _once(lambda query: query.removeprefix("?"), queries)
    methods = _once(lambda method: method.upper() or "GET", methods)
    private = batch.values("private")
    hits = map(
        Hit,
        repeat(0),
        times,
        addresses,
        _clipped(agents, MAX_AGENT),
        _clipped(referrers, MAX_REFERRER),
        _clipped(languages, MAX_LANGUAGE),
        *(repeat(""), repeat("")),
        [method == "HEAD" for method in methods],
        _once(lambda query: is_scan(clean_query(query)), queries),
        batch.each(_is_private, private, False) if "private" in batch.fields else repeat(False),
        _once(_country, countries),
    )
    # Stored ids follow from this list: if it changes, a file that was imported counts again.
    contents = zip(
        *(times, [agent[MAX_AGENT:] for agent in agents], referrers, languages, methods, queries),
        [record.rest or None for record in records],
        [each.removesuffix(".0") for each in ids],  # As a spreadsheet may save a row's number.
        strict=True,
    )
    rows: list[ImportedHit | Rejection] = list(
        map(
            ImportedHit,
            hits,
            map(bytes.decode, map(_encode, contents)),
            [record.line for record in records],
            map(Target, hosts, domains, codes, methods),
            queries,
        )
    )
    for place, reason in batch.faults.items():
        rows[place] = Rejection(records[place].line, reason)
    return rows


def read_own(
    records: Sequence[Record], dates: Dates, now: datetime
) -> Iterator[ImportedHit | Rejection]:
    for record in records:
        try:
            if record.fault:
                raise Invalid(record.fault)
            click = click_of(record, _time(record.values.get("time"), dates, now))
            domain, code = (cells.text(record.values.get(x), x) for x in ("domain", "code"))
        except Invalid as problem:
            yield Rejection(record.line, problem.detail)
        else:
            hit, target = Hit(0, click.time, "", ""), Target("", domain, code, "GET")
            yield ImportedHit(hit, "", record.line, target, "", click)


@lru_cache(maxsize=1024)
def _country(written: str) -> str:
    """From a code, or a name in English."""
    if len(written) <= 2:
        return country_code(written)
    import pycountry

    try:
        return str(pycountry.countries.lookup(_SHORT_NAMES.get(written.lower(), written)).alpha_2)
    except LookupError:
        return ""


def _is_private(value: object) -> bool:
    return not is_empty(value) and cells.truth(value, "private")

"""The logs of CloudFront, Cloudflare's Logpush and Caddy, as records of redirects."""

from collections.abc import Callable
from typing import Any
from urllib.parse import unquote

import msgspec
from msgspec import Struct, field

from services.transfer.access_logs import AccessLog, Request, redirect_record
from services.transfer.records import Lines, Record

_FIELDS = "#Fields:"


class _Logpush(Struct, kw_only=True):
    time: int | str = field(name="EdgeStartTimestamp")
    status: int = field(name="EdgeResponseStatus")
    target: str = field(name="ClientRequestURI")
    agent: str = field(name="ClientRequestUserAgent")
    host: str = field(name="ClientRequestHost", default="")
    method: str = field(name="ClientRequestMethod", default="GET")
    address: str = field(name="ClientIP", default="")
    referrer: str = field(name="ClientRequestReferer", default="")
    country: str = field(name="ClientCountry", default="")
    ray: str = field(name="RayID", default="")

    def request(self) -> Request:
        time = (
            self.time // 10**6 if isinstance(self.time, int) and self.time > 10**15 else self.time
        )
        asked = (self.host, self.method, self.target, str(time), self.address, self.agent)
        return Request(str(self.status), *asked, self.referrer, self.ray, country=self.country)


class _CaddyRequest(Struct):
    method: str
    host: str
    uri: str
    remote_ip: str = ""
    client_ip: str = ""  # Behind the proxies that Caddy trusts.
    headers: dict[str, list[str]] = {}


class _Caddy(Struct):
    ts: float | str
    asked: _CaddyRequest | None = field(name="request", default=None)
    status: int = 0

    def request(self) -> Request | None:
        if not (asked := self.asked):
            return None  # Its other messages.
        names = ("User-Agent", "Referer", "Accept-Language")
        agent, referrer, language = ("".join(asked.headers.get(name, [])[:1]) for name in names)
        time, address = str(self.ts), asked.client_ip or asked.remote_ip
        line = (asked.host, asked.method, asked.uri, time, address, agent, referrer, time)
        return Request(str(self.status), *line, language=language)


def _json_reader(kind: type[_Logpush | _Caddy], name: str) -> Callable[[int, str], Record]:
    decode: Callable[[str], Any] = msgspec.json.Decoder(kind).decode

    def read(number: int, line: str) -> Record:
        try:
            request = decode(line).request()
        except (ValueError, RecursionError) as error:
            return Record(number, fault=f"This is not a line of {name}: {error}.")
        return redirect_record(number, request) if request else Record(number)

    return read


class _CloudFront:
    """Each of the files that were joined names its own fields."""

    def __init__(self) -> None:
        self._names: list[str] = []

    def read(self, number: int, line: str) -> Record:
        if line.startswith("#"):
            self._names = line.split()[1:] if line.startswith(_FIELDS) else self._names
            return Record(number)
        if len(cells := line.split("\t")) != len(self._names):
            return Record(number, fault="The line does not have the fields that the log names.")
        given = {name: cell for name, cell in zip(self._names, cells, strict=True) if cell != "-"}

        def cell(name: str) -> str:
            return unquote(given.get(name, ""))  # CloudFront escapes what was escaped once more.

        request = Request(
            *(cell("sc-status"), cell("x-host-header"), cell("cs-method")),
            f"{cell('cs-uri-stem')}?{cell('cs-uri-query')}",
            f"{cell('date')}T{cell('time')}Z",
            *(cell("c-ip"), cell("cs(User-Agent)"), cell("cs(Referer)"), cell("x-edge-request-id")),
        )
        return redirect_record(number, request)


def proxy_log_in(lines: Lines) -> AccessLog | None:
    head = [text for _, text in lines.head()]
    if any(text.startswith(_FIELDS) and "cs-uri-stem" in text for text in head):
        return AccessLog(lines, _CloudFront().read)
    objects = [text for text in head if text.startswith("{")]
    if any('"ClientRequestURI"' in text for text in objects):
        return AccessLog(lines, _json_reader(_Logpush, "Logpush"))
    if any('"logger":"http.log.access' in text.replace(" ", "") for text in objects):
        return AccessLog(lines, _json_reader(_Caddy, "Caddy's log"))
    return None

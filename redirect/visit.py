"""A request to the short-link port, read the same way whichever server parsed it."""

from collections.abc import Awaitable, Callable, Sequence
from time import time

from msgspec import Struct

from redirect.answers import Answer
from visitors.addresses import Proxies
from visitors.hit_fields import MAX_AGENT, MAX_LANGUAGE, MAX_REFERRER, clean_query, country_code

Reply = Callable[[Answer], object]
ReadForm = Callable[[], Awaitable[dict[str, str]]]

# Each means that no person has asked for the page yet.
_PURPOSES = ("sec-purpose", "purpose", "x-purpose", "x-moz")
_PROXY_SIGNS = ("x-forwarded-for", "forwarded", "x-real-ip")


class Visit(Struct, gc=False):
    reply: Reply  # Called once, after any hit is on file.
    time: float
    method: str
    path: str  # Undecoded, as is the query.
    query: str
    host: str
    address: str
    agent: str
    referrer: str
    language: str
    country: str  # If a trusted proxy gave one.
    private: bool
    prefetch: bool
    read_form: ReadForm | None = None  # Only for a POST.


def header_text(value: bytes) -> str:
    return value.rstrip().decode("utf-8", "replace")


class VisitReader:
    def __init__(self, proxies: Proxies) -> None:
        self._proxies = proxies
        self.address_header = proxies.address_header.lower().encode()
        names = (
            *("host", "user-agent", "referer", "accept-language", "sec-gpc", "dnt"),
            *(proxies.address_header, proxies.country_header or "", *_PURPOSES, *_PROXY_SIGNS),
        )
        self.headers = tuple(name.lower().encode() for name in names)
        self._ignored = self._forwarded = self._not_forwarded = 0

    def read(
        self, reply: Reply, method: str, target: str, peer: str, values: Sequence[str]
    ) -> Visit:
        """`values` are the `header_text` of `headers`, and empty for one that was not sent."""
        # Unpacked in one step, as this runs for every visit.
        host, agent, referrer, language, gpc, dnt, hops, country, a, b, c, d, x, y, z = values
        address, place = peer, ""
        if not self._proxies.trusts(peer):
            self._ignored += bool(hops or x or y or z)
        else:
            if hops:
                self._forwarded += 1
                address = self._proxies.last_hop(hops)
            else:
                self._not_forwarded += 1
            if country:
                place = country_code(country)
        path, _, query = target.partition("?")
        return Visit(
            reply,
            time(),
            method,
            path,
            query and clean_query(query),
            host,
            address,
            agent[:MAX_AGENT],
            referrer[:MAX_REFERRER],
            language[:MAX_LANGUAGE],
            place,
            gpc == "1" or dnt == "1",
            _is_prefetch(a + b + c + d) if a or b or c or d else False,
        )

    def suspects_proxy(self, *, public: bool) -> bool:
        """Whether addresses seem to have been lost since it last said so."""
        # A few visits with no header are only the operator, trying a link on the server.
        silent = public and not self._forwarded and self._not_forwarded >= 20
        if not (silent or self._ignored):
            return False
        self._ignored = self._not_forwarded = 0
        return True


def _is_prefetch(purposes: str) -> bool:
    return any(word in purposes.lower() for word in ("prefetch", "preview", "prerender"))

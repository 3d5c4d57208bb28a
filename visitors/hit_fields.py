"""What a hit keeps of a request, whether it was served here or is read from a log."""

import re
from functools import lru_cache

from schemas.click import UTM_PAIR

MAX_AGENT = 512
MAX_REFERRER = 300  # Only its host is kept.
MAX_LANGUAGE = 100
MAX_CAMPAIGN = 2000

_ESCAPED_AMPERSAND = re.compile("&(?:(?:amp|#0*38|#x0*26)(?:;|%3B))+", re.I)
_COUNTRY = re.compile("(?!XX|ZZ|EU|AP)[A-Z]{2}")
_QR = re.compile(r"(?<![^&])qr(?![^=&])")


def clean_query(query: str) -> str:
    """A link that was copied from HTML, once or more, has `&amp;` where it means `&`."""
    return _ESCAPED_AMPERSAND.sub("&", query) if ";" in query or "%3" in query else query


def country_code(text: str) -> str:
    """As a proxy or a log gives it. Empty for what they write when they do not know."""
    code = text.upper()
    return code if _COUNTRY.fullmatch(code) else ""


def campaign_of(query: str, destination: str) -> str:
    """The UTM pairs of the short URL's undecoded query, then those of the destination."""
    pairs = UTM_PAIR.findall(query)
    if "=" in destination:
        pairs += _own_pairs(destination)
    return clip("&".join(pairs), MAX_CAMPAIGN)


@lru_cache(maxsize=256)
def _own_pairs(destination: str) -> list[str]:
    return UTM_PAIR.findall(clean_query(destination))


def is_scan(query: str) -> bool:
    return bool(_QR.search(query))


def clip(header: str, most: int) -> str:
    """Bytes that were not UTF-8 arrive as lone surrogates, which could not be encoded."""
    header = header[:most]
    return header if header.isascii() else header.encode(errors="replace").decode()

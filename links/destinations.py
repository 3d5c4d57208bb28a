"""Which URLs a link may lead to, and in which spelling."""

import re
from collections.abc import Collection
from functools import lru_cache
from urllib.parse import quote, unquote_plus

from ada_url import URL

from schemas.click import UTM_PAIR
from schemas.hop_id import PARAMETER
from schemas.problems import FieldName, Invalid

MAX_BYTES = 8192
WEB_SCHEMES = frozenset({"http", "https"})
# These run code or read files in the visitor's browser, so no setting allows them.
UNSAFE_SCHEMES = frozenset({"javascript", "vbscript", "data", "file", "blob"})

_SCHEME = re.compile(r"([a-z][a-z0-9+.-]*):", re.IGNORECASE)
_HOST_AND_PORT = re.compile(r"(localhost|[^:/]+\.[^:/]+):\d+([/?#]|$)", re.IGNORECASE)
_AUTHORITY = re.compile(r"https?://([^/\\?#]+)([/?#]|$)", re.IGNORECASE)
# Valid as it stands: a host name that is neither an IP address nor Punycode and has no capitals,
# no user or port, and nothing to encode.
_PLAIN = re.compile(r"https?://((?:(?!xn--)[a-z0-9-]{1,63}\.){1,8}[a-z]{2,63})(?:[/?#][!-~]*)?")
_CONTROL = re.compile(r"[\x00-\x1f\x7f]")
_ALL_VISIBLE = re.compile("[!-~]*")
_VISIBLE_ASCII = "".join(map(chr, range(0x21, 0x7F)))


def site_of(url: URL) -> str:
    """The host, with its port unless that is the scheme's own."""
    host = url.hostname.rstrip(".")
    host = "127.0.0.1" if host == "localhost" else host
    return f"{host}:{url.port}" if url.port else host


def clean_destination(
    text: str, field: str, *, schemes: Collection[str], own_sites: Collection[str]
) -> str:
    """The URL to send in `Location`. A valid ASCII URL keeps its bytes.

    One of `own_sites` that names no port stands for all of its host's.
    """
    # Most are plain, and parsing one costs more than all the other checks of a link.
    if len(text) <= MAX_BYTES and (plain := _PLAIN.fullmatch(text)) and plain[1] not in own_sites:
        return text

    def refuse(reason: str) -> Invalid:
        return Invalid(FieldName(field), f" {reason}", field=field, code="invalid_destination")

    too_long = f"is longer than {MAX_BYTES:,} bytes."
    text = text.strip()
    if len(text) > MAX_BYTES:
        raise refuse(too_long)
    if _CONTROL.search(text):
        raise refuse("holds a line break or another control character.")
    typed_scheme = _SCHEME.match(text) and not _HOST_AND_PORT.match(text)
    if not typed_scheme:
        text = "https://" + text.removeprefix("//")
    try:
        url = URL(text)
    except ValueError:
        raise refuse("is not a valid URL.") from None
    authority = _AUTHORITY.match(text)
    if not typed_scheme and not (authority and "." in site_of(url)):
        raise refuse("is not a valid URL.")

    scheme = url.protocol.removesuffix(":")
    if scheme in UNSAFE_SCHEMES:
        raise refuse(f"has the scheme {scheme}:, which is never allowed.")
    if scheme not in WEB_SCHEMES and scheme not in schemes:
        raise refuse(f"has the scheme {scheme}:. Add it to HOPCOUNT_ALLOWED_SCHEMES to allow it.")
    if scheme in WEB_SCHEMES:
        if url.hostname in WEB_SCHEMES:
            raise refuse("has its scheme twice.")
        if url.username or url.password:
            raise refuse("holds a user name or password, which can disguise where it leads.")
        if site_of(url) in own_sites or site_of(url).removesuffix(f":{url.port}") in own_sites:
            raise refuse("is on one of this shortener's own domains.")

    # Clients disagree on where `https:host` or a backslash in the host leads.
    if not text.isascii() or " " in text or (scheme in WEB_SCHEMES and not authority):
        text = quote(url.href, safe=_VISIBLE_ASCII)
    if len(text) > MAX_BYTES:
        raise refuse(too_long)
    return text


def with_query(destination: str, query: str) -> str:
    """Adds a visitor's undecoded query.

    A key that the destination sets wins, but for UTM values: the visitor's are the ones recorded,
    so they are the ones that the destination must get.
    """
    if not query:
        return destination
    path, own, fragment, taken, has_utm = _parts(destination)
    if has_utm:
        theirs = {_key(pair).lower() for pair in UTM_PAIR.findall(query)}
        own = "&".join(pair for pair in own.split("&") if _key(pair).lower() not in theirs)
        taken = frozenset(key for key in taken if key.lower() not in theirs)
    extra = "&".join([pair for pair in query.split("&") if _key(pair) not in taken])
    if not extra:
        return destination
    if not _ALL_VISIBLE.fullmatch(extra):
        extra = quote(extra, safe=_VISIBLE_ASCII, errors="surrogateescape")
    return f"{path}?{own}{'&' if own else ''}{extra}{fragment}"


def has_hop_id(destination: str) -> bool:
    return PARAMETER in _parts(destination)[3]


def without_hop_id(query: str) -> str:
    return query and "&".join(pair for pair in query.split("&") if _key(pair) != PARAMETER)


def with_hop_id(location: str, hop_id: str) -> str:
    address, hash_sign, fragment = location.partition("#")
    if "://" not in address:  # Such as tel:, where it would be dialled.
        return location
    joint = "?" if "?" not in address else "" if address[-1] in "?&" else "&"
    return f"{address}{joint}{PARAMETER}={hop_id}{hash_sign}{fragment}"


@lru_cache(maxsize=256)
def _parts(destination: str) -> tuple[str, str, str, frozenset[str], bool]:
    address, hash_sign, fragment = destination.partition("#")
    path, _, own = address.partition("?")
    keys = frozenset({*map(_key, own.split("&")), "qr"})
    return path, own, hash_sign + fragment, keys, any("utm_" in key.lower() for key in keys)


def _key(pair: str) -> str:
    key = pair.partition("=")[0]
    return unquote_plus(key) if "%" in key or "+" in key else key

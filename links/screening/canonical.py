"""One spelling for all the ways to write a URL, so that none gets past a list.

The URL is read as a browser reads it, and then reduced by Safe Browsing's rules.
"""

import re
from ipaddress import IPv4Address, IPv6Address, IPv6Network
from typing import NamedTuple
from urllib.parse import quote_from_bytes

from ada_url import URL

_HEX = frozenset(b"0123456789abcdefABCDEF")
_UNESCAPED = bytes(byte for byte in range(0x21, 0x7F) if byte not in b"#%")
_HOLD_IPV4 = (IPv6Network("::ffff:0:0/96"), IPv6Network("64:ff9b::/96"))
_UNTIDY_PATH = re.compile(r"/[./]")


class Canonical(NamedTuple):
    """The scheme and the port are left out, as lists pay no heed to them."""

    host: str
    path: str
    query: str | None
    fragment: str

    @property
    def is_numeric(self) -> bool:
        return self.host.startswith("[") or self.host.rpartition(".")[2].isdigit()


def canonical(text: str) -> Canonical | None:
    """None for what names no host, such as `mailto:`."""
    try:
        url = URL(text)
        host = url.hostname
        if url.protocol not in ("http:", "https:") or ".." in f".{host}.":
            # Read again, as only a web URL with tidy dots has its numbers and IDNs resolved.
            labels = filter(None, _respelled(host).split("."))
            host = URL(f"http://{'.'.join(labels)}/").hostname
    except ValueError:
        return None
    if host.startswith("["):
        address = IPv6Address(host[1:-1])
        if any(address in network for network in _HOLD_IPV4):
            host = str(IPv4Address(address.packed[-4:]))
    address_part, _, fragment = url.href.partition("#")
    _, mark, query = address_part.partition("?")
    path, mark, query = _respelled(url.pathname + mark + query).partition("?")
    return Canonical(host, _resolved(path), query if mark else None, _respelled(fragment))


def _respelled(text: str) -> str:
    """Unescapes until nothing is left to unescape, in one pass, and then escapes once."""
    plain = bytearray(text.encode())
    if "%" in text:
        escaped, plain = plain, bytearray()
        for byte in escaped:
            plain.append(byte)
            while len(plain) > 2 and plain[-3] == ord("%") and _HEX.issuperset(plain[-2:]):
                plain[-3:] = [int(plain[-2:], 16)]
    return quote_from_bytes(plain, _UNESCAPED)


def _resolved(path: str) -> str:
    if not _UNTIDY_PATH.search(path):
        return path or "/"
    parts = path.split("/")
    kept: list[str] = []
    for part in parts:
        if part == "..":
            del kept[-1:]
        elif part not in ("", "."):
            kept.append(part)
    return "/" + "/".join([*kept, ""] if parts[-1] in ("", ".", "..") else kept)

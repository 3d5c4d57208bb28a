"""The visitor's address, believing a header for it only from trusted proxies."""

import re
from collections.abc import Iterable
from functools import lru_cache
from ipaddress import IPv4Network, IPv6Network
from socket import AF_INET, AF_INET6, inet_ntop, inet_pton

_MAPPED = b"\0" * 10 + b"\xff\xff"
_MAX_HOPS = 32
_MAYBE_ADDRESS = re.compile(
    r"(?<!\d)(?:\d{1,3}\.){3}\d{1,3}|(?<![0-9a-f])[0-9a-f]{0,4}(?::[0-9a-f]{0,4}){2,7}(?![.\d])",
    re.IGNORECASE,
)


def _parse(text: str) -> bytes | None:
    """The packed address, without any port or zone."""
    if text.startswith("["):
        text = text[1:].partition("]")[0]
    try:
        if text.count(":") < 2:
            return inet_pton(AF_INET, text.partition(":")[0])
        return inet_pton(AF_INET6, text.partition("%")[0]).removeprefix(_MAPPED)
    except (OSError, ValueError):
        return None


def _text(packed: bytes | None) -> str:
    return inet_ntop(AF_INET if len(packed) == 4 else AF_INET6, packed) if packed else ""


def clean_address(text: str) -> str:
    """The usual spelling of an address, or "" if it is none."""
    try:
        inet_pton(AF_INET, text)
    except (OSError, ValueError):
        return _text(_parse(text.strip()))
    return text  # IPv4 has only one valid spelling.


def network_of(address: str, prefix: int = 64) -> str:
    """Whom a limit applies to. An IPv6 subscriber has at least a whole /64 to pick from."""
    packed = _parse(address)
    return packed[: prefix // 8].hex() if packed and len(packed) == 16 else address


def without_addresses(text: str) -> str:
    return _MAYBE_ADDRESS.sub(lambda found: "x.x.x.x" if _parse(found[0]) else found[0], text)


class Proxies:
    def __init__(
        self,
        networks: Iterable[IPv4Network | IPv6Network],
        address_header: str = "X-Forwarded-For",
        country_header: str | None = None,
    ) -> None:
        self.address_header, self.country_header = address_header, country_header
        self._ranges = [(net[0].packed, net[-1].packed) for net in networks]
        self.trusts = lru_cache(maxsize=1024)(self._trusts)

    def _holds(self, packed: bytes) -> bool:
        for first, last in self._ranges:
            if first <= packed <= last and len(first) == len(packed):
                return True
        return False

    def _trusts(self, peer: str) -> bool:
        return self._holds(_parse(peer) or b"")

    def visitor(self, peer: str, forwarded: str) -> str:
        return self.last_hop(forwarded) if forwarded and self.trusts(peer) else peer

    def last_hop(self, forwarded: str) -> str:
        """The last that is not a trusted proxy: those before it are the visitor's to forge."""
        if "," not in forwarded:
            return clean_address(forwarded)
        packed = None
        for hop in forwarded.rsplit(",", _MAX_HOPS)[::-1]:
            packed = _parse(hop.strip())
            if not packed or not self._holds(packed):
                break
        return _text(packed)

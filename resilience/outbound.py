"""The one client for addresses that users give: webhooks, checks of destinations, and imports."""

import asyncio
import socket
from collections.abc import Mapping, Sequence
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address
from typing import NamedTuple

import aiohttp
from aiohttp.abc import AbstractResolver
from yarl import URL

SECONDS = 15
_MAX_READ = 64 * 1024
_AGENT = "Hopcount bot"
_NAT64 = IPv6Network("64:ff9b::/96")
_PUBLIC_V6 = IPv6Network("2000::/3")
_SPECIAL = (IPv4Network("192.0.0.0/24"), IPv4Network("168.63.129.16/32"))  # The second is Azure's.
_REFUSAL = "It leads to a private address. HOPCOUNT_OUTBOUND_NETWORKS can allow that."


class Outcome(NamedTuple):
    status: int | None = None  # None if there was no answer.
    error: str | None = None
    retry_after: int = 0

    @property
    def is_refused(self) -> bool:
        return self.error == _REFUSAL


class _Refused(OSError):
    pass


def _meant(address: IPv4Address | IPv6Address) -> IPv4Address | IPv6Address:
    """An IPv6 address may only wrap one of IPv4."""
    if isinstance(address, IPv4Address):
        return address
    translated = IPv4Address(address.packed[-4:]) if address in _NAT64 else None
    return address.ipv4_mapped or address.sixtofour or translated or address


class Outbound:
    def __init__(
        self, allowed: Sequence[IPv4Network | IPv6Network], resolver: AbstractResolver | None = None
    ) -> None:
        self._allowed, self._resolver = allowed, resolver or aiohttp.ThreadedResolver()
        self._http = aiohttp.ClientSession(
            # Every connection gets its socket here, whichever name or redirect has led to it.
            connector=aiohttp.TCPConnector(
                limit=0, resolver=self._resolver, socket_factory=self._socket
            ),
            timeout=aiohttp.ClientTimeout(SECONDS),
            cookie_jar=aiohttp.DummyCookieJar(),
            headers={"User-Agent": _AGENT},
            auto_decompress=False,
            max_field_size=32 * 1024,
        )

    def allows(self, host: str) -> bool:
        address = _meant(ip_address(host.partition("%")[0]))
        if any(address in network for network in self._allowed):
            return True
        if address.version == 6 and address not in _PUBLIC_V6:
            return False
        return address.is_global and not (
            address.is_multicast or any(address in n for n in _SPECIAL)
        )

    def _socket(self, target: aiohttp.AddrInfoType) -> socket.socket:
        family, kind, protocol, _, address = target
        if not self.allows(str(address[0])):
            raise _Refused(_REFUSAL)
        return socket.socket(family, kind, protocol)

    async def objection(self, url: str) -> str | None:
        """A courtesy when an address is typed. The guard itself is at each connection."""
        try:
            async with asyncio.timeout(2):
                found = await self._resolver.resolve(URL(url).raw_host or "", 0, socket.AF_UNSPEC)
        except (OSError, ValueError):
            return None
        return None if any(self.allows(each["host"]) for each in found) else _REFUSAL

    async def call(
        self, method: str, url: str, body: bytes | None = None, headers: Mapping[str, str] = {}
    ) -> Outcome:
        """Only a call with no body follows redirects."""
        try:
            async with self._http.request(
                method, URL(url, encoded=True), data=body, headers=headers, allow_redirects=not body
            ) as response:
                await response.content.read(_MAX_READ)  # Then a short answer keeps its connection.
                return _outcome(response)
        except (aiohttp.ClientError, OSError, ValueError) as error:
            return Outcome(error=_cause(error))

    async def fetch(
        self, url: URL, headers: Mapping[str, str], form: Mapping[str, str] | None, most: int
    ) -> tuple[Outcome, bytes]:
        """With the answer's body. It follows no redirect, which would take a key elsewhere."""
        method, body = "POST" if form else "GET", bytearray()
        try:
            async with self._http.request(
                method, url, data=form, headers=headers, allow_redirects=False
            ) as response:
                async for chunk in response.content.iter_any():
                    body += chunk
                    if len(body) > most:
                        return Outcome(error="Its answer is too long."), b""
                return _outcome(response), bytes(body)
        except (aiohttp.ClientError, OSError, ValueError) as error:
            return Outcome(error=_cause(error)), b""

    async def close(self) -> None:
        await self._http.close()


def _outcome(response: aiohttp.ClientResponse) -> Outcome:
    wait = response.headers.get("Retry-After", "")
    return Outcome(response.status, None, int(wait[:6]) if wait.isdecimal() else 0)


def _cause(error: Exception) -> str:
    """In our own words, as the other side's could carry what a private server said."""
    match error:
        case aiohttp.ClientConnectorError() if _REFUSAL in str(error.os_error):
            return _REFUSAL
        case TimeoutError():
            return f"It did not answer in {SECONDS} s."
        case aiohttp.ClientConnectorDNSError():
            return "Its host name is not known."
        case aiohttp.ClientSSLError():
            return "Its certificate or its TLS is not valid."
        case aiohttp.ClientConnectorError():
            return "It takes no connection."
        case aiohttp.TooManyRedirects():
            return "It redirects in a loop."
        case _:
            return "Its answer could not be read."

"""Where an address is: by the operator's geo file, or else by the registries' data."""

import logging
from collections.abc import Sequence
from functools import cache
from itertools import islice
from pathlib import Path
from socket import AF_INET, AF_INET6, inet_ntop, inet_pton
from struct import unpack

import iptocc

from schemas.problems import Invalid
from visitors import geo_file
from visitors.geo_file import Credit, GeoFile, Place

__all__ = ["Credit", "Locator", "Place", "check_database"]

MAX_NETWORKS = 150_000  # For each of IPv4 and IPv6.

log = logging.getLogger(__name__)

_NOWHERE = Place()
_IPV4_IN_IPV6 = bytes(10) + b"\xff\xff"  # ::ffff:a.b.c.d


def check_database(path: Path) -> None:
    """Raise Invalid, naming the cause, unless this is a usable City or Country file."""
    geo_file.inspect(path)


class Locator:
    """One thread may call `locate` while another calls `refresh`."""

    def __init__(self, path: Path | None) -> None:
        self._path = path
        self._stamp: geo_file.Stamp | None = None
        self._ipv4: _Networks | None = None
        self._ipv6: _Networks | None = None
        self.credit: Credit | None = None
        self.refresh()

    def refresh(self) -> None:
        """Follow the file. Costs one `stat` unless it changed."""
        if self._path is None or (stamp := geo_file.stamp(self._path)) == self._stamp:
            return
        self._stamp = stamp
        try:
            file = geo_file.load(self._path)
        except Invalid as problem:
            # A place that is lost cannot be added later, so the last good file stays in use.
            using = "the file loaded before" if self._ipv4 else "countries from registry data"
            log.warning("%s Using %s.", problem.detail, using)
            return
        self._ipv4 = _Networks(file, AF_INET, usual_prefix=24)
        self._ipv6 = _Networks(file, AF_INET6, usual_prefix=48) if file.has_ipv6 else None
        self.credit = file.credit
        log.info("Loaded the geo database %s (%s)", self._path, file.kind)

    def locate(self, address: str) -> Place:
        try:
            if ":" not in address:
                packed, networks = inet_pton(AF_INET, address), self._ipv4
            elif (packed := inet_pton(AF_INET6, address)).startswith(_IPV4_IN_IPV6):
                return self.locate(inet_ntop(AF_INET, packed[12:]))
            else:
                networks = self._ipv6
        except (OSError, ValueError):
            return _NOWHERE
        if networks is not None and (place := networks.find(packed)) is not _NOWHERE:
            return place
        # Not cached by network: a gap in the file may span many countries.
        return _country(iptocc.country_code(address))

    def locate_all(self, addresses: Sequence[str]) -> list[Place]:
        """As `locate`, but faster for the usual address: IPv4, in a network that is known."""
        if self._ipv4 is None:
            return list(map(self.locate, addresses))
        return [
            self.locate(address) if place is _NOWHERE else place
            for address, place in zip(addresses, self._ipv4.known(addresses), strict=True)
        ]


@cache  # There are some 250 codes.
def _country(code: str | None) -> Place:
    # The registries file some blocks under a region or under no country.
    return _NOWHERE if code in (None, "EU", "AP", "ZZ") else Place(code or "")


class _Networks:
    """A file's answers for one address family, cached by network.

    A network's key is its prefix behind a leading 1 bit, so keys of all lengths share one dict.
    An address is shifted right to make a key: first by the usual length, then by each other one
    that the file has given so far.
    """

    def __init__(self, file: GeoFile, family: int, usual_prefix: int) -> None:
        self._file = file
        self._family = family
        self._bits = 32 if family == AF_INET else 128
        self._usual_shift = self._bits - usual_prefix
        self._shifts: tuple[int, ...] = ()
        self._places: dict[int, Place] = {}
        self._warned = False

    def known(self, addresses: Sequence[str]) -> list[Place]:
        """For IPv4: what the first try of `find` gives for each address, or else nowhere."""
        try:
            packed = [inet_pton(AF_INET, a) if a and ":" not in a else bytes(4) for a in addresses]
        except (OSError, ValueError):
            return [_NOWHERE] * len(addresses)
        get, top, shift = self._places.get, 1 << self._bits, self._usual_shift
        numbers = unpack(f">{len(packed)}I", b"".join(packed))
        return [get((top | n) >> shift, _NOWHERE) if n else _NOWHERE for n in numbers]

    def find(self, packed: bytes) -> Place:
        number = int.from_bytes(b"\x01" + packed)
        places = self._places
        if (place := places.get(number >> self._usual_shift)) is not None:
            return place
        for shift in self._shifts:
            if (place := places.get(number >> shift)) is not None:
                break
        else:
            place, shift = self._read(packed)
            places[number >> shift] = place
        if shift > self._usual_shift:
            # This block lies inside the network, so its next address is found at the first try.
            places[number >> self._usual_shift] = place
        if len(places) > MAX_NETWORKS:  # Forget the oldest quarter.
            self._places = dict(islice(places.copy().items(), MAX_NETWORKS // 4, None))
        return place

    def _read(self, packed: bytes) -> tuple[Place, int]:
        try:
            place, prefix = self._file.find(inet_ntop(self._family, packed))
        except (*geo_file.DAMAGE_ERRORS, OSError):
            if not self._warned:  # The reader's own message may hold the address.
                log.warning("Part of the geo database is damaged. Run `hopcount geo update`.")
                self._warned = True
            place, prefix = None, self._bits
        shift = self._bits - prefix
        if shift not in self._shifts:
            self._shifts += (shift,)
        return place or _NOWHERE, shift

"""Where an address is: by the operator's geo file, or else by the registries' data."""

import logging
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from itertools import islice, repeat
from pathlib import Path
from typing import Any

import iptocc

from schemas.problems import Invalid
from visitors import geo_file
from visitors.addresses import clean_address
from visitors.geo_file import NOWHERE, Credit, GeoFile, Place

__all__ = ["Credit", "Locator", "Place", "check_database"]

MAX_NETWORKS = 150_000

log = logging.getLogger(__name__)

_OCTETS = frozenset(map(str, range(256)))


def check_database(path: Path) -> None:
    """Raise Invalid, naming the cause, unless this is a usable City or Country file."""
    geo_file.inspect(path)


class Locator:
    """One thread may call `locate` while another calls `refresh`."""

    def __init__(self, path: Path | None) -> None:
        self._path = path
        self._stamp: geo_file.Stamp | None = None
        self._networks: _Networks | None = None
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
            using = "the file loaded before" if self._networks else "countries from registry data"
            log.warning("%s Using %s.", problem.detail, using)
            return
        self._networks, self.credit = _Networks(file), file.credit
        log.info("Loaded the geo database %s (%s)", self._path, file.kind)

    def locate(self, address: str) -> Place:
        return self.locate_all([address])[0]

    def locate_all(self, addresses: Sequence[str]) -> list[Place]:
        # A socket that takes both families gives IPv4 as ::ffff:a.b.c.d.
        addresses = [clean_address(each) if ":" in each else each for each in addresses]
        if not (networks := self._networks):
            return list(map(_registered, addresses))
        return [
            # Not cached by network: a gap in the file may span many countries.
            _registered(address) if place is NOWHERE else place
            for address, place in zip(addresses, networks.find(addresses), strict=True)
        ]


def _registered(address: str) -> Place:
    return _country(iptocc.country_code(address) if address.isascii() else None)


@cache  # There are some 250 codes.
def _country(code: str | None) -> Place:
    # The registries file some blocks under a region or under no country.
    return NOWHERE if code in (None, "EU", "AP", "ZZ") else Place(code or "")


class _Networks:
    """A file's answers, cached for each block of 256 IPv4 addresses that has only one place.

    To learn that costs more than several answers, so it is asked only of a block that comes again.
    """

    def __init__(self, file: GeoFile) -> None:
        self._file = file
        self._places: dict[str, Place | None] = {}  # None for a block that has come once.
        self._divided: set[str] = set()
        self._warned = False

    def find(self, addresses: Sequence[str]) -> list[Any]:
        blocks = [
            block if last in _OCTETS else ""
            for block, _, last in map(str.rpartition, addresses, repeat("."))
        ]
        places = list(map(self._places.get, blocks))
        if missing := [at for at, place in enumerate(places) if place is None]:
            for at, place in zip(
                missing, self._read([addresses[at] for at in missing]), strict=True
            ):
                places[at] = place or NOWHERE
                if place and blocks[at]:
                    self._remember(blocks[at], place)
        return places

    def _remember(self, block: str, place: Place) -> None:
        if block not in self._places:
            self._places[block] = None
            if len(self._places) > MAX_NETWORKS:  # Forget the oldest quarter.
                self._places = dict(islice(self._places.items(), MAX_NETWORKS // 4, None))
                self._divided.clear()
        elif block not in self._divided and self._places[block] is None:
            with suppress(*geo_file.DAMAGE_ERRORS):
                if self._file.prefix_length(f"{block}.0") <= 24:
                    self._places[block] = place
                    return
            self._divided.add(block)

    def _read(self, addresses: Sequence[str]) -> Sequence[Place | None]:
        """None where the file cannot be asked, or cannot answer."""
        try:
            return self._file.find(addresses)
        except geo_file.DAMAGE_ERRORS as error:
            if len(addresses) > 1:
                return [self._read([each])[0] if each else None for each in addresses]
            # A ValueError says that this is no address, or that the file has only IPv4.
            if not isinstance(error, ValueError) and not self._warned:
                # The reader's own message may hold the address.
                log.warning("Part of the geo database is damaged. Run `hopcount geo update`.")
                self._warned = True
            return [None]

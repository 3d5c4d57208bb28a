"""A MaxMind or DB-IP file, opened so that nothing done to it later can harm the process.

The fast reader maps its file, and a mapped file that is truncated kills with SIGBUS. So it maps
a snapshot, which every process of this user shares, so that the pages are in memory once.
"""

import fcntl
import hashlib
import os
import shutil
import stat
import sys
import tempfile
import weakref
from contextlib import suppress
from pathlib import Path
from typing import Any

from maxminddb import MODE_AUTO, MODE_FILE, InvalidDatabaseError, Mode, Reader, open_database
from msgspec import Struct

from resilience.files import replacing
from schemas.problems import Invalid

# What the reader raises for damaged data, and what a record of another layout does.
DAMAGE_ERRORS = (InvalidDatabaseError, ValueError, TypeError, LookupError, AttributeError)

Stamp = tuple[int, ...]


class Place(Struct, frozen=True, gc=False):
    country: str = ""  # ISO 3166-1 alpha-2.
    region: str = ""
    city: str = ""


class Credit(Struct, frozen=True):
    """The attribution that a file's licence asks for, wherever its places are shown."""

    text: str
    url: str


DBIP_CREDIT = Credit("IP Geolocation by DB-IP", "https://db-ip.com")
GEOLITE_CREDIT = Credit(
    "This product includes GeoLite2 data created by MaxMind", "https://www.maxmind.com"
)


class GeoFile:
    def __init__(self, reader: Reader) -> None:
        self.kind = reader.metadata().database_type
        self.has_ipv6 = reader.metadata().ip_version == 6
        self._reader = reader

    @property
    def has_cities(self) -> bool:
        return any(word in self.kind for word in ("City", "Enterprise", "Location"))

    @property
    def credit(self) -> Credit | None:
        if self.kind.startswith("DBIP"):
            return DBIP_CREDIT
        return GEOLITE_CREDIT if self.kind.startswith("GeoLite") else None

    def find(self, address: str) -> tuple[Place | None, int]:
        """The place, and the prefix length of its network. May raise DAMAGE_ERRORS."""
        record: Any
        record, prefix = self._reader.get_with_prefix_len(address)
        if not record or "country" not in record:
            return None, prefix
        country = sys.intern(record["country"].get("iso_code", "").upper())
        if country in ("", "ZZ"):  # DB-IP files private ranges under ZZ.
            return None, prefix
        regions = record.get("subdivisions")
        return Place(country, _name(regions and regions[0]), _name(record.get("city"))), prefix

    def has_places(self) -> bool:
        """Whether a sweep of the IPv4 space meets a place. May raise DAMAGE_ERRORS."""
        address, found = 1 << 24, 0
        for _ in range(20_000):
            place, prefix = self.find(".".join(map(str, address.to_bytes(4, "big"))))
            found += place is not None
            # A hit skips to the next /8, so that the sample spans the file.
            address = (address | (1 << 32 - (8 if place else prefix)) - 1) + 1
            if address >> 32:
                break
        return found > 0


def _name(entity: Any) -> str:
    # Many cached networks share each name.
    return sys.intern(entity.get("names", {}).get("en", "")) if entity else ""


def stamp(path: Path) -> Stamp | None:
    """A value that changes whenever the file does. None when there is no file."""
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def inspect(path: Path) -> GeoFile:
    """Open and check a file with plain reads: slow, but safe with no snapshot."""
    return _open(path, MODE_FILE, path)


def load(path: Path) -> GeoFile:
    """Open and check a file for fast look-ups. Raises Invalid."""
    _require_file(path)
    try:
        return _load_snapshot(path)
    except OSError:  # No room for a snapshot, or no right to read, which `inspect` reports.
        return inspect(path)


def _require_file(path: Path) -> None:
    if not os.path.isfile(path):  # noqa: PTH113 (Path.is_file raises in a closed folder)
        cause = "is not a file" if stamp(path) else "does not exist or cannot be reached"
        raise Invalid(f"The geo database {path} {cause}.")


def _open(path: Path, mode: Mode, original: Path) -> GeoFile:
    _require_file(path)
    subject = f"The geo database {original}"
    try:
        with path.open("rb") as stream:
            if stream.read(4).startswith((b"\x1f\x8b", b"PK\x03\x04")):
                raise Invalid(f"{subject} is an archive. Unpack the .mmdb file from it.")
        file = GeoFile(open_database(path, mode))
    except OSError as error:
        raise Invalid(f"{subject} cannot be read: {error.strerror}.") from error
    except DAMAGE_ERRORS as error:
        raise Invalid(f"{subject} is not a MaxMind DB (.mmdb) file, or is cut short.") from error
    if not file.has_cities and "Country" not in file.kind:
        raise Invalid(f"{subject} is of type {file.kind!r}. A City or Country file is needed.")
    try:
        has_places = file.has_places()
    except DAMAGE_ERRORS as error:
        raise Invalid(f"{subject} is damaged: its records cannot be read.") from error
    if not has_places:
        raise Invalid(f"{subject} holds no places in MaxMind's or DB-IP's layout.")
    return file


def _load_snapshot(path: Path) -> GeoFile:
    folder = Path(tempfile.gettempdir(), f"hopcount-geo-{os.getuid()}")
    folder.mkdir(mode=0o700, exist_ok=True)
    status = folder.lstat()
    if status.st_uid != os.getuid() or status.st_mode & 0o077 or stat.S_ISLNK(status.st_mode):
        raise PermissionError(f"{folder} is not private")
    origin, before = _digest(path.absolute()), stamp(path)
    snapshot = folder / f"{origin}-{_digest(before)}.mmdb"
    with (folder / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        try:
            if not snapshot.exists():
                # Unlinking is harmless to a process that still maps one of these.
                # The pattern also finds half a copy, left by a process that was killed.
                for stale in folder.glob(f"*{origin}-*"):
                    stale.unlink(missing_ok=True)
                with path.open("rb") as original, replacing(snapshot) as copy:
                    shutil.copyfileobj(original, copy)
                    if stamp(path) != before:
                        raise Invalid(f"The geo database {path} is still being written.")
            file = _open(snapshot, MODE_AUTO, path)
        except BaseException:
            snapshot.unlink(missing_ok=True)
            raise
    weakref.finalize(file, _discard, snapshot)
    return file


def _discard(snapshot: Path) -> None:
    # If the lock is busy, another reader may be opening this snapshot, and will discard it later.
    with suppress(OSError), snapshot.with_name("lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        snapshot.unlink()


def _digest(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:16]

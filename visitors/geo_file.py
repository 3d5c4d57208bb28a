"""A MaxMind or DB-IP file, opened so that nothing done to it later can harm the process.

The reader maps its file, and a mapped file that is truncated kills with SIGBUS. So it maps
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
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from maxminddb_rust import MODE_MEMORY, MODE_MMAP, InvalidDatabaseError, Reader, open_database
from msgspec import Struct

from resilience.files import replacing
from schemas.problems import Invalid

# What the reader raises for damaged data, and what a record of another layout does.
DAMAGE_ERRORS = (InvalidDatabaseError, ValueError, TypeError)

_FIELDS = (("country", "iso_code"), ("subdivisions", 0, "names", "en"), ("city", "names", "en"))

Stamp = tuple[int, ...]


class Place(Struct, frozen=True, gc=False):
    country: str = ""  # ISO 3166-1 alpha-2.
    region: str = ""
    city: str = ""


NOWHERE = Place()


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
        self._reader = reader

    @property
    def has_cities(self) -> bool:
        return any(word in self.kind for word in ("City", "Enterprise", "Location"))

    @property
    def credit(self) -> Credit | None:
        if self.kind.startswith("DBIP"):
            return DBIP_CREDIT
        return GEOLITE_CREDIT if self.kind.startswith("GeoLite") else None

    def find(self, addresses: Sequence[str]) -> list[Place]:
        """It reads three fields, and not whole records. May raise DAMAGE_ERRORS."""
        return list(map(_place, *(self._reader.get_many_path(addresses, at) for at in _FIELDS)))

    def prefix_length(self, address: str) -> int:
        """Of its network. The reader tells that only with a whole record, which is slow."""
        return self._reader.get_with_prefix_len(address)[1]

    def has_places(self) -> bool:
        """Whether a sweep of the IPv4 space meets a place. May raise DAMAGE_ERRORS."""
        number, found = 1 << 24, 0
        for _ in range(20_000):
            address = ".".join(map(str, number.to_bytes(4, "big")))
            found += (is_hit := self.find([address]) != [NOWHERE])
            # A hit skips to the next /8, so that the sample spans the file.
            number = (number | (1 << 32 - (8 if is_hit else self.prefix_length(address))) - 1) + 1
            if number >> 32:
                break
        return found > 0


def _place(country: Any, region: Any, city: Any) -> Place:
    if (code := str.upper(country or "")) in ("", "ZZ"):  # DB-IP files private ranges under ZZ.
        return NOWHERE
    # Many cached networks share each name.
    return Place(sys.intern(code), sys.intern(region or ""), sys.intern(city or ""))


def stamp(path: Path) -> Stamp | None:
    """A value that changes whenever the file does. None when there is no file."""
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def inspect(path: Path) -> GeoFile:
    """Open and check a file by reading all of it into memory, which needs no snapshot."""
    return _open(path, MODE_MEMORY, path)


def load(path: Path) -> GeoFile:
    """Open and check a file that is kept open. Raises Invalid."""
    _require_file(path)
    try:
        return _load_snapshot(path)
    except OSError:  # No room for a snapshot, or no right to read, which `inspect` reports.
        return inspect(path)


def _require_file(path: Path) -> None:
    if not os.path.isfile(path):  # noqa: PTH113 (Path.is_file raises in a closed folder)
        cause = "is not a file" if stamp(path) else "does not exist or cannot be reached"
        raise Invalid(f"The geo database {path} {cause}.")


def _open(path: Path, mode: int, original: Path) -> GeoFile:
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
            file = _open(snapshot, MODE_MMAP, path)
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

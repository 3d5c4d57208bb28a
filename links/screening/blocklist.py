"""An operator's file of harmful sites, held as 8 bytes an entry and read again when it changes."""

import logging
from array import array
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from itertools import accumulate
from pathlib import Path

from links.screening.blocklist_lines import entries
from links.screening.canonical import Canonical
from schemas.problems import Unreadable

log = logging.getLogger(__name__)

_MAX_LABELS = 127  # All that a name in the DNS can have.
# An entry with more path segments or query parameters than this matches only in full.
_MAX_DEPTH = 20
_SHELVES = 256


class _Fingerprints:
    """A set of strings, kept as their 64-bit hashes. Python keys those anew in each process.

    They lie on many short shelves, since sorting one long one would hold up the event loop.
    """

    def __init__(self, strings: Iterable[str]) -> None:
        self._shelves = [array("q") for _ in range(_SHELVES)]
        for number in map(hash, strings):
            self._shelves[number % _SHELVES].append(number)
        for place, shelf in enumerate(self._shelves):
            self._shelves[place] = array("q", sorted(set(shelf)))

    def __contains__(self, string: str) -> bool:
        number = hash(string)
        shelf = self._shelves[number % _SHELVES]
        place = bisect_left(shelf, number)
        return place < len(shelf) and shelf[place] == number


def _page(entry: Canonical) -> str:
    """Which part of its host an entry lists. Empty for all of it."""
    path = entry.path.rstrip("/")
    if entry.query:
        return f"{path}?{entry.query}".lower()
    # On a file host's front page, the fragment is all that tells one upload from another.
    return (path or (entry.fragment and f"#{entry.fragment}")).lower()


def _pages_covering(url: Canonical) -> list[str]:
    path = url.path.rstrip("/").lower()
    pages = [path, f"{path}#{url.fragment.lower()}", *_beginnings(path, "/")]
    if url.query:
        pages += _beginnings(f"{path}?{url.query.lower()}", "&")
    return pages


def _beginnings(text: str, separator: str) -> Iterator[str]:
    return accumulate(text.split(separator, _MAX_DEPTH), lambda a, b: a + separator + b)


def _hosts_covering(url: Canonical) -> Iterable[str]:
    if url.is_numeric:
        return [url.host]
    labels = reversed(url.host.rsplit(".", _MAX_LABELS))
    return accumulate(labels, lambda parent, label: f"{label}.{parent}")


class Blocklist:
    """Making one, and `refresh`, read the whole file: call them off the event loop."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._stamp = self._current_stamp()
        self._listed = self._read()

    def lists(self, url: Canonical) -> bool:
        listed = self._listed
        return any(
            host in listed
            or (f"{host} " in listed and any(host + p in listed for p in _pages_covering(url)))
            for host in _hosts_covering(url)
        )

    def refresh(self) -> bool:
        """Whether there was something new to read. A file that fails keeps its last contents."""
        stamp = self._current_stamp()
        if stamp == self._stamp:
            return False
        self._stamp = stamp
        try:
            self._listed = self._read()
        except Unreadable as problem:
            log.warning("A blocklist keeps its last contents. %s", problem)
            return False
        log.info("Read the blocklist %s again", self.path)
        return True

    def _current_stamp(self) -> tuple[int, ...]:
        try:
            status = self.path.stat()
        except OSError:
            return ()
        # ctime also moves when permissions are mended, or a download sets mtime back.
        return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns

    def _read(self) -> _Fingerprints:
        try:
            # One stray byte in a comment must not cost a feed its other lines.
            with self.path.open(encoding="utf-8-sig", errors="replace") as lines:
                return _Fingerprints(self._keys(lines))
        except OSError as error:
            raise Unreadable(f"{self.path} cannot be read: {error.strerror}.") from None

    def _keys(self, lines: Iterable[str]) -> Iterator[str]:
        read = unread = first_unread = 0
        for number, line in enumerate(lines, 1):
            try:
                found = entries(line)
            except ValueError:
                unread, first_unread = unread + 1, first_unread or number
                continue
            for entry in found:
                read += 1
                if page := _page(entry):
                    yield f"{entry.host} "  # Says that this host's pages are worth looking up.
                yield entry.host + page
        if unread > read:
            raise Unreadable(
                f"{self.path} is not a list of domains or URLs in UTF-8: "
                f"most of its lines cannot be read, such as line {first_unread}."
            )
        if unread:
            text = "%s: skipped %d of its lines as unreadable, first line %d"
            log.warning(text, self.path, unread, first_unread)

"""What an import must remember about its earlier rows, kept on disk so that memory stays flat."""

import sqlite3
import threading
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Generic, TypeVar

import msgspec

K = TypeVar("K", int, str)
V = TypeVar("V")

_SET_UP = """
PRAGMA journal_mode=OFF;
PRAGMA synchronous=OFF;
PRAGMA cache_size=-16000;
CREATE TABLE entries (key {key} PRIMARY KEY, value) WITHOUT ROWID;
"""
_READ = "SELECT key, value FROM entries WHERE key IN (SELECT value FROM json_each(?))"
_WRITE = "INSERT OR REPLACE INTO entries SELECT key, value FROM json_each(?)"


class DiskMap(Generic[K, V]):
    """A mapping that is read and written a batch at a time, off the event loop."""

    def __init__(self, path: Path, keys: type[K], values: type[V]) -> None:
        self._decode = msgspec.json.Decoder(tuple[values]).decode  # type: ignore[valid-type]
        self._lock = threading.Lock()  # A cancelled import closes it while a thread is at work.
        self._connection = sqlite3.connect(path, check_same_thread=False)
        self._connection.executescript(_SET_UP.format(key="INTEGER" if keys is int else "TEXT"))

    def read(self, keys: Collection[K]) -> dict[K, V]:
        with self._lock:
            rows = self._connection.execute(_READ, [msgspec.json.encode(list(keys)).decode()])
            return {key: self._decode(value)[0] for key, value in rows}

    def write(self, entries: Mapping[K, V]) -> None:
        # One statement for all. In an array, a value of any type stays JSON.
        text = msgspec.json.encode({key: (entries[key],) for key in sorted(entries)}).decode()
        with self._lock, self._connection:
            self._connection.execute(_WRITE, [text])

    def close(self) -> None:
        with self._lock:
            self._connection.close()


@contextmanager
def temporary_map(scratch: Path, keys: type[K], values: type[V]) -> Iterator[DiskMap[K, V]]:
    with TemporaryDirectory(prefix="map-", dir=scratch) as folder:
        entries: DiskMap[K, V] = DiskMap(Path(folder, "map"), keys, values)
        try:
            yield entries
        finally:
            entries.close()

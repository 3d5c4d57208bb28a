"""Segments that have to wait are compressed together, so that the spool outlasts a long outage.

A pack is a header line, then a MessagePack list of whole segments under Zstandard. It is on disk
before they are deleted, so a crash in between only repeats them.
"""

import os
import time
from contextlib import ExitStack, suppress
from pathlib import Path

import cramjam
import msgspec

from resilience.files import write_whole
from schemas.problems import NewerFormat, Unreadable
from schemas.segment import open_segment
from spool.folder import SUFFIX, claim, opened_at, segment_names

WAITED_SECONDS = 5

# To a release that knows no packs this is a newer segment, which it leaves alone.
_HEADER = b'{"hopcount":"pack","version":2}\n'
_SUFFIX = f".pack{SUFFIX}"
# A pack is made once either is reached. Every file takes a whole block of the disk.
_SEGMENTS = 64
_BYTES = 4 * 1024 * 1024
_DRAFT_SECONDS = 3600


def segments_in(data: bytes) -> list[bytes]:
    """Of a file in the spool. Raises NewerFormat. What is damaged goes on, to be a dead letter."""
    if data.startswith(_HEADER):
        try:
            plain = cramjam.zstd.decompress(data[len(_HEADER) :])
            return msgspec.msgpack.decode(plain, type=list[bytes])
        except (cramjam.DecompressionError, msgspec.DecodeError):
            return [b"A damaged pack\n" + data]
    with suppress(Unreadable):
        open_segment(data, "hits")
    return [data] if b"\n" in data else []


def pack_backlog(folder: Path) -> None:
    """Any number of workers may do this at once: whoever gets a segment's lock packs it."""
    before = f"{time.time_ns() - WAITED_SECONDS * 10**9:020d}"
    names = [n for n in segment_names(folder) if n < before and not n.endswith(_SUFFIX)]
    if not names:
        return
    for draft in folder.glob(".*.partial"):  # Of a killed worker. It holds addresses.
        if draft.stat().st_mtime < time.time() - _DRAFT_SECONDS:
            draft.unlink(missing_ok=True)
    with ExitStack() as locks:
        taken: dict[Path, list[bytes]] = {}
        size = 0
        for name in names:
            with suppress(NewerFormat):
                if (data := claim(folder / name, locks)) is not None:
                    taken[folder / name] = segments_in(data)
                    size += len(data)
            if len(taken) == _SEGMENTS or size >= _BYTES:
                _pack(taken)
                locks.close()
                taken, size = {}, 0


def _pack(files: dict[Path, list[bytes]]) -> None:
    oldest = next(iter(files))
    status = oldest.stat()
    plain = msgspec.msgpack.encode([segment for each in files.values() for segment in each])
    pack = oldest.with_name(f"{opened_at(oldest.name)}-{os.urandom(4).hex()}{_SUFFIX}")
    write_whole(pack, _HEADER + bytes(cramjam.zstd.compress(plain, level=3)))
    with suppress(FileNotFoundError):  # It may have been shipped already.
        os.utime(pack, ns=(status.st_atime_ns, status.st_mtime_ns))
    for path in files:
        path.unlink(missing_ok=True)

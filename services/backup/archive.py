"""The backup as one file: a gzipped tar of a manifest, the link tables and the history."""

import fcntl
import gzip
import re
import shutil
import tarfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import IO

import msgspec
from msgspec import Struct

from clickhouse import dump
from database import tables
from schemas.problems import Busy, NewerFormat, Unreadable
from services.backup import snapshot

VERSION = 1
MANIFEST = "hopcount-backup.json"
CHUNK = 1024 * 1024

# A name from an archive becomes a path only if it is one of these.
_NAMES = re.compile(
    "|".join([*map(re.escape, [*snapshot.FILES, dump.MANIFEST]), r"hits-[0-9]{6,9}\.jsonl\.gz"])
)


class _Format(Struct):
    version: int


class Manifest(_Format):
    links_version: str
    history_version: int
    id: str
    created_at: datetime
    holds: snapshot.Summary
    files: int  # Besides this one.


@contextmanager
def workspace(scratch: Path) -> Iterator[Path]:
    """An empty folder. It is always the same one, so what a killed run left does not pile up."""
    folder = scratch / "backup"
    with (scratch / "backup.lock").open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise Busy("Another backup or restore is under way.") from None
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(mode=0o700)
        try:
            yield folder
        finally:
            shutil.rmtree(folder, ignore_errors=True)


def pack(manifest: Manifest, folder: Path, target: IO[bytes]) -> None:
    """Each file is deleted once it is packed, so that the disk need not hold it twice."""
    files = [folder / MANIFEST, *sorted(folder.iterdir())]
    files[0].write_bytes(msgspec.json.encode(manifest))
    with (
        gzip.GzipFile("", "wb", 1, target, mtime=0) as zipped,
        tarfile.open(fileobj=zipped, mode="w", dereference=True) as tar,
    ):
        for file in files:
            member = tarfile.TarInfo(file.name)
            member.size, member.mode = file.stat().st_size, 0o600
            member.mtime = int(manifest.created_at.timestamp())
            with file.open("rb") as content:
                tar.addfile(member, content)
            file.unlink()


def read(file: Path, into: Path | None = None) -> Manifest:
    """Checks the whole archive, and unpacks it if it is given a folder."""
    try:
        with gzip.open(file) as zipped, tarfile.open(fileobj=zipped, mode="r|") as tar:
            manifest = _read_members(tar, into)
            while zipped.read(CHUNK):  # The checksum comes last.
                pass
    except (gzip.BadGzipFile, EOFError, zlib.error, tarfile.TarError, ValueError) as error:
        raise Unreadable(f"{file} is damaged, cut short or not a backup: {error}.") from None
    return manifest


def _read_members(tar: tarfile.TarFile, into: Path | None) -> Manifest:
    first = tar.next()
    if not first or first.name != MANIFEST or first.size > CHUNK:
        raise ValueError(f"it does not begin with {MANIFEST}")
    manifest = _manifest(_content(tar, first).read())
    names = set()
    while member := tar.next():
        if not _NAMES.fullmatch(member.name) or member.name in names:
            raise ValueError(f"{member.name[:80]!r} does not belong in it")
        names.add(member.name)
        content = _content(tar, member)
        if into:
            with (into / member.name).open("xb") as copy:
                shutil.copyfileobj(content, copy, CHUNK)
    if len(names) != manifest.files or not names >= {*snapshot.FILES, dump.MANIFEST}:
        raise ValueError("a part is missing")
    return manifest


def _content(tar: tarfile.TarFile, member: tarfile.TarInfo) -> IO[bytes]:
    if not member.isreg() or not (content := tar.extractfile(member)):
        raise ValueError(f"{member.name} is not a plain file")
    return content


def _manifest(text: bytes) -> Manifest:
    if (version := msgspec.json.decode(text, type=_Format).version) > VERSION:
        raise NewerFormat("The backup", version, VERSION)
    manifest = msgspec.json.decode(text, type=Manifest)
    if manifest.links_version > tables.VERSION:
        raise NewerFormat("The backup's link database", manifest.links_version, tables.VERSION)
    if manifest.history_version > dump.VERSION:
        raise NewerFormat("The backup's history", manifest.history_version, dump.VERSION)
    return manifest

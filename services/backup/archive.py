"""The backup as one file: a gzipped tar of a manifest, the link tables and the history."""

import fcntl
import gzip
import re
import shutil
import tarfile
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path
from typing import IO, Annotated, Any

import msgspec
from msgspec import Meta, Struct

from clickhouse import dump
from clickhouse import migrate as history_schema
from database import migrate as link_schema
from database import tables
from schemas.decoding import whole
from schemas.problems import Busy, NewerFormat, Unreadable
from services.backup import format_1, snapshot

VERSION = 2
MANIFEST = "hopcount-backup.json"
CHUNK = 1024 * 1024

Columns = Mapping[str, Sequence[str]]

# A table's name becomes a file's. No name reaches SQL unless `check_columns` finds it in a store.
_Name = Annotated[str, Meta(pattern=whole("[a-z][a-z0-9_]{0,62}"))]


class _Format(Struct):
    version: int


class Manifest(_Format):
    # The last migration of each store, and the order of the values in each table's rows.
    links_version: str
    link_columns: dict[_Name, list[str]]
    history_version: int
    history_columns: dict[_Name, list[str]]
    id: str
    created_at: datetime
    holds: snapshot.Summary
    files: int  # Besides this one.


@contextmanager
def scratch_folder(scratch: Path) -> Iterator[Path]:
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


def empty_scratch(scratch: Path) -> None:
    """What a killed API left may hold addresses. Another process's backup is left alone."""
    scratch.mkdir(exist_ok=True)
    for path in scratch.iterdir():
        if path.name == "backup":
            with suppress(Busy), scratch_folder(scratch):
                pass
        elif path.name != "backup.lock":
            shutil.rmtree(path, ignore_errors=True) if path.is_dir() else path.unlink(True)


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
    required = {dump.INDEX, *map(snapshot.file_name, manifest.link_columns)}
    names = set()
    while member := tar.next():
        known = member.name in required or re.fullmatch(dump.PAGE_NAME, member.name)
        if not known or member.name in names:
            raise ValueError(f"{member.name[:80]!r} does not belong in it")
        names.add(member.name)
        content = _content(tar, member)
        if into:
            with (into / member.name).open("xb") as copy:
                shutil.copyfileobj(content, copy, CHUNK)
    if len(names) != manifest.files or not names >= required:
        raise ValueError("a part is missing")
    return manifest


def _content(tar: tarfile.TarFile, member: tarfile.TarInfo) -> IO[bytes]:
    if not member.isreg() or not (content := tar.extractfile(member)):
        raise ValueError(f"{member.name} is not a plain file")
    return content


def _manifest(text: bytes) -> Manifest:
    if (version := msgspec.json.decode(text, type=_Format).version) > VERSION:
        raise NewerFormat("The backup", version, VERSION)
    fields = msgspec.json.decode(text, type=dict[str, Any])
    manifest = msgspec.convert(
        fields | format_1.MANIFEST_FIELDS if version == 1 else fields, Manifest
    )
    _check_links(manifest.links_version, manifest.link_columns)
    _check_history(manifest.history_version, manifest.history_columns)
    return manifest


def _check_links(version: str, columns: Columns) -> None:
    if version > tables.VERSION:
        raise NewerFormat("The backup's link database", version, tables.VERSION)
    if not link_schema.is_version(version):
        raise ValueError(f"no link database has had the version {version[:80]!r}")
    if version == tables.VERSION:
        check_columns(columns, snapshot.COLUMNS)
        if columns.keys() != snapshot.COLUMNS.keys():
            raise ValueError("a part is missing")


def _check_history(version: int, columns: Columns) -> None:
    if version > history_schema.VERSION:
        raise NewerFormat("The backup's history", version, history_schema.VERSION)
    if version not in history_schema.MIGRATIONS:
        raise ValueError(f"no history has had the version {version}")
    if version == history_schema.VERSION:
        check_columns(columns, dump.COLUMNS)
    if columns.keys() != dump.COLUMNS.keys():
        raise ValueError("a part is missing")


def check_columns(described: Columns, stored: Columns) -> None:
    """Each table of a backup must have, in any order, the columns that its version has."""
    for table, columns in described.items():
        if table not in stored or sorted(columns) != sorted(stored[table]):
            raise Unreadable(f"The backup's table {table} does not match the version it states.")

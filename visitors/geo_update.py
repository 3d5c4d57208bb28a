"""Fetch a city database, check it, and put it in place of the old one."""

import gzip
import hashlib
import os
import re
import tarfile
import zlib
from datetime import UTC, datetime, timedelta
from io import BufferedRandom
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Literal

from resilience.files import replacing
from schemas.problems import Invalid, NotFound, Unavailable
from visitors import geo_file
from visitors.geo_download import CHUNK_BYTES, Progress, check_size, download
from visitors.geo_file import Credit

DBIP_ORIGIN = "https://download.db-ip.com"
MAXMIND_ORIGIN = "https://download.maxmind.com"

_GEOLITE_PATH = "/geoip/databases/GeoLite2-City/download?suffix=tar.gz"


def update(
    target: Path,
    source: Literal["dbip", "geolite2"],
    *,
    account: str | None,
    licence_key: str | None,
    mirror: str | None,
    progress: Progress,
) -> Credit:
    """Replace `target` at once, or raise a Problem and leave it as it was.

    `progress` is given the bytes received so far, and their total if the server tells it.
    """
    origin = _origin(mirror or (DBIP_ORIGIN if source == "dbip" else MAXMIND_ORIGIN))
    login = _login(account, licence_key) if source == "geolite2" else None
    try:
        target = target.resolve()  # A symbolic link stays one.
        target.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryFile(dir=target.parent) as packed, replacing(target) as draft:
            if login:
                _fetch_geolite(origin, login, packed, progress)
            else:
                _fetch_dbip(origin, packed, progress)
            packed.seek(0)
            _unpack(packed, draft, is_tar=source == "geolite2")
            draft.flush()
            credit = _check(Path(draft.name))
            os.fchmod(draft.fileno(), 0o644)  # The server may run as another user.
    except OSError as error:
        raise Unavailable(f"Cannot write {target}: {error.strerror}.") from error
    return credit or (geo_file.GEOLITE_CREDIT if login else geo_file.DBIP_CREDIT)


def _origin(url: str) -> str:
    if not re.fullmatch(r"https?://[\w.:\[\]-]+(?:/[\w./~%-]*)?", url, re.ASCII):
        raise Invalid("The geo mirror must be an http or https URL, with no password or query.")
    return url.rstrip("/")


def _login(account: str | None, licence_key: str | None) -> str:
    if not account or not licence_key:
        raise Invalid(
            "GeoLite2 needs a MaxMind account id and licence key. Set HOPCOUNT_MAXMIND_ACCOUNT "
            "and HOPCOUNT_MAXMIND_KEY, or use DB-IP, which needs neither."
        )
    if not (account + licence_key).isascii():
        raise Invalid("The MaxMind account id or licence key holds a character that is not ASCII.")
    return f"{account.strip()}:{licence_key.strip()}"


def _fetch_dbip(origin: str, packed: IO[bytes], progress: Progress) -> None:
    today = datetime.now(UTC).date()
    months = [f"{day:%Y-%m}" for day in (today, today.replace(day=1) - timedelta(days=1))]
    for month in months:
        try:
            download(f"{origin}/free/dbip-city-lite-{month}.mmdb.gz", None, packed, progress)
        except NotFound:
            continue  # A month's file appears some time after the month begins.
        return
    raise NotFound(f"{origin} has no DB-IP City Lite file for {months[0]} or {months[1]}.")


def _fetch_geolite(origin: str, login: str, packed: BufferedRandom, progress: Progress) -> None:
    with TemporaryFile() as listing:
        download(f"{origin}{_GEOLITE_PATH}.sha256", login, listing, lambda *_: None)
        listing.seek(0)
        expected = listing.read(64).lower()
    download(origin + _GEOLITE_PATH, login, packed, progress)
    packed.seek(0)
    if hashlib.file_digest(packed, "sha256").hexdigest().encode() != expected:
        raise Unavailable("The download does not match its published checksum. Try again.")


def _unpack(packed: IO[bytes], unpacked: IO[bytes], *, is_tar: bool) -> None:
    try:
        with gzip.open(packed) as stream:
            if not is_tar:
                return _save(stream, unpacked)
            with tarfile.open(fileobj=stream, mode="r|") as archive:
                for member in archive:
                    check_size(member.offset_data + member.size)
                    # Only the bytes are taken, so a member's path cannot matter.
                    wanted = member.isfile() and member.name.endswith(".mmdb")
                    if wanted and (content := archive.extractfile(member)):
                        return _save(content, unpacked)
    except (gzip.BadGzipFile, EOFError, zlib.error, tarfile.TarError) as error:
        raise Invalid("The download is not the expected archive, or is damaged.") from error
    raise Invalid("The downloaded archive holds no .mmdb file.")


def _save(content: IO[bytes] | gzip.GzipFile, file: IO[bytes]) -> None:
    while chunk := content.read(CHUNK_BYTES):
        check_size(file.tell() + len(chunk))
        file.write(chunk)


def _check(path: Path) -> Credit | None:
    try:
        file = geo_file.inspect(path)
    except Invalid as problem:
        raise Invalid(problem.detail.replace(str(path), "that was downloaded")) from problem
    if not file.has_cities:
        raise Invalid(f"The download is of type {file.kind!r}, not a city database.")
    return file.credit

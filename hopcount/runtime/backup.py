"""Backing up and restoring the install that the settings name."""

import asyncio
import gc
import shutil
from datetime import timedelta
from pathlib import Path
from typing import IO

from clickhouse import dump, erasure
from clickhouse.clock import floor_millis
from hopcount.client import Client
from hopcount.runtime import preparation
from hopcount.runtime.backends import Backends
from hopcount.runtime.data_folder import DataFolder, InUse
from hopcount.settings import Settings
from links import conversions
from resilience.files import replacing
from schemas.problems import Conflict, Invalid, NotFound, Problem, Unavailable
from services.backup import archive, snapshot
from services.backup.archive import Manifest
from services.backup.settling import settle
from services.backup.upgrading import upgrade
from services.backup.writing import write_backup
from services.conversion_copy import ConversionCopy
from services.link_copy import LinkCopy

# The API says nothing until it has made the whole archive.
_WAIT_SECONDS = 6 * 3600


def back_up(settings: Settings, file: Path, salt: bool | None) -> Manifest:
    if file.exists() and not file.is_file():
        raise Invalid(f"{file} is not a file. Name one, such as hopcount.tar.gz.")
    if not file.parent.is_dir():
        raise Invalid(f"There is no folder {file.parent}.")
    with replacing(file) as draft:
        _write(settings, draft, salt)
        draft.flush()
        return archive.read(Path(draft.name))


def _write(settings: Settings, target: IO[bytes], salt: bool | None) -> None:
    folder = DataFolder(settings.data_dir)
    is_here = bool(settings.database_url) or folder.links.exists()
    if is_here and settings.clickhouse_url:
        return asyncio.run(_from_stores(settings, target, bool(salt)))
    if settings.api_url or not is_here:
        if not settings.api_url and not settings.api_key:
            raise NotFound(f"There is no install in {folder.root}. Set HOPCOUNT_DATA_DIR.")
        try:
            return _from_api(target, bool(salt))
        except Unavailable:
            # A folder that merely lies on this machine is not the install that was asked for.
            if not is_here or settings.api_url != settings.api_listen.local_url or target.tell():
                raise
    try:
        folder.lock()
    except InUse:
        return _from_api(target, bool(salt))
    # A stopped install is usually about to move, and needs today's salt to know today's visitors.
    return asyncio.run(_from_stores(settings, target, salt is not False))


def _from_api(target: IO[bytes], salt: bool) -> None:
    query = {"salt": "true" if salt else None}
    with Client.from_settings().open("GET", "/backup", query, seconds=_WAIT_SECONDS) as answer:
        shutil.copyfileobj(answer, target, archive.CHUNK)


async def _from_stores(settings: Settings, target: IO[bytes], salt: bool) -> None:
    async with Backends(settings) as backends:
        backends.folder.prepare()
        await preparation.check_geo(backends)
        await preparation.check_links(backends)
        await preparation.check_history(backends)
        if not settings.clickhouse_url:
            await preparation.migrate_history(backends)
        await backends.shipper.drain()
        for refusal in backends.shipper.refused.values():
            raise Problem(f"A backup would lack clicks that are in the spool. {refusal}")
        # A redirector that runs alone may still hold a segment open.
        shipping = asyncio.create_task(backends.shipper.run())
        try:
            await settle(backends.folder.spool, backends.kafka)
        finally:
            shipping.cancel()
        scratch = backends.folder.scratch
        await write_backup(backends.database, backends.history, scratch, target, salt=salt)


async def restore(settings: Settings, file: Path) -> tuple[Manifest, str | None]:
    """Also returns the new name of the first admin key, if HOPCOUNT_API_KEY displaces it."""
    manifest = await asyncio.to_thread(archive.read, file)
    async with Backends(settings) as backends:
        backends.folder.lock()
        await preparation.migrate_shared(backends)
        if not settings.clickhouse_url:
            await preparation.migrate_history(backends)
        database, history = backends.database, backends.history
        gc.freeze()  # Or every full collection would walk all that was imported.
        links, renamed = snapshot.Restore(database, manifest.id), None
        stage = await links.stage()
        if stage != "loaded":
            if not stage and not await dump.is_empty(history):
                raise Conflict(
                    "This install already holds links or clicks. Restore into an empty one."
                )
            with archive.scratch_folder(backends.folder.scratch) as folder:
                if await asyncio.to_thread(archive.read, file, folder) != manifest:
                    raise Invalid(f"{file} was replaced while it was being read.")
                embedded_history = None if settings.clickhouse_url else backends.folder.history
                upgraded = await upgrade(manifest, folder, embedded_history)
                await links.begin()
                await dump.load(history, folder, upgraded.history_columns)
                renamed = await links.load(folder, upgraded.link_columns, settings.api_key)
        # The history was saved before the links, so it may hold clicks that were being erased.
        # An erasure is dated by its start, and takes about an hour at most.
        since = manifest.created_at - timedelta(hours=2)
        for link_id, through in await snapshot.erasures_since(database, since):
            await conversions.erase(database, [link_id], floor_millis(through))
            await erasure.erase(history, link_id, through)
        await LinkCopy(database, history).catch_up()
        await ConversionCopy(database, history).catch_up()
        await links.finish()
    return manifest, renamed

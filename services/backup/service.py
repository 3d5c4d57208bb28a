"""Backing up a running install, whose embedded history no other process can open."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from tempfile import TemporaryFile
from typing import IO

from schemas.caller import Caller
from services.backup.settling import settle
from services.backup.writing import write_backup
from services.stores import Stores


class BackupService:
    def __init__(self, stores: Stores) -> None:
        self._stores = stores

    @asynccontextmanager
    async def archive(self, caller: Caller, *, salt: bool) -> AsyncIterator[IO[bytes]]:
        """A temporary file, positioned at its end."""
        caller.require("admin")
        stores = self._stores
        await settle(stores.spool, stores.kafka)
        with TemporaryFile(dir=stores.scratch) as file:
            await write_backup(stores.database, stores.history, stores.scratch, file, salt=salt)
            yield file

"""Removing clicks for good."""

from datetime import UTC, datetime

from msgspec.structs import replace

from clickhouse import erasure
from links import edits
from schemas.key import Key
from schemas.link import Link
from services.stores import Stores


class ErasureService:
    def __init__(self, stores: Stores) -> None:
        self._stores = stores

    async def erase_clicks(self, caller: Key, link: Link) -> None:
        caller.require("admin")
        now = datetime.now(UTC)
        await erasure.erase(self._stores.history, link.id, now)
        await edits.edit(self._stores.database, link.id, lambda old: replace(old, erased_at=now))

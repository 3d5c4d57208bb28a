"""Copying conversions to the history, and filling in each one's click once that is stored."""

import time

from clickhouse import conversions as stored
from clickhouse import erasure, writer
from clickhouse.connection import ClickHouse
from database.connection import Database
from links import conversions
from schemas.conversion import Conversion
from services.copies import Copy

_LONGEST_PAUSE = 60  # Between searches for a click, which may have been lost.


class ConversionCopy(Copy):
    def __init__(self, database: Database, history: ClickHouse) -> None:
        super().__init__()
        self._database, self._history = database, history
        self._cursor: int | None = None
        self._waiting_since: float | None = time.monotonic()  # None while none lacks its click.
        self._searched_at = 0.0

    async def _copy(self) -> None:
        # Before any is read, so that one which is erased meanwhile is not waited for.
        head = await self._database.revision()
        if self._cursor is not None or await conversions.last_revision(self._database):
            # Forgotten until this pass succeeds, as ClickHouse may come back from an older backup.
            cursor, self._cursor = self._cursor, None
            if cursor is None:
                cursor = await writer.conversions_revision(self._history)
            while batch := await conversions.after(self._database, cursor, stored.BATCH):
                if await self._write(batch, only_matched=False):
                    self._waiting_since = time.monotonic()
                cursor = self.reached = batch[-1].revision
            self._cursor = cursor
        self.reached = max(self.reached, head)

    async def match(self) -> None:
        """Looks for the missing clicks, the more seldom the longer they have been missing."""
        since, now = self._waiting_since, time.monotonic()
        if since is None or not self._cursor:
            return
        if now < self._searched_at + min((now - since) / 10, _LONGEST_PAUSE):
            return
        before, left, self._searched_at = 2**63, 0, now
        while revisions := await stored.unmatched(self._history, before):
            if batch := await conversions.at(self._database, revisions):
                left += await self._write(batch, only_matched=True)
            before = revisions[-1]
        if not left and self._waiting_since == since:
            self._waiting_since = None

    async def _write(self, batch: list[Conversion], *, only_matched: bool) -> int:
        left = await stored.write(self._history, batch, only_matched=only_matched)
        # An erasure takes them from the link database first, and may have passed the history since.
        revisions = {each.revision for each in batch}
        kept = await conversions.at(self._database, revisions)
        if erased := revisions - {each.revision for each in kept}:
            await erasure.forget_conversions(self._history, sorted(erased))
        return left

"""The API's background jobs. Each is safe to run on several machines at once."""

import logging
from datetime import UTC, datetime, timedelta

from clickhouse import erasure
from clickhouse.connection import ClickHouse
from clickhouse.writer import LINK_COLUMNS, links_revision, links_written_within, write_link_columns
from database.connection import Database
from links import catalog, changes, edits
from schemas.routing import Span

log = logging.getLogger(__name__)

_BATCH = 5000


class LinkMirror:
    """Keeps ClickHouse's copy of the links current, by following the change log."""

    def __init__(self, database: Database, history: ClickHouse) -> None:
        self._database, self._history = database, history
        self._revision: int | None = None
        self._era = 0

    async def catch_up(self) -> None:
        # Forgotten until this pass succeeds, as ClickHouse may come back from an older backup.
        revision, self._revision = self._revision, None
        if revision is None:
            revision = await links_revision(self._history)
        if lost := await changes.lost_since(self._database, self._era):
            await self._undo(lost)
            self._era = lost[-1][1]
        more = True
        while more:
            changed, revision, more = await catalog.changed_since(
                self._database, revision, LINK_COLUMNS, _BATCH
            )
            if changed:
                await write_link_columns(self._history, changed)
        self._revision = revision

    async def _undo(self, lost: list[Span]) -> None:
        ids = await links_written_within(self._history, lost)
        for start in range(0, len(ids), _BATCH):
            left = await catalog.by_id(self._database, batch := ids[start : start + _BATCH])
            # The copy keeps a link's highest revision, so what is left of one needs a new one.
            undone = [link.id for link in left.values() if link.revision < lost[-1][1]]
            await edits.edit_many(self._database, undone, lambda link: link)
            await erasure.forget_links(self._history, [i for i in batch if i not in left])


async def purge_links(database: Database, keep_expired: timedelta | None) -> None:
    if purged := await edits.clean_up(database, datetime.now(UTC), keep_expired):
        log.info("Purged %d links", purged)


async def expire_history(history: ClickHouse, keep: timedelta) -> None:
    # By whole days, so that the table is rewritten once a day at most.
    today = datetime.now(UTC).replace(hour=0, minute=0, second=0, microsecond=0)
    await erasure.expire(history, today - keep - timedelta(milliseconds=1))

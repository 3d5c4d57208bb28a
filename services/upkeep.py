"""The API's background jobs. Each is safe to run on several machines at once."""

import logging
from datetime import UTC, datetime, timedelta

from clickhouse import erasure
from clickhouse.connection import ClickHouse
from clickhouse.writer import LINK_COLUMNS, links_revision, write_link_columns
from database.connection import Database
from links import catalog, edits

log = logging.getLogger(__name__)

_BATCH = 5000


class LinkMirror:
    """Keeps ClickHouse's copy of the links current, by following their revisions."""

    def __init__(self, database: Database, history: ClickHouse) -> None:
        self._database, self._history = database, history
        self._revision: int | None = None

    async def catch_up(self) -> None:
        # Forgotten until this pass succeeds, as ClickHouse may come back from an older backup.
        revision, self._revision = self._revision, None
        if revision is None:
            revision = await links_revision(self._history)
        while changed := await catalog.changed_since(
            self._database, revision, LINK_COLUMNS, _BATCH
        ):
            await write_link_columns(self._history, changed)
            revision = changed["revision"][-1]
            if len(changed["revision"]) < _BATCH:
                break
        self._revision = revision


async def purge_links(database: Database, keep_expired: timedelta | None) -> None:
    if purged := await edits.clean_up(database, datetime.now(UTC), keep_expired):
        log.info("Purged %d links", purged)


async def expire_history(history: ClickHouse, keep: timedelta) -> None:
    # By whole days, so that the table is rewritten once a day at most.
    today = datetime.now(UTC).replace(hour=0, minute=0, second=0, microsecond=0)
    await erasure.expire(history, today - keep - timedelta(milliseconds=1))

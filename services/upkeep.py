"""The API's background jobs. Each is safe to run on several machines at once."""

import logging
from datetime import UTC, datetime, timedelta

from clickhouse import erasure
from clickhouse.connection import ClickHouse
from database.connection import Database
from links import conversions, edits

log = logging.getLogger(__name__)


async def purge_links(database: Database, keep_expired: timedelta | None) -> None:
    if purged := await edits.clean_up(database, datetime.now(UTC), keep_expired):
        log.info("Purged %d links", purged)


def expired_through(keep: timedelta) -> datetime:
    # By whole days, so that the table is rewritten once a day at most.
    today = datetime.now(UTC).replace(hour=0, minute=0, second=0, microsecond=0)
    return today - keep - timedelta(milliseconds=1)


async def expire_history(database: Database, history: ClickHouse, keep: timedelta) -> None:
    await conversions.expire(database, through := expired_through(keep))
    await erasure.expire(history, through)

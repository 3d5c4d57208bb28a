"""ClickHouse's copy of the links, across a restart of the process that keeps it."""

from clickhouse.writer import write_links
from database.connection import Database
from database.migrate import migrate
from links import edits
from services.link_copy import LinkCopy
from tests.logic.test_link_database import NOW, draft, stored


async def test_a_tombstone_that_an_erasure_wrote_ahead_hides_no_earlier_link(ch, tmp_path):
    database = Database.sqlite(tmp_path / "db")
    try:
        await migrate(database)
        _, erased = await stored(database, draft(code="kept"), draft(code="erased"))
        purged = await edits.edit(database, erased.id, lambda link: edits.tombstone(link, NOW))
        await write_links(ch, [purged])
        await LinkCopy(database, ch).catch_up()
    finally:
        await database.close()
    assert [code for [code] in await ch.rows("quick", "SELECT code FROM links")] == ["kept"]

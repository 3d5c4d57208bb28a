from datetime import timedelta

from clickhouse.erasure import erase, expire
from tests.history.samples import (
    LINK,
    NOW,
    OTHER,
    ask,
    click,
    on_holders,
    slow_insert,
    stored_rows,
    write_clicks,
)

TICK = timedelta(milliseconds=1)


async def test_erased_clicks_are_gone_and_a_replay_does_not_bring_them_back(ch):
    hits = [click(NOW - timedelta(400)), click(NOW), click(NOW + TICK), click(link_id=OTHER)]
    await write_clicks(ch, hits)
    await erase(ch, LINK, NOW)
    assert await stored_rows(ch) == 2
    await erase(ch, LINK, NOW - timedelta(1000))
    await write_clicks(ch, hits)
    assert [(await ask(ch, link_id)).clicks for link_id in (LINK, OTHER)] == [1, 1]


async def test_retention_covers_every_link(ch):
    hits = [click(at, link_id) for at in (NOW, NOW + TICK) for link_id in (LINK, OTHER)]
    await write_clicks(ch, hits)
    await expire(ch, NOW)
    assert await stored_rows(ch) == 2
    await write_clicks(ch, hits)
    assert (await ask(ch)).clicks == 2


async def test_nothing_is_rewritten_when_there_is_nothing_to_expire(ch):
    await write_clicks(ch, [click()])
    await expire(ch, NOW - TICK)
    mutations = "SELECT 1 FROM system.mutations WHERE database = currentDatabase()"
    mutations += " AND command ILIKE '%DELETE%'"
    assert await on_holders(ch, mutations) == []
    assert await stored_rows(ch) == 1


async def test_an_insert_that_missed_the_mark_is_waited_for(ch):
    async with slow_insert(ch, click()):
        await erase(ch, LINK, NOW)
    assert await stored_rows(ch) == 0

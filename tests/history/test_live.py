import random
from collections import Counter
from datetime import timedelta

import pytest

from clickhouse import live
from clickhouse.clock import floor_millis
from clickhouse.erasure import erase, expire
from clickhouse.live import LinkCounts, LiveHistory
from tests.history.samples import (
    BOT,
    LINK,
    NOW,
    OTHER,
    click,
    on_holders,
    slow_insert,
    write_clicks,
)

MINUTE = floor_millis(NOW) // 60_000


@pytest.fixture(autouse=True)
def fresh_horizons(monkeypatch):
    """A shared horizon would hide what is remembered behind a full recount."""
    monkeypatch.setattr(live, "SHARED_SECONDS", 0)
    monkeypatch.setattr(live, "PATIENCE_SECONDS", None)


def counts(hits, since):
    counts = Counter((max(h.time // 60_000, since - 1), bool(h.bot_kind)) for h in hits)
    minutes = {m: (counts[m, False], counts[m, True]) for m, _ in counts if m >= since}
    return LinkCounts(counts[since - 1, False], counts[since - 1, True], minutes)


async def test_it_equals_the_history_through_late_clicks_replays_and_a_moving_window(ch):
    pick = random.Random(1).choice
    history, hits, since = LiveHistory(ch), [], MINUTE - 10
    assert await history.read(LINK, since, None) == LinkCounts(0, 0, {})
    for _ in range(30):
        age = pick([30, 300, 900, 9_000_000])
        new = [click(NOW - timedelta(seconds=pick(range(age))), **pick([{}, BOT])) for _ in "abc"]
        if pick([True, True, False]):
            await write_clicks(ch, new + hits[:: pick([-7, 1000])] + [click(link_id=OTHER)])
            hits += new
        since += pick([0, 0, 1, 1, -1])
        assert await history.read(LINK, since, None) == counts(hits, since)


async def test_old_minutes_are_not_counted_again(ch):
    history = LiveHistory(ch)
    await write_clicks(ch, [click(NOW - timedelta(1))])
    await history.read(LINK, MINUTE, None)
    await on_holders(ch, "TRUNCATE TABLE <stored_hits>")
    await write_clicks(ch, [click()])
    assert await history.read(LINK, MINUTE, None) == LinkCounts(1, 0, {MINUTE: (1, 0)})
    assert await LiveHistory(ch).read(LINK, MINUTE, None) == LinkCounts(0, 0, {MINUTE: (1, 0)})


async def test_erasure_and_another_process_s_retention_show_at_once(ch):
    history = LiveHistory(ch)
    await write_clicks(ch, [click(NOW - timedelta(days)) for days in (1, 2, 3)])
    assert (await history.read(LINK, MINUTE, None)).clicks == 3
    await expire(ch, NOW - timedelta(3))
    assert (await history.read(LINK, MINUTE, None)).clicks == 2
    await erase(ch, LINK, NOW - timedelta(2))
    assert (await history.read(LINK, MINUTE, None)).clicks == 1
    assert (await history.read(LINK, MINUTE, NOW - timedelta(1))).clicks == 0


async def test_an_insert_in_flight_is_not_missed(ch):
    history = LiveHistory(ch)
    async with slow_insert(ch, click(NOW - timedelta(1))):
        await history.read(LINK, MINUTE, None)
    assert (await history.read(LINK, MINUTE, None)).clicks == 1

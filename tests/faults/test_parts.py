"""The spool and the counters alone, in cases that a whole install meets only by chance."""

import asyncio
import secrets
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from resilience.redis_client import RedisClient
from schemas.click import Click, Hit, columns_of
from schemas.segment import Enriched
from spool.folder import new_path
from spool.losses import LossRecorder
from spool.shipper import Shipper
from spool.writer import SpoolWriter
from streams.counters import Counters, first_minute


@given(st.lists(st.sets(st.integers(0, 12)), max_size=6))
def test_overlapping_parts_of_a_segment_count_each_click_once(servers, parts):
    link, now = secrets.randbits(50), time.time()

    def part(positions):
        # The later positions lie in the next minute.
        clicks = [Click(link, int(now * 1000) - 60_000 * (p < 9), link, p) for p in positions]
        return [Enriched(link, list(positions), columns_of(clicks))]

    async def count():
        async with RedisClient.from_url(servers.urls()["REDIS_URL"]) as redis:
            counters = Counters(redis)
            await asyncio.gather(*(counters.add(part(each), now) for each in parts))
            return await counters.read(link, first_minute(now))

    assert sum(clicks for clicks, _ in asyncio.run(count()).values()) == len(set().union(*parts))


async def test_a_file_that_cannot_be_read_does_not_hold_up_the_rest(tmp_path, tmp_path_factory):
    (bad := new_path(tmp_path)).symlink_to(bad)
    writer, delivered = (
        SpoolWriter(tmp_path, 2**20, LossRecorder(tmp_path_factory.mktemp("lost"))),
        [],
    )
    writer.append([Hit(1, 1, "", "")])
    await writer.close()

    async def deliver(segments):
        delivered.extend(segments)

    with pytest.raises(OSError, match=bad.name):
        await Shipper(tmp_path, deliver).drain()
    assert len(delivered) == 1
    assert list(tmp_path.iterdir()) == [bad]

"""Packing a backlog, and the record of what was lost."""

import random
import time
from itertools import count

import pytest

from schemas.click import Hit
from schemas.losses import ANY_LINK
from schemas.segment import VERSION, Header, encode_lines, line
from spool import losses, packs
from spool.folder import backlog, new_path
from spool.losses import LossRecorder, mark_saved, unsaved_runs
from spool.shipper import Shipper
from tests.install import CHROME


@pytest.fixture(autouse=True)
def no_waiting(monkeypatch):
    monkeypatch.setattr(packs, "WAITED_SECONDS", 0)


def fill(folder, segments, hits):
    chance, clock, written = random.Random(1), count(1_800_000_000_000, 37), []
    for _ in range(segments):
        records = [
            Hit(
                1_800_000_000_000_000 + chance.randrange(1000),
                next(clock),
                ".".join(str(chance.randrange(256)) for _ in range(4)),
                CHROME.replace("126", str(chance.randrange(100, 140))),
                f"https://site{chance.randrange(50)}.example/",
            )
            for _ in range(hits)
        ]
        written.append(
            line(Header("hits", VERSION, chance.getrandbits(64))) + encode_lines(records)
        )
        new_path(folder).write_bytes(written[-1])
    return written


async def shipped(folder):
    delivered = []

    async def deliver(segments):
        delivered.extend(segments)

    await Shipper(folder, deliver).drain()
    return delivered


@pytest.mark.parametrize(("segments", "hits", "most_bytes"), [(640, 1, 128), (100, 1000, 45)])
async def test_a_backlog_shrinks_and_ships_whole(tmp_path, segments, hits, most_bytes):
    written, before = fill(tmp_path, segments, hits), backlog(tmp_path)
    packs.pack_backlog(tmp_path)
    after = backlog(tmp_path)
    assert after.disk_bytes / (segments * hits) <= most_bytes
    assert after.age_seconds >= before.age_seconds
    assert await shipped(tmp_path) == written
    assert not list(tmp_path.iterdir())


async def test_a_newer_segment_is_not_packed_and_a_damaged_pack_is_handed_on(tmp_path):
    (newer := new_path(tmp_path)).write_bytes(b'{"hopcount":"hits","version":99}\n')
    fill(tmp_path, 64, 1)
    packs.pack_backlog(tmp_path)
    [pack] = set(tmp_path.iterdir()) - {newer}
    pack.write_bytes(cut := pack.read_bytes()[:-20])
    [handed] = await shipped(tmp_path)
    assert handed.endswith(cut) and list(tmp_path.iterdir()) == [newer]


def lost(folder):
    return {run.link_id: run.hits for *_, run in unsaved_runs(folder)}


def hit(link_id, ago=0):
    return Hit(link_id, int((time.time() - ago) * 1000), "", "")


def test_each_worker_has_a_file_and_a_count_that_grew_is_saved_again(tmp_path):
    one, other = LossRecorder(tmp_path), LossRecorder(tmp_path)
    one.add([hit(1), hit(1), hit(2)])
    other.add([hit(3)])
    seen = list(unsaved_runs(tmp_path))
    assert lost(tmp_path) == {1: 2, 2: 1, 3: 1}
    one.add([hit(1)])
    mark_saved(seen)
    assert lost(tmp_path) == {1: 3}


def test_more_links_than_slots_lose_no_count_and_saved_slots_are_used_again(tmp_path):
    recorder = LossRecorder(tmp_path)
    recorder.add(hit(link_id, ago=100) for link_id in range(1, 3001))
    assert sum(lost(tmp_path).values()) == 3000
    assert lost(tmp_path)[ANY_LINK] == 3001 - losses.SLOTS
    recorder.refresh()
    recorder.add([hit(7)])  # No slot is free until the record has been saved.
    mark_saved(list(unsaved_runs(tmp_path)))
    recorder.refresh()
    recorder.add([hit(8)])
    assert lost(tmp_path) == {ANY_LINK: 1, 8: 1}

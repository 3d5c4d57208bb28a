from datetime import UTC, datetime, timedelta
from itertools import islice

import msgspec
import pytest
from msgspec.structs import replace

from clickhouse import export, feed, horizon, scan
from clickhouse.dump import COLUMNS, INDEX, dump, is_empty, load
from clickhouse.erasure import erase
from clickhouse.feed import read_clicks
from clickhouse.migrate import migrate
from clickhouse.server import Peers
from clickhouse.writer import write_links
from schemas.click import ClickRecord
from schemas.dimensions import DIMENSIONS
from schemas.problems import Invalid, Unreadable
from schemas.stats import StatsQuery
from services.spreadsheet import FORMULA, csv_lines
from tests.history.samples import (
    ALL,
    BOT,
    LINK,
    NOW,
    ON_SERVER,
    OTHER,
    ask,
    click,
    drain,
    ids,
    link,
    merge,
    on_holders,
    slow_insert,
    stop_merges,
    write_clicks,
)


@pytest.fixture
def small_pages(monkeypatch):
    monkeypatch.setattr(scan, "PAGE_ROWS", 4)
    monkeypatch.setattr(export, "PAGE_ROWS", 4)


def in_order(ch, found, *inserts):
    """Whether these came one after the other. Each shard stamps its own part of an insert."""
    within, rest = sorted if ch.cluster else list, iter(found)
    parts = [within(islice(rest, len(hits))) for hits in inserts]
    return parts == [within(ids(hits)) for hits in inserts] and not list(rest)


async def streamed(ch, query, bots):
    decode = msgspec.json.Decoder(ClickRecord).decode_lines
    return [decode(await page.json_lines()) async for page in export.pages(ch, query, bots)]


async def test_a_record_has_the_link_and_every_dimension(ch):
    await write_links(ch, [link(external_id="order 7")])
    await write_clicks(ch, [click(country="DE", qr=True, visitor=2**64 - 1), click(link_id=OTHER)])
    page = await read_clicks(ch, ALL, None, 2, False)
    known, unknown = sorted(page.items, key=lambda item: item.link_id)
    assert not page.more
    assert (known.time, known.code, known.domain) == (NOW, "sale", None)
    assert (known.external_id, known.visitor) == ("order 7", str(2**64 - 1))
    assert (known.country, known.qr, unknown.link_id, unknown.code) == ("DE", True, OTHER, None)
    assert all(getattr(unknown, name) is None for name in DIMENSIONS if name not in ("qr", "link"))
    assert await ch.rows("quick", "SELECT id FROM clicks ORDER BY link_id") == [
        [known.id],
        [unknown.id],
    ]


async def test_a_file_holds_what_a_poller_gets_in_the_same_form(ch):
    await write_links(ch, [link(external_id="order/7", domain="go.example.com")])
    odd = click(NOW + timedelta(milliseconds=120), agent='a/b "ü"\n\\', visitor=2**64 - 1, **BOT)
    await write_clicks(ch, [click(qr=True), odd, replace(click(link_id=OTHER), segment=5)])
    items = (await read_clicks(ch, ALL, None, 3, True)).items
    assert {(item.time, item.agent) for item in items} == {
        (NOW, None),
        (NOW + timedelta(milliseconds=120), odd.agent),
    }
    [page] = [page async for page in export.pages(ch, ALL, True)]
    # But for the fraction of a time, which a file always has in full.
    lines = (await page.json_lines()).replace(b".000000Z", b"Z").splitlines()
    assert sorted(lines) == sorted(map(msgspec.json.encode, items))


async def test_the_engine_writes_csv_as_python_does(ch):
    starts = [
        "",
        "'",
        "''",
        "a",
        '"',
        ",",
        "\0",
        *(c for c in map(chr, range(0x3100)) if c.isspace()),
    ]
    texts = [a + b + c for a in starts for b in ("", "'", " ") for c in ("", *"=+-@ü\\", "=1\n=2")]
    await write_links(ch, [link(code="-a", external_id="=1")])
    later = click(NOW + timedelta(milliseconds=5), OTHER, visitor=7, qr=True)
    await write_clicks(ch, [later, *(click(agent=t, city=t, utm_term=t) for t in texts)])
    [page] = [page async for page in export.pages(ch, ALL, True)]
    [records] = await streamed(ch, ALL, True)
    assert [record.agent or "" for record in records] == [*texts, ""]
    assert await page.csv(FORMULA) == csv_lines(map(msgspec.structs.astuple, records))


async def test_a_poller_sees_late_clicks_once_and_replays_never(ch, monkeypatch):
    monkeypatch.setattr(feed, "FIRST_WINDOW_MICROS", 1000)
    await stop_merges(ch)
    nothing, cursor = await drain(ch)
    first = [click() for _ in range(5)]
    await write_clicks(ch, first)
    seen, cursor = await drain(ch, cursor)
    assert nothing == []
    assert in_order(ch, seen, first)
    late = [click(NOW - timedelta(900)), click(NOW + timedelta(1))]
    await write_clicks(ch, first + late)
    for _ in ("before merges", "after"):
        assert in_order(ch, (await drain(ch, cursor))[0], late)
        assert in_order(ch, (await drain(ch))[0], first, late)
        await merge(ch)


async def test_a_long_replay_is_crossed_in_several_pages(ch, monkeypatch):
    monkeypatch.setattr(feed, "IDS_PER_QUERY", 2)
    monkeypatch.setattr(feed, "MAX_ROUNDS", 2)
    await stop_merges(ch)
    hits = [click() for _ in range(10)]
    await write_clicks(ch, hits[:-1])
    await write_clicks(ch, hits)
    assert in_order(ch, (await drain(ch, limit=3))[0], hits[:-1], hits[-1:])


async def test_a_poller_does_not_pass_an_insert_in_flight(ch):
    slow, quick = click(), click()
    async with slow_insert(ch, slow):
        await write_clicks(ch, [quick])
        early, cursor = await drain(ch)
    assert early + (await drain(ch, cursor))[0] == ids([slow, quick])


@pytest.mark.parametrize(
    "connect", ["embedded", pytest.param("server", marks=ON_SERVER)], indirect=True
)
async def test_nor_does_one_that_cannot_see_what_runs(ch, monkeypatch):
    """That rests on a lock within ClickHouse, so the newest engine is tried too."""

    async def hidden(_):
        return Peers(visible=False)

    monkeypatch.setattr(horizon, "peers", hidden)
    slow = click()
    async with slow_insert(ch, slow):
        assert (await drain(ch))[0] == ids([slow])


async def test_the_query_is_honoured_by_the_first_write(ch):
    await stop_merges(ch)
    wanted, bot, abroad = click(country="DE"), click(country="DE", **BOT), click(country="FR")
    rest = [click(link_id=OTHER, country="DE"), click(NOW - timedelta(1), country="DE")]
    await write_clicks(ch, [wanted, bot, abroad, *rest])
    await write_clicks(ch, [replace(abroad, country="DE")])
    query = StatsQuery(link_id=LINK, start=NOW, filters=(("country", "DE"),))
    for bots, hits in ((False, [wanted]), (True, [wanted, bot])):
        assert in_order(ch, (await drain(ch, query=query, bots=bots))[0], hits)
        assert [r.id for page in await streamed(ch, query, bots) for r in page] == ids(hits)


async def test_a_full_size_page(ch):
    hits = [click(link_id=LINK + n) for n in range(6000)]
    await write_clicks(ch, hits)
    assert in_order(ch, (await drain(ch, limit=10_000))[0], hits)


async def test_a_bad_cursor_is_refused(ch):
    for cursor in ("x", "é", "AAAA", "_" * 48):
        with pytest.raises(Invalid, match="cursor"):
            await read_clicks(ch, ALL, cursor, 1, True)


async def test_a_stream_has_each_hit_once_across_pages(ch, small_pages):
    await stop_merges(ch)
    hits = [
        replace(click(NOW - timedelta(days), link_id), segment=segment)
        for days in (0, 1, 40)
        for link_id in (LINK, OTHER)
        for segment in (1, 1, 2**63)
    ]
    await write_clicks(ch, hits[::2])
    await write_clicks(ch, hits)
    pages = await streamed(ch, ALL, True)
    assert 1 < max(map(len, pages)) <= 4  # Replays take room on a page, and are then left out.
    records = [record for page in pages for record in page]
    assert sorted(r.id for r in records) == sorted(f"{h.segment:016x}-{h.position}" for h in hits)
    times = [record.time for record in records if record.link_id == LINK]
    assert times == sorted(times)


async def test_a_dump_keeps_figures_order_and_erasures(connect, tmp_path, small_pages):
    async with connect(shape="embedded") as source, connect() as target:
        await migrate(source)
        await migrate(target)
        erased = click(link_id=OTHER)
        for days in (0, 70, 3):
            hits = [click(NOW - timedelta(days), visitor=n, city="a\n'é") for n in range(3)]
            await write_clicks(source, [*hits, click(**BOT), erased])
        await erase(source, OTHER, NOW)
        await dump(source, tmp_path / "dump")
        assert await is_empty(target)
        await load(target, tmp_path / "dump", COLUMNS)
        await load(target, tmp_path / "dump", COLUMNS)
        await write_clicks(target, [erased])
        assert not await is_empty(target)
        assert await ask(target, by="city,bot") == await ask(source, by="city,bot")
        page = await read_clicks(source, ALL, None, 5, True)
        assert await read_clicks(target, ALL, None, 5, True) == page
        assert (await drain(target, page.next))[0] == (await drain(source, page.next))[0]


async def test_a_damaged_or_unfinished_dump_loads_nothing(ch, tmp_path, small_pages):
    await write_clicks(ch, [click() for _ in range(6)])
    await dump(ch, tmp_path)
    await on_holders(ch, "TRUNCATE TABLE <stored_hits>")
    last = max(tmp_path.glob("*.gz"))
    last.write_bytes(last.read_bytes()[:-5])
    with pytest.raises(Unreadable, match="damaged"):
        await load(ch, tmp_path, COLUMNS)
    (tmp_path / INDEX).unlink()
    with pytest.raises(Unreadable, match=INDEX):
        await load(ch, tmp_path, COLUMNS)
    assert await is_empty(ch)


async def test_the_newest_hits_come_in_parts_across_days(ch):
    times = [NOW - timedelta(hours=7 * n) for n in range(12)]
    await write_clicks(ch, [*map(click, times), click(NOW - timedelta(hours=8), **BOT)])
    first, last = datetime(1970, 1, 1, tzinfo=UTC), datetime(2200, 1, 1, tzinfo=UTC)
    for query, due in (
        (StatsQuery(), times),
        (StatsQuery(start=times[8], end=times[1]), times[2:9]),
        (StatsQuery(start=first, end=last), times),
        (StatsQuery(start=last, end=first), []),
    ):
        for start in (0, 5, 10):
            part, total = await feed.newest(ch, query, False, start, 5)
            assert ([hit.time for hit in part], total) == (due[start : start + 5], len(due))
    assert (await feed.newest(ch, StatsQuery(), True, 0, 1))[1] == 13

import asyncio
import random
from collections import defaultdict
from datetime import timedelta
from itertools import product
from urllib.parse import parse_qsl
from zoneinfo import ZoneInfo

import msgspec
import pytest
from msgspec.structs import replace
from multidict import MultiDict

from clickhouse import stats
from clickhouse.clock import from_millis
from clickhouse.connection import Refused
from clickhouse.rollups.totals import Spark, sparklines
from clickhouse.stats import report
from clickhouse.writer import links_revision, write_links
from schemas.dimensions import BOT_DIMENSIONS, DIMENSIONS
from schemas.problems import Invalid
from schemas.stats import Row, StatsQuery, parse_query
from tests.history.samples import (
    BOT,
    LINK,
    NOW,
    OTHER,
    ask,
    click,
    link,
    merge,
    stop_merges,
    write_clicks,
)

FIELDS = {name: name for name in DIMENSIONS} | {"link": "link_id", "bot": "bot_name"}
TEXTS = ["", "DE", "o'k\\", "=1+1", "<b>x</b>", "a\tb\n\0", "\\N", "{x:String} %s", "메뉴"]


def crowd(size):
    pick = random.Random(size).choice
    texts = [f for f in FIELDS.values() if f not in ("link_id", "qr", "bot_name", "bot_kind")]
    return [
        click(
            NOW - timedelta(minutes=pick(range(60 * 24 * 40))),
            pick([LINK, OTHER]),
            visitor=pick(range(40)),
            qr=pick([True, False]),
            **pick([{}, {}, BOT, {"bot_kind": "other"}]),
            **{field: pick(TEXTS) for field in texts},
        )
        for _ in range(size)
    ]


def figures(hits):
    return len(hits), len({hit.visitor for hit in hits if hit.visitor and not hit.bot_kind})


def grouped(hits, key):
    groups = defaultdict(list)
    for hit in hits:
        groups[key(hit)].append(hit)
    return {value: figures(group) for value, group in groups.items()}


async def test_the_json_of_a_report(ch):
    noon = "2026-10-25T12:00Z"
    people = [
        click(noon, visitor=1, country="DE"),
        click(noon, visitor=1, country="DE"),
        click(noon),
    ]
    await write_clicks(ch, [*people, click(noon, visitor=2, **BOT)])
    found = await ask(ch, LINK, tz="Europe/Berlin", by="country")
    gains = {"conversions": 0, "conversion_rate": None, "revenue": {}}
    assert msgspec.json.decode(msgspec.json.encode(found)) == {
        "lost": None,
        "notes": [],
        "experiments": [],
        "imported_clicks": 0,
        **gains,
        "clicks": 3,
        "visitors": 1,
        "bots": 1,
        "interval": "day",
        "series": [
            {"start": "2026-10-25T00:00:00+02:00", "clicks": 3, "visitors": 1, "bots": 1, **gains},
            {"start": "2026-10-26T00:00:00+01:00", "clicks": 0, "visitors": 0, "bots": 0, **gains},
        ],
        "by": {
            "country": [
                {"value": "DE", "clicks": 2, "visitors": 1, **gains},
                {"value": None, "clicks": 1, "visitors": 0, **gains},
            ]
        },
        "other": {"country": 0},
    }


async def test_every_dimension_splits_and_filters_as_python_does(ch):
    hits = crowd(600)
    await write_clicks(ch, hits)
    people = [hit for hit in hits if not hit.bot_kind]
    bots = [hit for hit in hits if hit.bot_kind]
    found = await ask(ch, by=",".join(DIMENSIONS))
    assert (found.clicks, found.visitors, found.bots) == (*figures(people), len(bots))
    for name, field in FIELDS.items():
        counted = bots if name in BOT_DIMENSIONS else people
        shown = {"" if r.value is None else r.value: (r.clicks, r.visitors) for r in found.by[name]}
        assert shown == grouped(counted, lambda hit, field=field: getattr(hit, field))
        assert found.other[name] == 0
    filters = [(name, getattr(bots[0], field)) for name, field in FIELDS.items()]
    for name, value in filters + [("utm_term", text) for text in TEXTS]:
        only = await report(ch, StatsQuery(filters=((name, value),), by=(name,)), NOW)
        assert only.clicks == sum(getattr(hit, FIELDS[name]) == value for hit in people)
        assert only.bots == sum(getattr(hit, FIELDS[name]) == value for hit in bots)


async def test_a_report_too_big_for_one_pass_is_the_same_month_by_month(ch, monkeypatch):
    async def out_of_memory(*_):
        raise Refused("ClickHouse", "MEMORY_LIMIT_EXCEEDED", "Query memory limit exceeded")

    salted = [replace(hit, visitor=hit.visitor * (hit.time // 86_400_000)) for hit in crowd(900)]
    await write_clicks(ch, salted)
    params = {"by": "city,qr,link,bot", "limit": "7", "interval": "week", "tz": "Asia/Tokyo"}
    whole = await ask(ch, **params)
    monkeypatch.setattr(stats, "_at_once", out_of_memory)
    assert await ask(ch, **params) == whole
    assert (await ask(ch, by="")).visitors == whole.visitors
    with pytest.raises(Invalid, match="too much memory"):
        await ask(ch, visitors="false")


async def test_series_follow_the_zone(ch):
    people = [hit for hit in crowd(500) if not hit.bot_kind]
    await write_clicks(ch, people)
    labels = {"hour": "%F %H %z", "day": "%F", "week": "%G %V", "month": "%Y %m"}
    for name in ("Europe/Berlin", "Asia/Kathmandu", "Australia/Lord_Howe"):
        for interval, label in labels.items():
            series = (await ask(ch, tz=name, interval=interval, by="")).series
            assert {
                b.start.strftime(label): (b.clicks, b.visitors) for b in series if b.clicks
            } == (
                grouped(
                    people,
                    lambda hit, name=name, label=label: (
                        from_millis(hit.time).astimezone(ZoneInfo(name)).strftime(label)
                    ),
                )
            )


async def test_half_hour_offsets_and_the_long_day(ch):
    await write_clicks(ch, [click("2026-10-25T18:29Z"), click("2026-10-25T18:31Z")])
    for name in ("Asia/Kolkata", "Asia/Calcutta"):
        assert [bucket.clicks for bucket in (await ask(ch, tz=name)).series] == [1, 1]
    day = await ask(ch, start="2026-10-25", to="2026-10-25", tz="Europe/Berlin", interval="hour")
    assert len(day.series) == 25


async def test_a_range_is_half_open(ch):
    times = ["09:59:59.999", "10:00:00", "10:01:59.999", "10:02:00"]
    await write_clicks(ch, [click(f"2026-10-25T{time}Z") for time in times])
    found = await ask(ch, start="2026-10-25T10:00Z", to="2026-10-25T10:02Z", interval="minute")
    assert [bucket.clicks for bucket in found.series] == [1, 1]
    assert (await ask(ch, to="2026-10-25T10:00Z")).clicks == 1
    assert (await ask(ch, start="2026-10-25T10:00Z")).clicks == 3
    assert (
        (await ask(ch, to="2020-01-01")).clicks == (await ask(ch, start="2030-01-01")).clicks == 0
    )


async def test_all_time_with_no_clicks_with_ten_years_and_with_a_clock_that_runs_ahead(ch):
    empty = await ask(ch, LINK)
    assert (empty.clicks, empty.visitors, empty.bots, len(empty.series)) == (0, 0, 0, 1)
    assert empty.by == {"country": [], "referrer": []}
    await write_clicks(ch, [click(NOW - timedelta(days)) for days in range(-1, 3653)])
    assert [bucket.clicks for bucket in (await ask(ch, LINK)).series] == [1] * 3654
    with pytest.raises(Invalid, match="buckets"):
        await ask(ch, LINK, interval="hour")
    most = await ask(ch, LINK, start="2026-10-20T00:00Z", to="2026-10-26T22:40Z", interval="minute")
    assert (len(most.series), most.clicks) == (10_000, 7)


async def test_the_limit_leaves_the_rest_in_other(ch):
    await write_clicks(ch, [click(os=os) for os in "aaabbcd"] + [click(**BOT), click(bot_kind="x")])
    found = await ask(ch, by="os,bot_kind", limit="1", visitors="false")
    assert found.by == {"os": [Row("a", 3, None)], "bot_kind": [Row("script", 1, None)]}
    assert found.other == {"os": 4, "bot_kind": 1}
    assert found.visitors is None


async def test_a_replay_changes_nothing_before_or_after_merges(ch):
    await stop_merges(ch)
    hits = [click(visitor=9, country="DE"), click(visitor=9, country="DE")]
    await write_clicks(ch, hits + hits)
    before = await ask(ch)
    await write_clicks(ch, [replace(hits[0], country="FR"), replace(hits[1], **BOT)])
    assert (before.clicks, before.visitors) == (2, 1)
    assert await ask(ch) == before
    assert (await ask(ch, country="FR")).clicks == 0
    await merge(ch)
    assert await ask(ch) == before


async def test_tags_and_domains_follow_the_latest_revision(ch):
    assert await links_revision(ch) == 0
    await write_clicks(ch, [click(), click(link_id=OTHER), click(link_id=OTHER)])
    await write_links(ch, [link(revision=LINK + 5, tags=("new",)), link(OTHER, domain="b.example")])
    await write_links(ch, [link(tags=("old",))])
    assert await links_revision(ch) == (0 if ch.cluster else LINK + 5)  # One shard has neither.
    scopes = [{"tag": "new"}, {"tag": "old"}, {"domain": ""}, {"domain": "b.example"}, {}]
    assert [(await report(ch, StatsQuery(**s), NOW)).clicks for s in scopes] == [1, 0, 1, 2, 3]


async def test_a_report_agrees_with_itself_while_clicks_arrive(ch):
    async def arrive():
        for days in range(15):
            await write_clicks(ch, [click(NOW - timedelta(days), os=str(n)) for n in range(20)])

    writing = asyncio.create_task(arrive())
    while not writing.done():
        found = await ask(ch, by="os", limit="20")
        assert sum(bucket.clicks for bucket in found.series) == found.clicks
        assert sum(row.clicks for row in found.by["os"]) == found.clicks
    await writing


async def test_sparklines(ch):
    times = ["2020-01-01T00:00Z", "2026-10-24T18:29Z", "2026-10-25T18:31Z", "2026-10-28T00:00Z"]
    hits = [*map(click, times), click(**BOT)]
    await write_clicks(ch, hits)
    await write_clicks(ch, hits)
    assert await sparklines(ch, [LINK, OTHER], 3, "Asia/Kolkata", NOW) == {
        LINK: Spark(4, [1, 0, 1]),
        OTHER: Spark(0, [0, 0, 0]),
    }


async def test_pairs_tags_owners_and_the_clock_split_as_python_does(ch):
    hits, zone = crowd(600), ZoneInfo("Europe/Berlin")
    await write_clicks(ch, hits)
    await write_links(ch, [link(tags=("a", "b")), link(OTHER, created_by="ann")])
    values = {
        "tag": lambda hit: ["a", "b"] if hit.link_id == LINK else [None],
        "created_by": lambda hit: ["admin" if hit.link_id == LINK else "ann"],
        "weekday": lambda hit: [from_millis(hit.time).astimezone(zone).isoweekday()],
        "hour": lambda hit: [from_millis(hit.time).astimezone(zone).hour],
        "city": lambda hit: [hit.city or None],
        "qr": lambda hit: [hit.qr],
        "link": lambda hit: [hit.link_id],
    }
    by = ["tag", "created_by", "hour", "weekday:hour", "city:qr", "tag:city", "link"]
    for of in ("people", "bots"):
        found = await ask(ch, by=",".join(by), tz=zone.key, limit="1000", of=of)
        assert found.clicks + found.bots == len(hits)
        assert sum(bucket.bots for bucket in found.series) == found.bots
        for name in by:
            groups = defaultdict(list)
            for hit in (hit for hit in hits if bool(hit.bot_kind) == (of == "bots")):
                for key in product(*(values[each](hit) for each in name.split(":"))):
                    groups[key].append(hit)
            shown = {
                tuple(row.value) if ":" in name else (row.value,): (row.clicks, row.visitors)
                for row in found.by[name]
            }
            assert shown == {key: figures(group) for key, group in groups.items()}, name
    top = await ask(ch, by="tag", limit="1")
    assert top.other["tag"] == top.clicks  # The second tag and the untagged.

    async def clicks(query):
        return (await report(ch, parse_query(MultiDict(parse_qsl(query, True))), NOW)).clicks

    people = [hit for hit in hits if not hit.bot_kind]
    assert await clicks("city!=DE&city!=") == sum(h.city not in ("DE", "") for h in people)
    mine = sum(hit.link_id == LINK for hit in people)
    for query in ("tag=a&tag=b", "created_by!=ann", "tag!=", "tag=b&created_by=admin"):
        assert await clicks(query) == mine, query
    assert await clicks("tag=a&tag!=b") == 0

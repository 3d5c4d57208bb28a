"""Reports from rollups, set against SQL on the raw rows."""

import random
from collections import Counter
from datetime import timedelta
from itertools import pairwise

import pytest
from msgspec.structs import replace

from clickhouse import dump, erasure, live, stats
from clickhouse.clock import floor_millis, from_millis
from clickhouse.horizon import horizon
from clickhouse.live import LiveHistory
from clickhouse.rollups import keeper, reading, rolling, totals
from clickhouse.writer import write_links
from schemas.stats import StatsQuery
from tests.history.samples import BOT, LINK, NOW, click, link, merge, on_holders, write_clicks

LINKS = range(LINK, LINK + 4)
ZONES = ("UTC", "Asia/Kathmandu", "Europe/London", "Australia/Lord_Howe", "America/St_Johns")
SCOPES = ({"link_id": LINK}, {"workspace": "default"}, {"workspace": "default", "tag": "ads"})
DAYS = 9  # In which London's clocks go back.


class Crash(Exception):
    pass


@pytest.fixture(autouse=True)
def eager(monkeypatch):
    monkeypatch.setattr(keeper, "LEAST_HITS", 250)
    monkeypatch.setattr(keeper, "_REVIEW_SECONDS", 0)
    monkeypatch.setattr(rolling, "QUIET_SECONDS", 0)
    monkeypatch.setattr(live, "SHARED_SECONDS", 3600)
    monkeypatch.setattr(live, "PATIENCE_SECONDS", None)


class World:
    def __init__(self, ch, seed):
        self.ch, self.chance, self.sent, self.revision = ch, random.Random(seed), [], LINKS[-1]
        self.keeper, self.live = keeper.Keeper(ch), LiveHistory(ch)

    async def begin(self):
        await write_links(self.ch, [link(n, tags=("ads",) * (n != LINK + 1)) for n in LINKS])
        await self.arrive(1200, DAYS)

    async def arrive(self, count=30, days=2):
        pick, hits = self.chance.choice, []
        for _ in range(count):
            at = NOW - timedelta(minutes=self.chance.randrange(days * 288) * 5)
            visitor = pick(range(12)) * at.toordinal() * 1009  # A hash lasts one UTC day.
            labels = {"country": pick(["DE", "US", ""]), "qr": pick([True, False]), "os": "iOS"}
            hits.append(
                click(at, pick([LINK, *LINKS]), visitor=visitor, **labels, **pick([{}, {}, BOT]))
            )
        self.sent += hits
        await write_clicks(self.ch, hits)

    async def late_import(self):
        await self.arrive(4, DAYS + 2)

    async def replay(self):
        again = self.chance.sample(self.sent, 5)
        await write_clicks(self.ch, [replace(hit, country="FR") for hit in again])

    async def erase(self):
        await erasure.erase(self.ch, self.chance.choice(LINKS), NOW - timedelta(DAYS - 2.3))

    async def expire(self):
        await erasure.expire(self.ch, NOW - timedelta(DAYS - 1.5))

    async def move(self):
        self.revision += 1
        change = self.chance.choice([{"workspace": "other", "tags": ("ads",)}, {"tags": ("x",)}])
        await write_links(self.ch, [link(self.chance.choice(LINKS[2:]), self.revision, **change)])

    async def roll(self):
        assert await self.keeper.is_needed()
        through = await horizon(self.ch)
        return await self.keeper.refresh(through, LINKS[-1], self.revision, False, 600)

    async def crash(self):
        """After some of a pass's writes."""
        await self.late_import()
        left, originals = self.chance.randrange(1, 9), (self.ch.execute, self.ch.insert)

        def failing(write):
            async def call(*arguments):
                nonlocal left
                if (left := left - 1) < 0:
                    raise Crash
                await write(*arguments)

            return call

        self.ch.execute, self.ch.insert = map(failing, originals)
        with pytest.raises(Crash):
            await self.roll()
        self.ch.execute, self.ch.insert = originals
        self.keeper = keeper.Keeper(self.ch)
        for table in ("rollup_days", "rollup_totals"):
            await on_holders(self.ch, f"OPTIMIZE TABLE <{table}> FINAL")
        await merge(self.ch)

    def question(self, scope):
        pick = self.chance.choice
        bounds = sorted(self.chance.sample(range(DAYS * 96), 2), reverse=True)
        start, end = (NOW - timedelta(minutes=15 * n + pick([0, 0, 0, 4])) for n in bounds)
        return StatsQuery(
            **scope,
            **pick([{}, {"start": start}, {"start": start, "end": end}]),
            tz=pick(ZONES),
            interval=pick(["day", "day", "week", "hour"]),
            visitors=(visitors := pick([True, True, False])),
            by=("country", "qr", "os", "link", "bot", *(() if visitors else ("tag", "hour"))),
            limit=30,
        )

    async def check(self):
        links = {r[0]: r[1:] for r in await self.rows("SELECT id, workspace, tags FROM links")}
        fields = "link_id, toUnixTimestamp64Milli(time), is_bot, visitor, country, qr, os, bot"
        hits = await self.rows(f"SELECT {fields} FROM hits")
        for query in map(self.question, SCOPES):
            chosen = [
                hit
                for hit in hits
                if query.link_id in (None, hit[0])
                and query.workspace in (None, links[hit[0]][0])
                and query.tag in (None, *links[hit[0]][1])
                and (query.start or NOW - timedelta(99)) <= from_millis(hit[1])
                and from_millis(hit[1]) < (query.end or NOW + timedelta(1))
            ]
            assert_agrees(await stats.report(self.ch, query, NOW), query, chosen, links)
        people = Counter(hit[0] for hit in hits if not hit[2])
        ranked = await totals.ranking(self.ch, StatsQuery(), None, None, 10)
        assert ranked == sorted(((people[n], n) for n in LINKS), reverse=True)
        # One has not heard of the last rollup yet, and one link has no total.
        for history in (self.live, fresh := LiveHistory(self.ch)):
            history._known.clear()
            for link_id in (LINK, self.chance.choice(LINKS[1:]), LINKS.stop):
                since = floor_millis(NOW) // 60_000 - self.chance.choice([120, 3000])
                counts = await history.read(link_id, since, None)
                recent = Counter(h[1] // 60_000 for h in hits if h[0] == link_id and not h[2])
                assert counts.clicks == sum(n for minute, n in recent.items() if minute < since)
                assert {m: n for m, (n, _) in counts.minutes.items() if n} == {
                    minute: n for minute, n in recent.items() if minute >= since
                }
        self.live = fresh

    def rows(self, sql):
        return self.ch.rows("report", sql)


def assert_agrees(report, query, hits, links):
    def figures(some):
        return len(some), len({hit[3] for hit in some} - {None}) if query.visitors else None

    people, bots = ([hit for hit in hits if hit[2] == kind] for kind in (False, True))
    assert (report.clicks, report.visitors, report.bots) == (*figures(people), len(bots)), query
    edges = [*(floor_millis(bucket.start) for bucket in report.series), 2**62]
    expected = [figures([hit for hit in people if a <= hit[1] < b]) for a, b in pairwise(edges)]
    assert [(bucket.clicks, bucket.visitors) for bucket in report.series] == expected, query
    values = {
        **{name: lambda hit, n=n: [hit[n]] for name, n in (("link", 0), ("country", 4), ("qr", 5))},
        "os": lambda hit: [hit[6]],
        "tag": lambda hit: links[hit[0]][1] or [None],
        "hour": lambda hit: [from_millis(hit[1]).astimezone(report.series[0].start.tzinfo).hour],
    }
    for name in query.by & values.keys():
        assert {row.value: (row.clicks, row.visitors) for row in report.by[name]} == {
            value: figures([hit for hit in people if value in values[name](hit)])
            for value in {value for hit in people for value in values[name](hit)}
        }, (name, query)
    assert sum(row.clicks for row in report.by["bot"]) == len(bots)


@pytest.fixture
def from_rollups(monkeypatch):
    """Notes for each report that tried rollups whether it could use them."""
    outcomes, is_whole = [], stats._is_whole
    monkeypatch.setattr(
        stats, "_is_whole", lambda *a: outcomes.append(is_whole(*a)) or outcomes[-1]
    )
    return outcomes


async def test_no_history_of_changes_moves_a_figure(ch, from_rollups, monkeypatch):
    monkeypatch.setattr(rolling, "BATCH_HITS", 6000)  # Some batches then take several scans.
    world = World(ch, 18)
    await world.begin()
    await world.roll()
    for _ in range(5):
        await world.check()
    assert from_rollups.count(True) >= 8 and all(from_rollups)
    steps = [world.arrive, world.late_import, world.replay, world.erase, world.expire, world.move]
    for step in world.chance.sample([*steps, world.crash], 7):
        await step()
        await world.check()
        await world.roll()
        await world.check()
    assert from_rollups.count(True) >= 25


async def test_a_lost_rollup_is_noticed_and_a_restore_starts_anew(ch, from_rollups, tmp_path):
    world, query = World(ch, 1), StatsQuery(link_id=LINK)
    await world.begin()
    await dump.dump(ch, tmp_path)
    await world.roll()
    whole = await stats.report(ch, query, NOW)
    await erasure.delete(ch, "rollup_days", "dimension = 'country' AND day % 2 = 0", {})
    assert await stats.report(ch, query, NOW) == whole
    assert from_rollups == [True, False]

    await erasure.delete(ch, "stored_hits", "1", {})
    await world.arrive(600)
    await erasure.delete(ch, "rollup_indexes", "1", {})
    await erasure.delete(ch, "rollup_totals", "1", {})
    await world.roll()
    await dump.load(ch, tmp_path, dump.COLUMNS)
    await world.check()


async def test_what_is_erased_leaves_the_rollups_even_if_the_erasure_was_cut_short(ch):
    world = World(ch, 2)
    await world.begin()
    await write_clicks(ch, [click(link_id=LINK + 1, utm_content="personal")])
    await world.roll()
    kept = "SELECT count() FROM rollup_days WHERE has(labels, 'personal')"
    assert await world.rows(kept) != [[0]]
    await ch.execute("write", f"INSERT INTO erasures SELECT {LINK + 1}, {floor_millis(NOW)}")
    await world.roll()
    assert await world.rows(kept) == [[0]]
    assert await reading.known_days(ch, StatsQuery(workspace="default"))
    await world.check()


async def test_a_second_workspace_keeps_the_rollups_of_the_first_and_never_shows_in_them(ch):
    world, query = World(ch, 3), StatsQuery(workspace="default")
    await world.begin()
    stamps = "SELECT max(stamp) FROM rollup_days"
    await world.keeper.refresh(await horizon(ch), LINKS[-1], world.revision, True, 600)
    before = await world.rows(stamps)
    await world.roll()
    assert await world.rows(stamps) == before and await reading.known_days(ch, query)

    await world.keeper.refresh(await horizon(ch), LINKS[-1], world.revision + 1, True, 600)
    await write_links(ch, [link(n, LINKS[-1] + 1, workspace="other") for n in LINKS])
    assert (await stats.report(ch, query, NOW)).clicks == 0


@pytest.mark.parametrize("tag_first", [False, True])
async def test_tags_wait_for_the_rest_and_the_gauge_outlasts_a_review(ch, monkeypatch, tag_first):
    world = World(ch, 4)
    await world.begin()
    monkeypatch.setattr(rolling, "QUIET_SECONDS", 3600)
    for _ in range(2):
        await world.roll()
        assert world.keeper.days_waiting >= 2 * DAYS
    assert not [name for name in await rolling.names(ch) if "ads" in name]
    monkeypatch.setattr(rolling, "QUIET_SECONDS", 0)
    if tag_first:  # Its turn comes before that of the last days that wait.
        world.keeper._first = -1
        assert await world.roll()
    assert not await world.roll()
    assert world.keeper.days_waiting == 0
    assert [name for name in await rolling.names(ch) if "ads" in name]

import asyncio
from collections import defaultdict

from hypothesis import given
from hypothesis import strategies as st

from schemas.click import Hit
from schemas.segment import VERSION, Enriched, Header, line
from streams.enrichment import DAY, Enricher
from tests.install import CHROME
from visitors.places import Locator

HITS = st.lists(
    st.builds(
        Hit,
        link_id=st.integers(1, 2**53),
        time=st.integers(0, 2**41),
        address=st.ip_addresses().map(str) | st.text(),
        agent=st.text(),
        referrer=st.text(),
        language=st.text(),
        campaign=st.text().map("utm_source={}".format),
    ),
    max_size=5,
)


def enriched(*records, locator=None):
    async def salts(days):
        return defaultdict(bytes, {day: str(day).encode() for day in days})

    return asyncio.run(Enricher(locator or Locator(None), salts).segments(records))


def segment(hits):
    return line(Header("hits", VERSION, 2**64 - 1)) + b"".join(map(line, hits))


@given(HITS.filter(bool), st.data())
def test_a_torn_segment_gives_every_whole_hit_under_the_same_id(hits, data):
    whole = segment(hits)
    cut = data.draw(st.integers(len(segment([])), len(whole)))
    ([full], dead), (torn, also_dead) = enriched(whole), enriched(whole[:cut])
    assert dead == also_dead == []
    assert [(c.link_id, c.time) for c in full.clicks] == [(h.link_id, h.time) for h in hits]
    kept = [click for each in torn for click in each.clicks]
    assert kept == full.clicks[: whole[:cut].count(b"\n") - 1]
    assert Enriched.decode(full.encode()) == full


def test_a_hit_that_breaks_enrichment_is_kept_alone_and_replays_under_its_id():
    class Broken(Locator):
        def locate(self, address):
            if address == "192.0.2.2":
                raise KeyError(address)
            return super().locate(address)

    data = segment([Hit(1, 5, f"192.0.2.{n}", CHROME) for n in (1, 2, 3)])
    ([whole], _), ([rest], [letter]) = enriched(data), enriched(data, locator=Broken(None))
    assert letter.reason == "enrichment failed: KeyError"
    [replayed], _ = enriched(letter.payload)
    assert [rest.clicks[0], *replayed.clicks, rest.clicks[1]] == whole.clicks


def test_a_visitor_is_the_same_within_a_utc_day_only():
    times = (0, DAY - 1, DAY)
    [each], _ = enriched(
        segment([Hit(n, time, "192.0.2.1", CHROME) for n, time in enumerate(times)])
    )
    morning, night, next_day = (click.visitor for click in each.clicks)
    assert morning == night != next_day


def test_a_private_visit_has_no_place_finer_than_the_country(shared_data):
    hits = [Hit(1, 5, "81.2.69.142", CHROME, private=private) for private in (False, True)]
    [each], _ = enriched(segment(hits), locator=Locator(shared_data / "GeoLite2-City-Test.mmdb"))
    assert [(c.country, c.region, c.city, bool(c.visitor)) for c in each.clicks] == [
        ("GB", "England", "London", True),
        ("GB", "", "", False),
    ]

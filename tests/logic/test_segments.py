import asyncio
from collections import defaultdict
from hashlib import blake2b

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from schemas.click import Click, Hit
from schemas.problems import NewerFormat, Unreadable
from schemas.segment import CLICKS_VERSION, VERSION, Enriched, Header, line
from streams.enrichment import Enricher
from streams.labels import DAY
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
        head=st.booleans(),
        private=st.booleans(),
    ),
    max_size=5,
)


def enriched(*records, locator=None):
    async def salts(days):
        return defaultdict(bytes, {day: str(day).encode() for day in days})

    return asyncio.run(Enricher(locator or Locator(None), salts).segments(records, lambda x: x))


def clicks(segment):
    columns = segment.with_ids()
    rows = zip(*columns.values(), strict=True)
    return [Click(**dict(zip(columns, row, strict=True))) for row in rows]


def segment(hits):
    return line(Header("hits", VERSION, 2**64 - 1)) + b"".join(map(line, hits))


@given(HITS.filter(bool), st.data())
def test_a_torn_segment_gives_every_whole_hit_under_the_same_id(hits, data):
    whole = segment(hits)
    cut = data.draw(st.integers(len(segment([])), len(whole)))
    ([full], dead), (torn, also_dead) = enriched(whole), enriched(whole[:cut])
    assert dead == also_dead == []
    assert [(c.link_id, c.time) for c in clicks(full)] == [(h.link_id, h.time) for h in hits]
    kept = [click for each in torn for click in clicks(each)]
    assert kept == clicks(full)[: whole[:cut].count(b"\n") - 1]
    assert clicks(Enriched.decode(full.encode())) == clicks(full)


def test_a_hit_that_breaks_enrichment_is_kept_alone_and_replays_under_its_id():
    class Broken(Locator):
        def locate_all(self, addresses):
            if "192.0.2.2" in addresses:
                raise KeyError(addresses)
            return super().locate_all(addresses)

    data = segment([Hit(1, 5, f"192.0.2.{n}", CHROME) for n in (1, 2, 3)])
    ([whole], _), ([rest], [letter]) = enriched(data), enriched(data, locator=Broken(None))
    assert letter.reason == "enrichment failed: KeyError"
    [replayed], _ = enriched(letter.payload)
    assert [clicks(rest)[0], *clicks(replayed), clicks(rest)[1]] == clicks(whole)


def test_a_visitor_is_the_same_within_a_utc_day_only():
    times = (0, DAY - 1, DAY)
    [each], _ = enriched(
        segment([Hit(n, time, "192.0.2.1", CHROME) for n, time in enumerate(times)])
    )
    morning, night, next_day = (click.visitor for click in clicks(each))
    assert morning == night != next_day


def test_a_segment_that_waits_for_a_salt_gives_its_clicks_and_letters_once():
    records = [segment([Hit(1, day * DAY, "192.0.2.1", CHROME)]) + b"?\n" for day in (0, 0, 1, 0)]
    segments, letters = enriched(*records)
    assert [click.time // DAY for each in segments for click in clicks(each)] == [0, 0, 1, 0]
    assert len(letters) == 4


def test_a_visitor_is_hashed_as_in_the_first_release():
    [each], _ = enriched(segment([Hit(1, 5, "192.0.2.1", CHROME)]))
    digest = blake2b(f"0192.0.2.1 {CHROME}".encode(), digest_size=8).digest()
    assert clicks(each)[0].visitor == int.from_bytes(digest)


def test_many_addresses_are_placed_as_each_alone(shared_data):
    path = shared_data / "GeoLite2-City-Test.mmdb"
    addresses = [f"{net}.{n}" for net in ("81.2.69", "89.160.20", "8.8.8") for n in range(256)]
    addresses += ["", "0.0.0.0", "2001:480::1", "::ffff:81.2.69.142"]
    locator = Locator(path)
    for some in (addresses, addresses, [*addresses, "81.2.69.999"]):
        assert locator.locate_all(some) == list(map(Locator(path).locate, some))


def test_a_private_visit_has_no_place_finer_than_the_country(shared_data):
    hits = [Hit(1, 5, "81.2.69.142", CHROME, private=private) for private in (False, True)]
    [each], _ = enriched(segment(hits), locator=Locator(shared_data / "GeoLite2-City-Test.mmdb"))
    assert [(c.country, c.region, c.city, bool(c.visitor)) for c in clicks(each)] == [
        ("GB", "England", "London", True),
        ("GB", "", "", False),
    ]


@pytest.mark.parametrize(
    "bad", [b"", b'[1,5,"",""] [1,5,"",""]', b'[%d,5,"",""]' % 2**64, b'[1,-5,"",""]']
)
def test_a_line_that_is_no_hit_does_not_move_the_others(bad):
    good = line(Hit(1, 5, "", ""))
    [each], [letter] = enriched(segment([]) + good + bad + b"\n" + good)
    assert list(each.positions) == [0, 2]
    assert letter.payload == line(Header("hits", VERSION, 2**64 - 1, 1)) + bad + b"\n"


def test_a_scan_is_the_channel_where_nothing_else_is_known():
    hits = [Hit(1, 5, "", CHROME, referrer, qr=True) for referrer in ("", "https://t.co/")]
    [each], _ = enriched(segment([*hits, Hit(1, 5, "", CHROME)]))
    assert list(each.columns["channel"]) == ["qr", "social", "direct"]


def test_clicks_of_version_1_are_read_whole():
    record = (
        b'{"hopcount":"clicks","version":1,"id":9,"first":0}\n'
        b'[1,2,9,4,18446744073709551615,"agent","bot_name","bot_kind","browser","os","device",'
        b'"country","region","city","referrer","channel","language","utm_source","utm_medium",'
        b'"utm_campaign","utm_term","utm_content",true,"variant"]\n'
    )
    [click] = clicks(Enriched.decode(record))
    values = msgspec.structs.asdict(click)
    rest = {name: value for name, value in values.items() if value not in (name, "", 0)}
    assert sum(value == name for name, value in values.items()) == 18
    assert rest == dict(link_id=1, time=2, segment=9, position=4, visitor=2**64 - 1, qr=True)  # noqa: C408


def test_a_column_that_a_record_lacks_is_unknown():
    record = Enriched(9, [4], {"link_id": [1], "time": [2], "os": ["Linux"]}).encode()
    assert clicks(Enriched.decode(record)) == [Click(1, 2, 9, 4, os="Linux")]


@pytest.mark.parametrize(
    "change",
    [
        *({"time": [2**32 * 1000]}, {"time": []}, {"link_id": [-1]}, {"position": [2**32]}),
        *({"os": [5]}, {"os": ["a", "b"]}, {"qr": ["yes"]}, {"shoe_size": [9]}),
    ],
)
def test_columns_that_the_history_could_not_hold_are_refused(change):
    with pytest.raises(Unreadable):
        Enriched.decode(Enriched(9, [4], {"link_id": [1], "time": [2]} | change).encode())


def test_columns_are_newer_than_rows_and_older_than_the_next_version():
    header = msgspec.json.decode(Enriched(9, []).encode().partition(b"\n")[0])
    assert header["version"] == CLICKS_VERSION > 1
    with pytest.raises(NewerFormat):
        Enriched.decode(line(Header("clicks", CLICKS_VERSION + 1, 9)))

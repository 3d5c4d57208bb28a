"""Imported clicks' ids, as salts come and go."""

import tempfile
from pathlib import Path

from hypothesis import given
from hypothesis import strategies as st

from clickhouse.lookup import StoredId
from schemas.click import Hit
from services.transfer.click_ids import ClickIds, Line, _masked
from services.transfer.disk_map import temporary_map
from visitors.addresses import without_addresses

SECRET = bytes(32)


def line(time, address, agent="A"):
    return Line(Hit(1, time, address, agent), f'{address} - [{time}] "{agent}" "{address}, ::1"')


def load(stored, lines, salt, batch=100):
    with temporary_map(Path(tempfile.gettempdir()), int, int) as seen:
        ids = ClickIds(SECRET, seen)
        for start in range(0, len(lines), batch):
            new = ids.new_hits(lines[start : start + batch], {0: salt}, list(stored))
            stored |= {
                StoredId(1, n.hit.time, n.segment, n.position, n.hit.agent) for n in new.values()
            }
    return stored


ADDRESSES = st.sampled_from(["192.0.2.1", "192.0.2.2", "2001:db8::1"])
LINES = st.lists(st.builds(line, st.integers(0, 2), ADDRESSES, st.sampled_from("AB")), max_size=12)
SALTS = st.sampled_from([b"first", b"second", b"third"])


@given(LINES, st.lists(st.tuples(st.integers(0, 12), SALTS, st.integers(1, 5)), max_size=5))
def test_a_growing_log_counts_each_line_once_under_any_salts(lines, imports):
    stored, longest = set(), 0
    for length, salt, batch in imports:
        longest = max(longest, len(lines[:length]))
        assert len(load(stored, lines[:length], salt, batch)) == longest


@given(LINES, SALTS)
def test_clicks_of_the_first_release_are_recognised(lines, salt):
    old = {StoredId(1, x.hit.time, number, 0, x.hit.agent) for number, x in enumerate(lines)}
    assert load(set(old), lines, salt, batch=3) == old


def test_without_the_salt_nothing_in_an_id_depends_on_the_address():
    ids = [next(iter(load(set(), [line(0, a)], b"gone"))) for a in ("192.0.2.1", "2001:db8::1")]
    assert ids[0].segment >> 16 == ids[1].segment >> 16
    [other] = load(set(), [line(0, "192.0.2.1")], b"another")
    assert len({(each.segment % 2**16, each.position) for each in (*ids, other)}) == 3


@given(st.lists(st.ip_addresses().map(str) | st.text("19af.: ", max_size=9), max_size=4))
def test_a_line_that_is_not_searched_for_addresses_has_none(parts):
    assert _masked(text := "".join(parts), "") == without_addresses(text)

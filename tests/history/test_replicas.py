"""Readings of system.replicas, made up: no test server can replicate."""

import pytest

from clickhouse.replicas import Replica, behind

WRITER = Replica("/1/hits", "a", 100, False, 2, 7, 8, 0, 0)
COPY = WRITER._replace(name="b")


@pytest.mark.parametrize(
    ("first", "earlier", "latest", "is_behind"),
    [
        ({}, {}, {}, False),
        ({"next_entry": 7}, {}, {}, False),
        # Its queue is empty only because it has not looked at the log.
        ({"next_entry": 7}, {"next_entry": 7}, {"next_entry": 7}, True),
        ({"next_entry": 7}, {"next_entry": 7}, {}, True),
        ({}, {}, {"unfetched": 1, "oldest_unfetched": 100}, True),
        # Inserts that came later need not be waited for, or it would never end.
        ({}, {"last_entry": 20}, {"unfetched": 5, "oldest_unfetched": 101}, False),
        ({"now": 105}, {}, {"unfetched": 1, "oldest_unfetched": 103}, True),
        ({}, {}, {"is_cut_off": True}, True),
        ({"is_cut_off": True}, {}, {}, True),
    ],
)
def test_who_is_behind(first, earlier, latest, is_behind):
    other_shard = WRITER._replace(path="/2/hits", name="c", last_entry=900, next_entry=901)
    readings = ([WRITER, COPY._replace(**each), other_shard] for each in (first, earlier, latest))
    assert behind(*readings) == ["b"] * is_behind


def test_an_empty_log_is_told_from_one_with_its_first_entry():
    empty = [each._replace(last_entry=0, next_entry=0) for each in (WRITER, COPY)]
    assert behind(empty, empty, empty) == []
    begun = [empty[0]._replace(next_entry=1), empty[1]]
    assert behind(begun, begun, begun) == ["b"]

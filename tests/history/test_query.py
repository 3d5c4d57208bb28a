from datetime import UTC, datetime

import pytest
from multidict import MultiDict

from schemas.problems import Invalid
from schemas.stats import StatsQuery, parse_query


def test_defaults():
    assert parse_query({}) == StatsQuery(by=("country", "referrer"), interval=None, tz="UTC")


def test_dates_are_local_and_both_included():
    query = parse_query({"from": "2026-10-25", "to": "2026-10-25", "tz": "europe/berlin"})
    assert query.tz == "Europe/Berlin"
    assert query.start == datetime(2026, 10, 24, 22, tzinfo=UTC)
    assert query.end == datetime(2026, 10, 25, 23, tzinfo=UTC)


@pytest.mark.parametrize(
    "text", ["2026-10-25T06:30:00Z", "2026-10-25T12:00+05:30", "2026-10-25T12:00:00 05:30"]
)
def test_instants(text):
    assert parse_query({"to": text}).end == datetime(2026, 10, 25, 6, 30, tzinfo=UTC)


def test_filters_and_breakdowns():
    query = parse_query({"country": "de", "referrer": "", "qr": "1", "link": "7", "by": "os, os,"})
    assert dict(query.filters) == {"country": "DE", "referrer": "", "qr": True, "link": 7}
    assert query.by == ("os",)
    assert parse_query({"by": "", "visitors": "false"}) == StatsQuery(by=(), visitors=False)


@pytest.mark.parametrize(
    ("params", "field", "cause"),
    [
        ({"contry": "DE"}, "contry", "valid ones are: from, to"),
        (MultiDict([("tz", "UTC"), ("tz", "UTC")]), "tz", "twice"),
        (MultiDict([("os", "a")] * 51), None, "at most 50"),
        ({"country": "UK"}, "country", "such as GB"),
        ({"by": "planet"}, "by", "valid ones are: country"),
        ({"tz": "Mars/Olympus"}, "tz", "IANA"),
        ({"tz": "../zone"}, "tz", "IANA"),
        ({"tz": "localtime"}, "tz", "IANA"),
        ({"interval": "year"}, "interval", "minute"),
        ({"from": "yesterday"}, "from", "date"),
        ({"from": "2026-10-25T09:00"}, "from", "no offset"),
        ({"from": "2026-10-26", "to": "2026-10-25"}, "from", "before"),
        ({"to": "9999-12-31"}, "to", "years"),
        ({"limit": "0"}, "limit", "from 1 to 1000"),
        ({"limit": "9" * 5000}, "limit", "whole number"),
        ({"link": "sale"}, "link", "whole number"),
        ({"qr": "maybe"}, "qr", "true or false"),
        ({"city": "\udce9"}, "city", "UTF-8"),
        ({"city": "x" * 2001}, "city", "longer"),
    ],
)
def test_refusals_name_the_cause(params, field, cause):
    with pytest.raises(Invalid, match=cause) as caught:
        parse_query(params)
    assert caught.value.field == field

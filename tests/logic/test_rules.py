from collections import Counter
from datetime import UTC, datetime

import pytest

from links.routing.rules import Visitor, choose, clean_rules
from schemas.link import Rule, Variant
from schemas.problems import Invalid

NOW = datetime(2026, 10, 23, 21, 30, tzinfo=UTC)  # A Friday, and 03:00 on Saturday in India.
VISITOR = Visitor(b"v", country="BR", device="mobile", os="iOS", language="pt-br")


@pytest.mark.parametrize(
    ("conditions", "matches"),
    [
        ({}, True),
        ({"countries": ("DE", "BR"), "os": ("ios",)}, True),
        ({"countries": ("BR",), "devices": ("desktop",)}, False),
        ({"languages": ("pt",)}, True),
        ({"languages": ("pt-BR",)}, True),
        ({"languages": ("pt-PT",)}, False),
        ({"after": NOW}, True),
        ({"before": NOW}, False),
        ({"weekdays": ("fri",)}, True),
        ({"weekdays": ("fri",), "tz": "Asia/Kolkata"}, False),
        ({"hours": "21:30-24:00"}, True),
        ({"hours": "09:00-21:30"}, False),
        ({"hours": "22:00-06:00"}, False),
        ({"hours": "22:00-06:00", "tz": "Asia/Kolkata"}, True),
    ],
)
def test_conditions(conditions, matches):
    assert bool(choose([Rule(url="u", **conditions)], VISITOR, NOW.timestamp())) == matches


def test_a_split_follows_its_weights_and_a_change_moves_few():
    def served(weight):
        rule = Rule(split=(Variant("a", weight), Variant("b", 100 - weight)))
        return [choose([rule], Visitor(str(n).encode()), 0)[0] for n in range(5000)]

    assert Counter(served(20))["a"] == pytest.approx(1000, abs=100)
    assert ("a", "b") not in set(zip(served(20), served(30), strict=True))


@pytest.mark.parametrize(
    ("rule", "cause"),
    [
        (Rule(), "either url or split"),
        (Rule(split=(Variant("a"),)), "two variants"),
        (Rule(url="u", countries=("UK",)), "GB"),
        (Rule(url="u", languages=("German",)), "pt-BR"),
        (Rule(url="u", hours="9-17"), "09:00-17:00"),
        (Rule(url="u", tz="../etc"), "IANA"),
        (Rule(url="u", after=datetime.fromisoformat("0001-01-01T00:00+14:00")), "1971"),
        (Rule(url="u", after=NOW, before=NOW), "ends before"),
    ],
)
def test_a_rule_that_cannot_work_is_refused(rule, cause):
    with pytest.raises(Invalid, match=cause):
        clean_rules([rule], lambda url, field: url)

"""Where a common case skips the general way, both give the same."""

import csv
import io
import re
from datetime import datetime
from unittest.mock import patch

from hypothesis import given, settings
from hypothesis import strategies as st

from links import destinations
from schemas.problems import Invalid
from services.spreadsheet import csv_lines, escape

_PIECES = [
    *("a", "own", "xn--", "xn--a", "-", "--", "0", "1", "0x", "ff", "A", "localhost", "%41", "é"),
    *(":80", "@", "\\", " ", "\n", "", "_", "a" * 63),
]
_LABELS = st.lists(st.sampled_from(_PIECES), min_size=1, max_size=2).map("".join)
_HOSTS = st.lists(st.sampled_from(["own", "example"]) | _LABELS, min_size=1, max_size=4)
_RESTS = st.text(st.characters(max_codepoint=0x100), max_size=8)


def cleaned(url):
    try:
        return destinations.clean_destination(url, "url", schemes=(), own_sites={"own.example"})
    except Invalid as problem:
        return problem.detail


@settings(max_examples=1500)
@given(_HOSTS, st.sampled_from([".example", ""]), st.sampled_from(["/", "?", "#", ""]), _RESTS)
def test_a_plain_destination_is_judged_as_the_parser_would(labels, ending, sign, rest):
    url = f"https://{'.'.join(labels)}{ending}{sign}{rest}"
    with patch.object(destinations, "_PLAIN", re.compile("(?!)")):
        parsed = cleaned(url)
    assert cleaned(url) == parsed


_TEXTS = st.text("a\"',=- \r\n\té", max_size=4)
_KINDS = [
    *(_TEXTS, _TEXTS | st.none(), st.booleans() | st.none(), st.integers(0, 1) | st.booleans()),
    *(st.integers(), st.floats() | st.decimals(allow_nan=False), st.datetimes() | st.none()),
    st.lists(_TEXTS, max_size=2) | st.dates(),
]


def _shown(value):
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, datetime):
        return value.isoformat(timespec="microseconds")
    return escape(value) if isinstance(value, str) else value


@given(st.lists(st.tuples(*_KINDS), max_size=4))
def test_csv_is_what_the_standard_library_writes(rows):
    text = io.StringIO()
    csv.writer(text, quoting=csv.QUOTE_NONNUMERIC).writerows(map(_shown, row) for row in rows)
    assert csv_lines(rows) == text.getvalue().encode()

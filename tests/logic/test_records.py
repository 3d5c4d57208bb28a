"""What is derived from the link's record and from the table of dimensions."""

from datetime import UTC, datetime

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from schemas.click import COLUMNS, Hit
from schemas.decoding import decode_json
from schemas.dimensions import LABELS
from schemas.link import LOCAL_FIELDS, Link, LinkOptions, LinkPatch, NewLink, Rule
from schemas.problems import Invalid
from services.transfer import link_export, link_rows
from services.transfer.derived_codes import derived_code
from streams.labels import label
from visitors.places import Locator

NOW = datetime.now(UTC)


def test_enrichment_gives_every_column_of_a_click():
    columns = label([Hit(1, 1, "", "")], {}, Locator(None))
    assert {*columns, "segment", "position"} == set(COLUMNS)
    assert all(type(columns[each.column][0]) is each.kind for each in LABELS)


def test_every_field_of_a_link_can_be_exported_and_imported_and_each_option_changed():
    portable = set(Link.__struct_fields__) - set(LOCAL_FIELDS)
    assert portable <= link_rows.COLUMNS.places(link_export.COLUMNS).keys()
    assert set(LinkOptions.__struct_fields__) < set(LinkPatch.__struct_fields__)


class LaterLink(Link, frozen=True, kw_only=True):
    a_later_field: str = "set"


@pytest.mark.parametrize("kind", [Link, LaterLink])
def test_derived_codes_are_those_of_the_first_release(kind):
    plain = kind(long_url="https://example.com/a", created_at=NOW, created_by="admin")
    full = kind(
        long_url="https://example.com/ü",
        title="Ünï",
        tags=("a", "b"),
        max_clicks=3,
        imported_clicks=9,
        domain="go.example.com",
        expiration_date=datetime(2090, 1, 1, tzinfo=UTC),
        rules=(Rule(url="https://example.com/de", countries=("DE",)),),
        created_at=NOW,
        created_by="crm",
    )
    codes = [derived_code(link, n, bytes(range(32))) for link in (plain, full) for n in (0, 1)]
    assert codes == ["cCZxc4b", "mrzUBlG", "YNTkv9G", "phKCOvF"]


@pytest.mark.parametrize(
    ("fields", "field", "words"),
    [
        ({"long_url": 5}, "long_url", "long_url must be text."),
        ({"ttl": 0}, "ttl", "a whole number from 1 to"),
        ({"redirect_status": 303}, "redirect_status", "one of: 301, 302, 307, 308"),
        ({"starts_at": "2030-01-01T00:00:00"}, "starts_at", "a time with an offset"),
        ({"tags": ["x"] * 33}, "tags", "a list of at most 32"),
        ({"rules": [{}, {"split": [{"weight": 2}]}]}, "rules[1].split[0].url", "is required"),
        ({"rules": [{"devices": ["fridge"]}]}, "rules[0].devices[0]", "one of: desktop"),
        ({"rules": [{"country": "DE"}]}, "rules[0].country", "The valid ones are: name, url"),
        ({"a` - at `$.b": 1}, "a` - at `$.b", "Unknown field"),
    ],
)
def test_a_refusal_names_the_field_at_fault(fields, field, words):
    with pytest.raises(Invalid) as refusal:
        decode_json(msgspec.json.encode({"long_url": "a.example", **fields}), NewLink)
    assert refusal.value.field == field and words in refusal.value.detail


NAMES = st.sampled_from([*NewLink.__struct_fields__, *Rule.__struct_fields__])
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(-5, 400) | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(NAMES, inner, max_size=2),
    max_leaves=5,
)


@given(st.sampled_from(NewLink.__struct_fields__), VALUES)
def test_any_value_is_read_or_refused_by_its_own_name(name, value):
    try:
        link = decode_json(msgspec.json.encode({"long_url": "a.example", name: value}), NewLink)
    except Invalid as problem:
        assert problem.field.startswith(name)
    else:
        assert isinstance(link, NewLink)

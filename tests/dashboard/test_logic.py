from datetime import UTC, datetime, timedelta
from functools import partial
from typing import get_args
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dashboard import breakdowns, charts, periods, wording, world
from links.destinations import clean_destination
from links.validation import clean_link
from schemas.decoding import convert
from schemas.dimensions import FILTERS, Panel
from schemas.link import Link
from schemas.problems import Invalid
from tests.install import ROOT

NOW = datetime(2026, 10, 26, 9, 30, tzinfo=UTC)
BERLIN = ZoneInfo("Europe/Berlin")


def local(moment):
    return f"{moment.astimezone(BERLIN):%F %R}"


@pytest.mark.parametrize(
    ("asked", "span", "before"),
    [
        ({"range": "today"}, "2026-10-26 00:00", ("2026-10-25 00:00", "2026-10-25 10:30")),
        ({"range": "7d"}, "2026-10-20 00:00", ("2026-10-13 00:00", "2026-10-19 10:30")),
        ({"range": "12m"}, "2025-11-01 00:00", ("2024-11-01 00:00", "2025-10-26 10:30")),
        ({"range": "1h"}, "2026-10-26 09:31", ("2026-10-26 08:31", "2026-10-26 09:30")),
    ],
)
def test_a_running_period_is_compared_with_as_much_of_the_one_before(asked, span, before):
    period = periods.choose(asked, BERLIN, NOW)
    assert (local(period.start), period.end) == (span, NOW)
    assert tuple(map(local, period.previous)) == before


def test_chosen_days_include_the_last_across_a_clock_change():
    period = periods.choose({"from": "2026-10-25", "to": "2026-10-25"}, BERLIN, NOW)
    assert period.end - period.start == timedelta(hours=25)
    assert period.previous == (period.start - timedelta(hours=24), period.start)


@pytest.mark.parametrize("asked", [{"range": "x"}, {"from": "soon"}, {"to": "9999-12-31"}])
def test_a_bad_range_is_refused(asked):
    with pytest.raises(Invalid):
        periods.choose(asked, BERLIN, NOW)


@given(
    st.sampled_from(sorted(periods.RANGES.keys() - {"all"})),
    st.sampled_from(["Europe/Berlin", "Asia/Kathmandu", "America/Santiago", "Australia/Lord_Howe"]),
    st.datetimes(datetime(2024, 1, 1), datetime(2030, 1, 1), timezones=st.just(UTC)),  # noqa: DTZ001
)
def test_periods_never_overlap(name, zone, now):
    period = periods.choose({"range": name}, ZoneInfo(zone), now)
    assert period.start <= now <= period.end
    assert period.previous[0] <= period.previous[1] <= period.start


@given(st.integers(0, 10**12))
def test_the_grid_reaches_the_peak_without_dwarfing_it(peak):
    assert peak <= 4 * charts.grid_step(peak) <= max(4, 2 * peak)


@pytest.mark.parametrize(
    ("part", "shown"), [(0, "0%"), (1, "<1%"), (500, "50%"), (999, ">99%"), (1000, "100%")]
)
def test_rounding_keeps_some_apart_from_none_and_all(part, shown):
    assert wording.percent(part, 1000) == shown


@pytest.mark.parametrize(
    ("fields", "shown"),
    [
        ({"long_url": "nowhere"}, "The destination is not a valid URL."),
        ({"title": "x" * 501}, "The title must be text of at most 500 characters."),
        ({"tags": ["a", "x" * 65]}, "Each tag must be text of 1 to 64 characters."),
        (
            {"rules": [{"url": "a.example"}, {}]},
            "This rule needs a destination: either url or split.",
        ),
        ({"rules": [{"url": "nowhere"}]}, "The destination is not a valid URL."),
        ({"cache_seconds": 5, "max_clicks": 1}, "Caching cannot go with a password, a click limit"),
    ],
)
def test_a_problem_is_put_in_the_forms_words(fields, shown):
    link = {"long_url": "a.example", "created_at": NOW, "created_by": "k", **fields}
    with pytest.raises(Invalid) as refusal:
        clean_link(convert(link, Link), partial(clean_destination, schemes=(), own_sites=()))
    assert wording.explain(refusal.value).startswith(shown)


def test_a_users_own_text_is_not_taken_for_the_name_of_a_field():
    assert wording.explain(Invalid("Unknown long_url", field="long_url")) == "Unknown long_url"


def test_every_dimension_has_a_tab():
    panels, folder = set(get_args(Panel)) - {"When"}, ROOT / "dashboard" / "templates"
    template = "".join(
        (folder / f"{name}.html").read_text() for name in ("breakdowns", "top_links")
    )
    assert all(f'panel("{title}"' in template for title in panels)
    assert sorted(name for title in panels for name in breakdowns.panel(title)) == sorted(FILTERS)


def test_the_map_is_light_and_has_the_large_countries():
    shapes = world.shapes()
    assert {"US", "DE", "BR", "IN", "JP", "NZ", "NG", "CH"} <= shapes.keys()
    assert sum(map(len, shapes.values())) < 80_000

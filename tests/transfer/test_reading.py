"""Files, cells and dates as people save them."""

import io
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from schemas.problems import Invalid, Problem
from services.spreadsheet import csv_lines
from services.transfer import cells
from services.transfer.dates import Dates
from services.transfer.link_rows import COLUMNS
from services.transfer.records import MAX_LINE, Lines, records_in

CLEAN = 'code,url,title\na,https://example.com/a,"Café, 2"\nb,https://example.com/b,\n'
ROWS = [
    {"code": "a", "long_url": "https://example.com/a", "title": "Café, 2"},
    {"code": "b", "long_url": "https://example.com/b", "title": ""},
]


def read(data):
    raw = io.BytesIO(data.encode() if isinstance(data, str) else data)
    file = io.TextIOWrapper(raw, "utf-8", "surrogateescape", newline="")
    return list(records_in(Lines(file, strict=True), COLUMNS))


def separated(delimiter):
    return CLEAN.replace(",", delimiter).replace(f"Café{delimiter}", "Café,")


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.rstrip(),
        separated(";"),
        separated("\t"),
        separated(", "),
        "sep=;\n" + separated(";"),
        CLEAN.replace("code,url,title", "Short Code ,LONG_URL,Title"),
        "My links\nURL,https://example.com/\n\n" + CLEAN,
        CLEAN.replace("\nb", "\n\n , ,\nb") + ",,\n\n",
        CLEAN.replace("\n", ",\n"),
        CLEAN.replace("\nb", "\n\ufeffcode,url,title\nb"),
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(text):
    assert [record.values for record in read(text)] == ROWS


def test_a_bad_row_costs_only_itself():
    text = 'code,url\na,"open\nb,u\nc,"two\nlines"\nd,u,more\ne\nf,"never closed\ng,u\n'
    found = [(record.line, record.values.get("code")) for record in read(text)]
    assert found == [(2, None), (3, "b"), (4, "c"), (6, None), (7, None), (8, None), (9, "g")]


def test_a_bad_json_line_costs_only_itself():
    deep = '{"url": ' + "[" * 500 + "]" * 500 + "}"
    records = read(f'oops\n{{"url": "a"}}\n[1]\n{deep}\n\n{{"longUrl": "b"}}')
    found = [(record.line, record.values.get("long_url")) for record in records]
    assert found == [(1, None), (2, "a"), (3, None), (4, None), (6, "b")]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (CLEAN.encode("cp1252"), "Line 2 of the file is not UTF-8"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
        (b"u\0r\0l\0\n\0", "not UTF-8"),
        (" \n", "empty"),
        ("url,URL\na,b\n", "'URL' twice"),
        pytest.param("url\n" + "x" * (MAX_LINE + 1), "Line 2 is longer", id="long"),
    ],
)
def test_a_refusal_names_its_cause(data, cause):
    with pytest.raises(Problem, match=cause):
        read(data)


@given(st.text(st.sampled_from("=+-@' \t\r\n\",;aé"), max_size=8))
def test_any_text_comes_back_from_our_csv(title):
    [record] = read(csv_lines([("url", "title"), ("u", title)]))
    assert record.values["title"] == title


@given(st.lists(st.text('ab,|["]\\N', min_size=1, max_size=4), min_size=1, max_size=3))
def test_any_list_comes_back_from_its_cell(tags):
    cell = cells.names_cell(tuple(tags))
    assert not cells.is_empty(cell)
    assert cells.names(cell, "tags") == tags


@pytest.mark.parametrize("text", ["1234", "1,234", "1.234", "1 234", "1234.0", "1.234E+03", 1234])
def test_counts(text):
    assert cells.count(text, "clicks") == 1234


@pytest.mark.parametrize("text", ["17.000", "1.5", "-1", "NaN", "1e99", "n/a", True])
def test_what_is_no_clear_count_is_refused(text):
    with pytest.raises(Invalid, match="clicks"):
        cells.count(text, "clicks")


def dates_of(*texts, tz="UTC", order=None):
    dates = Dates(ZoneInfo(tz), order)
    for line, text in enumerate(texts, 2):
        dates.survey(text, line)
    dates.settle()
    return [dates.read(text, "date") for text in texts]


@pytest.mark.parametrize(
    "text",
    [
        "2024-03-01 20:30:00",
        "2024-03-01T19:30:00.000Z",
        "2024-03-02T01:00:00+05:30",
        "2024-03-01 19:30:00 +0000 UTC",
        "2024/3/1 20:30",
        "01.03.2024 20:30",
        "1 Mar 2024 8:30 PM",
        "March 1, 2024, 8:30\u202fpm",
        "Fri, 01 Mar 2024 19:30:00 GMT",
        "Fri Mar 01 2024 14:30:00 GMT-0500 (Eastern Standard Time)",
        "01/Mar/2024:19:30:00 +0000",
        1709321400,
        "1709321400000",
    ],
)
def test_dates_follow_their_offset_or_else_the_zone(text):
    assert dates_of(text, tz="Europe/Berlin") == [datetime.fromisoformat("2024-03-01T19:30Z")]


def test_one_clear_date_settles_the_order_of_a_file():
    assert dates_of("01/03/2024", "25/03/2024")[0].month == 3
    assert dates_of("01/03/2024", "3/25/24 12:05 AM")[0].month == 1
    assert dates_of("01/03/2024", order="mdy")[0].month == 1
    assert dates_of("03/03/2024")[0].month == 3


@pytest.mark.parametrize("others", [(), ("25/03/2024", "03/25/2024"), ("24/03/01",)])
def test_an_ambiguous_date_is_named(others):
    with pytest.raises(Invalid, match="'01/03/2024' on line 2 is ambiguous"):
        dates_of("01/03/2024", *others)


def test_a_time_that_came_twice_is_named():
    dates = Dates(ZoneInfo("Europe/Berlin"), None)
    assert dates.read("2024-10-27 02:30", "date").hour == 0
    assert "2024-10-27 02:30" in dates.notes[0]


@given(st.text("0123456789/.-: TZ+", max_size=24))
def test_any_text_is_a_date_or_a_refusal(text):
    try:
        [moment] = dates_of(text, tz="Asia/Kolkata")
    except Invalid as problem:
        assert problem.status == 422
    else:
        assert moment.utcoffset().total_seconds() == 0

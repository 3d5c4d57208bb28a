"""Clicks in and out of a running install."""

import csv
import io
import json
from datetime import UTC, datetime, timedelta, timezone

import pytest
from hypothesis import given
from hypothesis import strategies as st

from services.transfer import access_logs
from services.transfer.click_rows import read_hits
from services.transfer.dates import Dates, plain_moment
from tests.install import CHROME, breakdown, totals
from tests.transfer.files import jsonl, reasons, send, summary

DAY = "2024-03-02"


@pytest.fixture
def code(hop, own):
    destination = "https://example.com/?utm_medium=print"
    return hop.shorten(destination, custom_alias=own("c"), external_id=own("message"))["code"]


def load(api, body, **params):
    return summary(api, "/clicks", body, **params)


def click(code, second=0, **fields):
    time = f"{DAY}T10:00:{second:02}Z"
    return {"code": code, "time": time, "ip": "192.0.2.9", "user_agent": CHROME, **fields}


def logged(request, status=302, second=0, agent=CHROME):
    time = f"02/Mar/2024:11:00:{second:02} +0100"
    return f'192.0.2.9 - - [{time}] "{request} HTTP/1.1" {status} 0 "-" "{agent}"\n'


def stats(hop, code, **params):
    return hop.stats(code, **{"from": DAY, "to": DAY}, **params)


def test_a_file_counts_once_and_a_repeated_line_twice(hop, code):
    lines = [click(code), click(code), click(code, ip="192.0.2.10")]
    assert load(hop.api, jsonl(*lines), dry_run=True)["accepted"] == 3
    assert totals(stats(hop, code)) == (0, 0)
    resaved = "\ufeff" + jsonl(*(dict(reversed(x.items())) for x in lines)).replace("\n", "\r\n")
    for body in (jsonl(*lines), jsonl(*lines), resaved):
        assert load(hop.api, body)["accepted"] == 3
    report = stats(hop, code)
    assert (report["clicks"], report["visitors"]) == (3, 2)
    hop.api.ok("PATCH", f"/urls/{code}", {"custom_alias": f"{code}-2"})
    load(hop.api, jsonl(*lines[1:], click(code, 1), click(code, id="another")))
    assert totals(stats(hop, code)) == (5, 0)


def test_repeats_are_counted_across_batches(hop, code):
    assert load(hop.api, jsonl(click(code)) * 10_050)["accepted"] == 10_050
    assert totals(stats(hop, code)) == (10_050, 0)


def test_bad_lines_are_reported_and_the_rest_go_in(hop, code):
    body = "not json\n" + jsonl(
        click(code),
        click("192.0.2.77"),
        click(code, time="2999-01-01T00:00:00Z"),
        click(code, time="1970-06-01T00:00:00Z"),
        click(code, time="2024-03-02 10:00:00"),
        click(code, time="2001:db8::77"),
        click(code, ip="192.0.2.777"),
        click(code, domain="nowhere.example"),
        click(code, user_agent=["x"]),
        {"time": f"{DAY}T10:00:00Z"},
        click(code, 1, user_agent=CHROME + " STRAY", referrer="https://example.org/" + "x" * 4000),
    )
    result = load(hop.api, body.encode().replace(b"STRAY", b"\xe9"))
    causes = ["JSON", "No link", "future", "1971", "offset", "date", "ip", "domain", "text", "code"]
    assert list(reasons(result)) == [1, *range(3, 12)]
    assert all(cause in why for cause, why in zip(causes, reasons(result).values(), strict=True))
    assert result["accepted"] == sum(totals(stats(hop, code))) == 2
    for address in ("192.0.2.77", "2001:db8"):
        assert address not in json.dumps(result) + hop.log


def test_a_yourls_log(hop, code):
    rows = [
        (
            "click_id",
            "click_time",
            "shorturl",
            "referrer",
            "user_agent",
            "ip_address",
            "country_code",
        ),
        (1, f"{DAY} 10:00:00", code, "direct", CHROME, "192.0.2.9", "NZ"),
        (2, f"{DAY} 10:00:00", code, "https://www.example.org/a", CHROME, "192.0.2.9", "NULL"),
        (3, f"{DAY} 10:00:00", code, "direct", "Googlebot/2.1", "192.0.2.9", ""),
    ]
    for delimiter in ",;\t":
        text = io.StringIO()
        csv.writer(text, delimiter=delimiter).writerows(rows)
        assert load(hop.api, text.getvalue(), tz="Asia/Kolkata")["accepted"] == 3
    report = stats(hop, code)
    assert totals(report) == (2, 1)
    assert breakdown(report, "country") == {"NZ": 1, None: 1}
    assert breakdown(report, "referrer") == {"example.org": 1, None: 1}
    times = {each["time"] for each in hop.api.ok("GET", "/clicks", code=code)["items"]}
    assert times == {f"{DAY}T04:30:00Z"}


def test_a_combined_log(hop, code):
    lines = [
        logged(f"GET /{code}?qr&utm_source=poster"),
        logged(f"GET /{code.upper()}).", 301),
        logged(f"HEAD /{code}"),
        logged(f"GET /{code}", agent=r"odd \x22quoted\" \xE9"),
        logged(f"GET /{code}", 410),
        logged(f"GET /{code}+", 200),
        logged(f"POST /{code}", 301),
        logged("GET /"),
        logged("GET /no/such/code"),
        logged(r"\x16\x03\x01", 400),
        "half a line\n",
    ]
    result = load(hop.api, "".join(lines))
    assert (result["accepted"], result["passed_over"], list(reasons(result))) == (4, 6, [11])
    overlapping = [*lines[1:4], logged(f"GET /{code}", second=1)]
    load(hop.api, "".join(overlapping).replace("\n", "\r\n"))
    report = stats(hop, code, by="qr,utm_source,utm_medium")
    assert totals(report) == (3, 2)
    assert breakdown(report, "qr") == {True: 1, False: 2}
    assert breakdown(report, "utm_source") == {"poster": 1, None: 2}
    assert breakdown(report, "utm_medium") == {"print": 3}
    hits = hop.api.ok("GET", "/clicks", code=code, bots=True)["items"]
    assert 'odd "quoted" \ufffd' in [each["agent"] for each in hits]


WORDS = st.text("a-?%4/ü", max_size=5)
ZONES = st.integers(-700, 800).map(lambda minutes: timezone(timedelta(minutes=minutes)))
MOMENTS = st.datetimes(datetime(1972, 1, 1), datetime(2025, 1, 1), timezones=ZONES)  # noqa: DTZ001


@given(st.sampled_from(["", "a.example "]), WORDS, WORDS, WORDS, MOMENTS)
def test_a_log_line_with_the_usual_time_is_read_as_any_other(host, path, referrer, agent, moment):
    def read(time):
        line = f'{host}192.0.2.9 - - [{time}] "GET /{path} HTTP/1.1" 302 0 "{referrer}" "{agent}"'
        now = datetime.now(UTC)
        [row] = read_hits([access_logs._record(1, line)], Dates(None, None), now, set())
        return row.hit, row.target, row.query

    assert read(f"{moment:%d/%b/%Y:%H:%M:%S %z}") == read(f"{moment:%d %B %Y %H:%M:%S %z}")


@given(MOMENTS)
def test_a_plain_time_is_read_as_any_other(moment):
    written = moment.isoformat()
    assert plain_moment(written) == Dates(None, None).read(written, "time")


def test_one_code_on_two_domains(hop, code, own):
    domain = own("d") + ".example.org"
    hop.api.ok("POST", "/domains", {"name": domain})
    hop.shorten(custom_alias=code, domain=domain)
    load(hop.api, jsonl(click(code, domain=domain)))
    load(hop.api, logged(f"GET /{code}"), domain=domain)
    load(hop.api, f"{domain}:443 " + logged(f"GET /{code}", second=1))
    assert totals(stats(hop, code, domain=domain)) == (3, 0)
    assert totals(stats(hop, code)) == (0, 0)


def test_a_write_key_adds_only_to_its_own_links(hop, code):
    api = hop.api_as("write")
    mine = api.ok("POST", "/urls", {"long_url": "https://example.com/"})["code"]
    result = load(api, jsonl(click(mine), click(code)))
    assert (result["accepted"], list(reasons(result))) == (1, [2])
    assert totals(stats(hop, code)) == (0, 0)
    assert send(hop.api_as("read"), "/clicks", jsonl(click(code))).status_code == 403


def test_erased_clicks_do_not_come_back(hop, code):
    load(hop.api, jsonl(click(code)))
    hop.api.ok("DELETE", f"/urls/{code}/clicks")
    assert "erased" in reasons(load(hop.api, jsonl(click(code))))[1]
    assert totals(stats(hop, code)) == (0, 0)


def test_real_traffic_is_kept_whole_and_without_addresses(hop, code, shared_data):
    visits = list(map(json.loads, (shared_data / "visits.jsonl").read_text().splitlines()))
    result = load(hop.api, jsonl(*({**visit, "code": code} for visit in visits)))
    assert (result["accepted"], result["rejected"]) == (5000, [])
    text = hop.api.get("/clicks", params={"code": code, "bots": True, "format": "jsonl"}).text
    assert len({json.loads(line)["id"] for line in text.splitlines()}) == 5000
    assert not [ip for ip in {visit["ip"] for visit in visits} if ip in text]


def test_a_poller_misses_no_late_click(hop, code, own):
    def poll(cursor):
        seen = []
        while True:
            page = hop.api.ok("GET", "/clicks", code=code, limit=2, cursor=cursor)
            seen, cursor = seen + page["items"], page["next"]
            if not page["more"]:
                return seen, cursor

    load(hop.api, jsonl(*(click(code, n) for n in range(10, 15)), click(code, user_agent="curl/8")))
    first, cursor = poll(None)
    assert len({each["id"] for each in first}) == len(first) == 5
    assert {(each["code"], each["external_id"]) for each in first} == {(code, own("message"))}
    load(hop.api, jsonl(click(code, 10), click(code, 1)))
    assert [each["time"] for each in poll(cursor)[0]] == [f"{DAY}T10:00:01Z"]


def test_clicks_as_files(hop, code):
    load(hop.api, jsonl(click(code, query="utm_source==1%2B1"), click(code, 1, method="HEAD")))

    def download(kind, **params):
        return hop.api.get("/clicks", params={"code": code, "format": kind, **params}).content

    [row] = csv.DictReader(io.StringIO(download("csv").decode("utf-8-sig")))
    assert (row["utm_source"], row["time"]) == ("'=1+1", f"{DAY}T10:00:00.000000+00:00")
    assert json.loads(download("jsonl"))["utm_source"] == "=1+1"
    assert len(download("jsonl", bots=True).splitlines()) == 2
    assert json.loads(download("jsonl", bot_kind="script"))["bot"] == "HEAD request"
    assert download("jsonl", country="NZ") == b""


@pytest.mark.parametrize("kind", ["csv", "jsonl"])
def test_a_file_names_a_link_that_was_made_a_moment_ago(hop, kind):
    for _ in range(5):  # The history learns of each within a second or so.
        code = hop.shorten()["code"]
        load(hop.api, jsonl(click(code)))
        assert f'"{code}"' in hop.api.get("/clicks", params={"code": code, "format": kind}).text


@pytest.mark.parametrize(
    "query",
    ["limit=0", "cursor=x", "bots=2", "by=os", "format=xml", "format=csv&limit=5", "tz=a&tz=b"],
)
def test_a_bad_parameter_is_a_422(hop, query):
    assert hop.api.get(f"/clicks?{query}").status_code == 422


def rows_of(hop, code):
    return hop.api.ok("GET", "/clicks", code=code)["items"]


def test_an_imported_guess_matches_no_live_visitor_and_no_other_keys(hop, code):
    hop.visit(code, ip="192.0.2.9")
    [live] = hop.counted(code, 1) and rows_of(hop, code)
    visitors = {live["visitor"]}
    for api in (hop.api_as("write"), hop.api_as("write"), hop.api):
        own = api.ok("POST", "/urls", {"long_url": "https://example.com/"})["code"]
        load(api, jsonl(click(own, time=live["time"])))
        visitors.add(rows_of(hop, own)[0]["visitor"])
    assert len(visitors) == 4 and None not in visitors


def test_another_key_learns_nothing_from_a_guess_and_doubles_nothing(hop):
    writer = hop.api_as("write")
    code = writer.ok("POST", "/urls", {"long_url": "https://example.com/"})["code"]
    load(writer, jsonl(click(code), click(code, ip="192.0.2.10")))
    load(writer, jsonl(click(code, ip="192.0.2.11")))  # From the log of a second server.
    before = rows_of(hop, code)
    assert len(before) == 3
    right, wrong = (load(hop.api, jsonl(click(code, ip=ip))) for ip in ("192.0.2.9", "192.0.2.99"))
    assert right == wrong and rows_of(hop, code) == before
    longer = jsonl(*(click(code, ip=f"192.0.2.{n}") for n in (12, 11, 10, 9)))
    for api in (hop.api, hop.api, writer):
        load(api, longer)
    assert len(rows_of(hop, code)) == 4

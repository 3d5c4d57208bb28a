import csv
import io

import pytest

from tests.contract.checks import create, outcome, problem
from tests.install import CHROME, breakdown, eventually, totals

CUBOT = (
    "Mozilla/5.0 (Linux; Android 10; CUBOT X30) AppleWebKit/537.36 (KHTML, like Gecko) "
    "Chrome/120.0.0.0 Mobile Safari/537.36"
)
IN_APP = (
    "Mozilla/5.0 (iPhone; CPU iPhone OS 17_5 like Mac OS X) AppleWebKit/605.1.15 "
    "(KHTML, like Gecko) Mobile/15E148 Instagram 334.0.4.32.98 (iPhone15,2; iOS 17_5; en_US)"
)


@pytest.fixture
def code(hop):
    return hop.shorten()["code"]


def test_a_link_with_no_clicks_has_an_empty_report(hop, code):
    report = hop.stats(code)
    assert (totals(report), report["by"]) == ((0, 0), {"country": [], "referrer": []})
    assert totals(hop.live(code)) == (0, 0)


def test_heads_are_bots_and_prefetches_are_nothing(hop, code):
    prefetch = hop.visit(code, headers={"Sec-Purpose": "prefetch;prerender"})
    assert (prefetch.status_code, prefetch.headers["Cache-Control"]) == (503, "no-store")
    for _ in range(3):
        assert outcome(hop.visit(code, "HEAD")) == "https://example.com/"
    assert breakdown(hop.counted(code, 0, 3, by="bot"), "bot") == {"HEAD request": 3}


def test_odd_phones_and_apps_are_people(hop, code):
    for agent in (CUBOT, IN_APP, "curl/8.5.0", ""):
        hop.visit(code, agent=agent)
    report = hop.counted(code, 2, 2, by="os,device,bot_kind")
    assert breakdown(report, "os") == {"Android": 1, "iOS": 1}
    assert (breakdown(report, "device"), breakdown(report, "bot_kind")) == (
        {"mobile": 2},
        {"script": 2},
    )


def test_a_visitor_is_the_last_address_that_is_not_a_trusted_proxy(hop, code):
    for forwarded in (
        "8.8.8.8",
        "8.8.8.8:5123",
        "81.2.69.142, 8.8.8.8, 10.0.0.2",
        "::ffff:8.8.8.8",
    ):
        hop.visit(code, ip=forwarded)
    for forwarded in ("2001:4860::7", "[2001:4860::7]:443", "2001:4860::8"):
        hop.visit(code, ip=forwarded)
    report = hop.counted(code, 7)
    assert (report["visitors"], breakdown(report, "country")) == (3, {"US": 7})


def test_outsize_and_broken_headers_are_redirected_and_recorded(hop, code):
    for headers in (
        {"Referer": "https://example.org/" + "a" * 4000},
        {"Cookie": "a=" + "b" * 9000},
        {"User-Agent": CHROME.replace("Win64", "Win64; caf\xe9").encode("latin-1")},
        {
            "Referer": b"https://example.org/\xe9",
            "Accept-Language": b"\xff",
            "X-Forwarded-For": b"\xff",
        },
        {"Referer": "https://WWW.example.org/50%-off"},
        {"Referer": "android-app://com.example.mail/"},
    ):
        assert hop.visit(code, headers=headers).status_code == 302
    referrers = breakdown(hop.counted(code, 6), "referrer")
    assert referrers == {"example.org": 3, "com.example.mail": 1, None: 2}


@pytest.mark.parametrize("header", ["Sec-GPC", "DNT"])
def test_a_private_visit_counts_with_no_visitor(hop, code, header):
    hop.visit(code, ip="8.8.8.8", headers={header: "1"})
    report = hop.counted(code, 1)
    assert (report["visitors"], breakdown(report, "country")) == (0, {"US": 1})


def test_the_address_is_not_kept_even_where_the_client_repeats_it(hop):
    link, address = hop.shorten(), "203.0.113.201"
    echo = {"agent": f"{CHROME} ip/{address}", "headers": {"Referer": f"http://{address}/"}}
    hop.visit(f"{link['code']}?utm_term={address}", ip=address, **echo)
    query = {"query": f"SELECT * FROM hits WHERE link_id = {link['id']}"}
    assert address not in str(eventually(lambda: hop.api.ok("POST", "/sql", query)["rows"]))


def test_campaigns_scans_channels_and_filters(hop, alias):
    url = "https://example.com/?utm_source=site&utm_campaign=spring+sale#utm_term=no"
    link = hop.shorten(url, tags=[alias])
    code, search = link["code"], {"Referer": "https://www.google.de/", "Accept-Language": "de-DE"}
    hop.visit(code, headers=search)
    hop.visit(f"{code}?qr")
    hop.visit(f"{code}?utm_source=caf%C3%A9&utm_medium=email&aqr")
    report = hop.counted(code, 3, by="utm_source,utm_campaign,utm_term,qr,channel,language")
    assert {name: breakdown(report, name) for name in report["by"]} == {
        "utm_source": {"site": 2, "café": 1},
        "utm_campaign": {"spring sale": 3},
        "utm_term": {None: 3},
        "qr": {False: 2, True: 1},
        "channel": {"search": 1, "qr": 1, "mail": 1},
        "language": {"de": 1, None: 2},
    }
    assert hop.stats(code, utm_source="site", qr="false")["clicks"] == 1
    [top] = eventually(lambda: hop.api.ok("GET", "/stats", tag=alias, by="link")["by"]["link"])
    assert (top["short_url"], top["clicks"]) == (link["short_url"], 3)


def test_a_report_downloads_with_formulas_as_text(hop, code):
    hop.visit(f"{code}?utm_source=%3D1%2B1")
    hop.counted(code, 1)
    download = hop.api.get(f"/urls/{code}/stats?by=utm_source&format=csv")
    rows = list(csv.reader(io.StringIO(download.content.decode("utf-8-sig"))))
    assert rows[1] == ["total", "people", "1", "1"]
    assert [row for row in rows if row[0] == "utm_source"] == [["utm_source", "'=1+1", "1", "1"]]
    lines = hop.api.get(f"/urls/{code}/stats?by=utm_source&format=jsonl").text
    assert '"value":"=1+1"' in lines


@pytest.mark.parametrize(
    "query",
    [
        "tz=Mars/Base",
        "by=colour",
        "from=2026-01-01T00:00:00",
        "from=1980-01-01&interval=minute",
        "format=xls",
        "tag=%00",
    ],
)
def test_a_bad_question_is_refused(hop, query):
    problem(hop.api.get(f"/stats?{query}"), 422)


def test_erasing_empties_one_link_and_later_clicks_count(hop, code):
    other = hop.shorten()["code"]
    for each in (code, code, other):
        hop.visit(each)
    hop.counted(code, 2)
    hop.counted(other, 1)
    hop.api.ok("DELETE", f"/urls/{code}/clicks")
    assert totals(hop.stats(code)) == totals(hop.live(code)) == (0, 0)
    hop.visit(code)
    hop.counted(code, 1)
    assert totals(hop.live(code)) == totals(hop.live(other)) == (1, 0)


def test_a_query_that_was_copied_from_html_keeps_its_campaign(hop, code):
    hop.visit(f"{code}?utm_campaign=may&amp;utm_source=club&amp;amp;utm_medium=email")
    report = hop.counted(code, 1, by="utm_source,channel")
    assert (breakdown(report, "utm_source"), breakdown(report, "channel")) == (
        {"club": 1},
        {"mail": 1},
    )


def test_a_filter_takes_several_values_by_repeating_and_refuses_what_cannot_match(hop, code):
    for ip in ("8.8.8.8", "81.2.69.142", "89.160.20.112"):
        hop.visit(code, ip=ip)
    hop.counted(code, 3)
    assert breakdown(hop.stats(code, country=["us", "SE"]), "country") == {"US": 1, "SE": 1}
    assert len(hop.api.ok("GET", "/clicks", code=code, country=["US", "SE"])["items"]) == 2
    assert (
        "2 people"
        in hop.run("stats", code, "--where", "country=US", "--where", "country=GB").stdout
    )
    wrong = {
        "country": "US,DE",
        "device": "phone",
        "language": "en-GB",
        "referrer": "https://a.example/",
    }
    for name, value in wrong.items():
        assert "repeat the filter" in problem(hop.api.get("/stats", params={name: value}), 422)
    assert "matched as one value" in hop.stats(code, browser="Chrome,Safari")["notes"][-1]


def test_one_very_old_click_leaves_the_default_report_possible(hop, code):
    line = {"code": code, "time": "1999-01-01T00:00:00Z", "user_agent": CHROME}
    assert hop.api.ok("POST", "/clicks", line)["accepted"] == 1
    for report in (hop.stats(code), hop.api.ok("GET", "/stats")):
        assert report["interval"] == "week"
        assert sum(bucket["clicks"] for bucket in report["series"]) == report["clicks"] > 0
    assert hop.stats(code, to="1999-12-31")["interval"] == "day"
    hop.api.ok("DELETE", f"/urls/{code}/clicks")


def test_the_missing_side_of_an_outer_join_is_null(hop, alias):
    clicked, _ = (hop.shorten(tags=[alias]) for _ in range(2))
    hop.visit(clicked["code"])
    query = f"""
        SELECT count(c.id), countIf(c.id IS NULL), count(c.time), count()
        FROM links l LEFT JOIN clicks c ON c.link_id = l.id WHERE has(l.tags, '{alias}')
    """
    eventually(lambda: hop.api.ok("POST", "/sql", {"query": query})["rows"], [[1, 1, 1, 2]])


def test_a_purged_links_clicks_can_be_erased(hop, alias):
    link = hop.shorten(custom_alias=alias)
    hop.visit(alias)
    hop.counted(alias, 1)
    hop.api.ok("PATCH", f"/urls/{alias}", {"custom_alias": f"{alias}-2"})
    hop.api.ok("DELETE", f"/urls/{alias}")
    hop.api.ok("POST", f"/urls/{alias}-2/release")
    assert hop.api.ok("GET", "/stats", link=link["id"])["clicks"] == 1
    hop.api.ok("DELETE", f"/urls/{alias}/clicks")
    assert hop.api.ok("GET", "/stats", link=link["id"])["clicks"] == 0
    hop.api.ok("POST", f"/urls/{alias}/release")  # With no code left, it still has its id.
    assert hop.api.ok("POST", "/erasures", {"link_id": link["id"]})["short_urls"]


def test_erasing_by_external_id_leaves_only_the_codes(hop, alias):
    theirs = [hop.shorten(f"https://example.com/{alias}", external_id=alias) for _ in range(2)]
    other = hop.shorten(external_id=f"{alias}-other")
    for link in (*theirs, other):
        hop.visit(link["code"])
        hop.counted(link["code"], 1)
    problem(hop.api_as("write").post("/erasures", json={"external_id": alias}), 403)
    printed = hop.run("erase", "--external-id", alias, "--yes").stdout
    for link in theirs:
        assert link["short_url"] in printed
        assert hop.api.ok("GET", "/stats", link=link["id"])["clicks"] == 0
        eventually(lambda link=link: hop.visit(link["code"]).status_code, 410)
        problem(create(hop.api, custom_alias=link["code"]), 409)
    assert alias not in hop.api.get("/export").text.replace(other["external_id"], "")
    query = f"SELECT external_id FROM links WHERE startsWith(external_id, '{alias}')"
    eventually(
        lambda: hop.api.ok("POST", "/sql", {"query": query})["rows"], [[other["external_id"]]]
    )
    assert hop.stats(other["code"])["clicks"] == 1
    problem(hop.api.post("/erasures", json={"external_id": alias}), 404)

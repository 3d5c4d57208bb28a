import re
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta, timezone

import pytest

from tests.contract.checks import create, everywhere, in_seconds, outcome, problem, settle
from tests.install import breakdown

URL, OTHER = "https://example.com/secret-page", "https://example.com/other"
SLACK = "Slackbot-LinkExpanding 1.0 (+https://api.slack.com/robots)"
IPHONE = (
    "Mozilla/5.0 (iPhone; CPU iPhone OS 17_5 like Mac OS X) AppleWebKit/605.1.15 "
    "(KHTML, like Gecko) Version/17.5 Mobile/15E148 Safari/604.1"
)


def whole(response):
    return f"{response.headers}{response.text}"


def test_a_link_is_found_in_a_sentence_and_an_alias_in_capitals(hop, alias):
    alias += "x"  # So that with one capital it is never the path that was just asked for.
    hop.shorten(URL, custom_alias=alias)
    for path in (f"{alias}/", f"{alias}.", f"{alias})", f"{alias}).", alias.upper()):
        assert outcome(hop.visit(path)) == URL
    hop.shorten(OTHER, custom_alias=alias.capitalize())
    assert outcome(hop.visit(alias.capitalize())) == OTHER

    body = [{"long_url": URL}] * 500
    codes = [r["link"]["code"] for r in hop.api.ok("POST", "/urls/bulk", body)["results"]]
    generated = next(code for code in codes if code.islower())
    assert outcome(hop.visit(f"{generated}/")) == URL
    assert outcome(hop.visit(generated.upper())) == 404


@pytest.mark.parametrize(
    "path", ["nothing", "", "%00", "%ff", "a/b", "x" * 5000, "+", "/"], ids=len
)
def test_what_never_existed_gets_a_404_page(hop, path):
    response = hop.visit(path)
    assert (response.status_code, response.headers["Cache-Control"]) == (404, "no-store")
    assert "not found" in response.text


def test_the_api_is_not_on_this_port(hop):
    response = hop.visit("api/v1/urls", "POST", data="{}")
    assert response.status_code == 404
    assert "own port" in response.text


def test_a_cached_link_expires_and_can_be_extended(hop):
    expiry = datetime.now(timezone(timedelta(hours=5, minutes=30))) + timedelta(seconds=3)
    link = hop.shorten(URL, expiration_date=expiry.isoformat())
    plain, ttl = link["code"], {"expiration_date": link["expiration_date"]}
    assert everywhere(hop, plain) == {URL}
    assert datetime.fromisoformat(link["expiration_date"]) == expiry
    revealing = hop.shorten(URL, reveal_when_expired=True, **ttl)["code"]
    protected = hop.shorten(URL, reveal_when_expired=True, password="pw", **ttl)["code"]
    falling = hop.shorten(URL, fallback_url=OTHER, **ttl)["code"]
    scheduled = hop.shorten(URL, starts_at=link["expiration_date"])["code"]
    assert outcome(hop.visit(scheduled)) == outcome(hop.visit(f"{scheduled}+")) == 404

    time.sleep(max(0, (expiry - datetime.now(UTC)).total_seconds()))
    assert everywhere(hop, plain) == everywhere(hop, revealing) == {410}
    assert URL in hop.visit(revealing).text
    for path in (plain, f"{plain}+", protected, f"{falling}+"):
        assert URL not in whole(hop.visit(path))
    assert (outcome(hop.visit(falling)), outcome(hop.visit(scheduled))) == (OTHER, URL)
    assert breakdown(hop.counted(falling, 1, by="variant"), "variant") == {"fallback": 1}

    assert hop.api.ok("PATCH", f"/urls/{plain}", {"ttl": 60})["status"] == "active"
    settle()
    assert everywhere(hop, plain) == {URL}


def test_a_cap_is_exact_across_workers(hop):
    code = hop.shorten(URL, max_clicks=25)["code"]
    with ThreadPoolExecutor(16) as pool:
        assert Counter(pool.map(lambda _: outcome(hop.visit(code)), range(80))) == {
            URL: 25,
            410: 55,
        }
    hop.counted(code, 25)
    assert hop.api.ok("GET", f"/urls/{code}")["status"] == "used_up"
    assert hop.api.ok("PATCH", f"/urls/{code}", {"max_clicks": 26})["clicks_spent"] == 25
    assert [outcome(hop.visit(code)) for _ in range(2)] == [URL, 410]


def test_only_a_person_spends_a_one_time_link(hop):
    code = hop.shorten(URL, max_clicks=1)["code"]
    for response in (hop.visit(code, agent=SLACK), hop.visit(code, "HEAD"), hop.visit(f"{code}+")):
        assert response.status_code == 200
        assert URL not in whole(response)
    assert hop.visit(code, headers={"Sec-Purpose": "prefetch"}).status_code == 503
    assert [outcome(hop.visit(code)) for _ in range(2)] == [URL, 410]
    assert outcome(hop.visit(code, agent=SLACK)) == 410
    hop.counted(code, 1, 2)


def test_a_password_hides_the_destination_until_it_is_given(hop):
    link = hop.shorten(URL, password="sésame", redirect_status=307, forward_query=True)
    code = link["code"]
    assert link["protected"]
    assert "argon2" not in str(link)
    form = hop.visit(code, headers={"Referer": 'https://news.example/"><b>'})
    wrong = hop.visit(code, "POST", data={"password": "sesame"})
    assert (form.status_code, wrong.status_code) == (200, 403)
    assert "<b>" not in form.text
    qr = hop.api.get(f"/urls/{code}/qr")
    for response in (form, wrong, qr, hop.visit(code, "HEAD"), hop.visit(f"{code}+")):
        assert "secret-page" not in whole(response)

    sent = {"password": "se\u0301same", "referrer": "https://news.example/"}
    opened = hop.visit(f"{code}?a=1", "POST", data=sent)
    assert (opened.status_code, outcome(opened)) == (303, f"{URL}?a=1")
    assert breakdown(hop.counted(code, 1), "referrer") == {"news.example": 1}
    assert hop.visit(code, "POST", data={"password": "x" * 20_000}).status_code == 413


def test_password_guesses_are_limited_even_in_a_burst(hop):
    code = hop.shorten(URL, password="right")["code"]

    def guess(password, ip="203.0.113.9"):
        return hop.visit(code, "POST", data={"password": password}, ip=ip).status_code

    with ThreadPoolExecutor(20) as pool:
        statuses = Counter(pool.map(guess, map(str, range(60))))
    # Ten, or ten for each worker where there is no Redis.
    assert 10 <= statuses[403] <= 20
    assert statuses[403] + statuses[429] == 60
    assert (guess("right"), guess("right", "203.0.113.10")) == (429, 303)


def test_the_query_is_forwarded_only_when_asked(hop):
    forwarding = hop.shorten("https://example.com/?a=1#/r", forward_query=True)["code"]
    location = outcome(hop.visit(f"{forwarding}?qr&My%20Key=a%2Fb&a=2"))
    assert location == "https://example.com/?a=1&My%20Key=a%2Fb#/r"
    assert outcome(hop.visit(f"{hop.shorten(URL)['code']}?fbclid=abc")) == URL


@pytest.mark.parametrize(("status", "on_post"), [(301, 405), (302, 405), (307, 307), (308, 308)])
def test_each_link_has_its_own_status(hop, status, on_post):
    code = hop.shorten(URL, redirect_status=status)["code"]
    assert (hop.visit(code).status_code, hop.visit(code, "POST").status_code) == (status, on_post)
    assert ("undercounts" in str(hop.stats(code))) == (status in (301, 308))


def test_caching_never_outlasts_the_expiry(hop):
    code = hop.shorten(URL, cache_seconds=3600)["code"]
    assert hop.visit(code).headers["Cache-Control"] == "public, max-age=3600"
    assert "undercounts" in str(hop.stats(code)["notes"])
    brief = hop.shorten(URL, cache_seconds=3600, ttl=100)["code"]
    assert 0 < int(hop.visit(brief).headers["Cache-Control"].partition("=")[2]) < 100
    for fields in ({"password": "pw"}, {"max_clicks": 5}, {"rules": [{"url": OTHER}]}):
        problem(create(hop.api, cache_seconds=60, **fields), 422)
        problem(hop.api.patch(f"/urls/{code}", json=fields), 422)


def test_the_first_matching_rule_decides_and_is_reported(hop):
    rules = [
        {"name": "later", "after": in_seconds(3600), "url": "https://example.com/later"},
        {"name": "app", "os": ["ios"], "devices": ["mobile"], "url": "myapp://home"},
        {"countries": ["us"], "url": "https://example.com/us"},
        {"name": "german", "languages": ["de"], "url": "https://example.com/de?utm_source=rule"},
    ]
    code = hop.shorten(URL, rules=rules)["code"]
    german = {"Accept-Language": "de-AT,en;q=0.8"}
    assert outcome(hop.visit(code, agent=IPHONE, ip="8.8.8.8")) == "myapp://home"
    assert outcome(hop.visit(code, ip="8.8.8.8", headers=german)) == "https://example.com/us"
    assert outcome(hop.visit(code, headers=german)) == rules[3]["url"]
    assert outcome(hop.visit(code)) == URL
    report = hop.counted(code, 4, by="variant,utm_source")
    assert breakdown(report, "variant") == {"app": 1, "rule 3": 1, "german": 1, "default": 1}
    assert breakdown(report, "utm_source") == {"rule": 1, None: 3}


def test_a_split_is_steady_for_a_visitor(hop):
    code = hop.shorten(rules=[{"split": [{"url": URL}, {"url": OTHER, "name": "new"}]}])["code"]
    rounds = [[outcome(hop.visit(code, ip=f"192.0.2.{n}")) for n in range(40)] for _ in range(2)]
    assert rounds[0] == rounds[1]
    assert breakdown(hop.counted(code, 80, by="variant"), "variant") == {
        "A": 2 * rounds[0].count(URL),
        "new": 2 * rounds[0].count(OTHER),
    }


def test_a_qr_code_warns_of_a_loopback_address(hop, domain):
    local, public = hop.shorten()["code"], hop.shorten(domain=domain)["code"]
    svg = hop.api.get(f"/urls/{local}/qr")
    assert (svg.headers["Content-Type"], "<svg" in svg.text) == ("image/svg+xml", True)
    assert "loopback" in svg.headers["Hopcount-Warning"]
    png = hop.api.get(f"/urls/{public}/qr", params={"format": "png", "domain": domain})
    assert png.content.startswith(b"\x89PNG")
    assert "Hopcount-Warning" not in png.headers


def test_a_visitor_previews_and_reports_and_an_admin_blocks(hop):
    code = hop.shorten("https://example.com/?a=<b>")["code"]
    assert "https://example.com/?a=&lt;b&gt;" in hop.visit(f"{code}+").text

    def report(**form):
        return hop.visit(f"{code}+", "POST", data=form, ip="198.51.100.77").status_code

    def waiting():
        reports = hop.api.ok("GET", "/reports")["items"]
        return [each for each in reports if each["link"]["code"] == code]

    assert report(reason="boring") == 422
    assert [report(reason="phishing", details=f"No. {n}") for n in range(3)] == [303] * 3
    newest, second, _ = waiting()
    assert (newest["reason"], newest["details"]) == ("phishing", "No. 2")
    hop.api.ok("PATCH", f"/reports/{newest['id']}", {"status": "dismissed"})
    assert len(waiting()) == 2
    hop.api.ok("PATCH", f"/reports/{second['id']}", {"status": "blocked"})
    assert waiting() == []
    settle()
    assert everywhere(hop, code) == {410}
    hop.counted(code, 0)


@pytest.mark.parametrize(
    "header", [{"X-Purpose": "preview"}, {"X-Moz": "prefetch"}, {"Purpose": "prefetch"}]
)
def test_any_browsers_prefetch_spends_and_counts_nothing(hop, header):
    code = hop.shorten(URL, max_clicks=1)["code"]
    assert hop.visit(code, headers=header).status_code == 503
    assert outcome(hop.visit(code)) == URL
    hop.counted(code, 1)


def test_spaces_and_invisible_characters_from_a_document_are_passed_over(hop, alias):
    hop.shorten(URL, custom_alias=alias)
    tails = ("%C2%A0", "%20", "%E2%80%8B", ".%20", "%0A", "%EF%BB%BF/")
    paths = [*(alias + tail for tail in tails), f"%20{alias}", f"{alias[:3]}%C2%AD{alias[3:]}"]
    assert {outcome(hop.visit(path)) for path in paths} == {URL}


def test_a_double_click_on_continue_is_one_visit(hop):
    code = hop.shorten(URL, password="right", max_clicks=1)["code"]
    attempts = [re.search(r'"attempt" value="(.+?)"', hop.visit(code).text)[1] for _ in range(2)]

    def send(attempt, **options):
        form = {"password": "right", "attempt": attempt}
        return outcome(hop.visit(code, "POST", data=form, **options))

    with ThreadPoolExecutor(2) as pool:
        assert [*pool.map(send, attempts[:1] * 2), send(attempts[0])] == [URL] * 3
    assert send(attempts[1]) == send(attempts[0], ip="203.0.113.77") == 410
    assert hop.api.ok("GET", f"/urls/{code}")["clicks_spent"] == 1
    hop.counted(code, 1)


def test_a_cap_that_is_set_anew_starts_from_nothing(hop):
    code = hop.shorten(URL, max_clicks=5)["code"]
    assert [outcome(hop.visit(code)) for _ in range(3)] == [URL] * 3
    hop.api.ok("PATCH", f"/urls/{code}", {"max_clicks": None})
    link = hop.api.ok("PATCH", f"/urls/{code}", {"max_clicks": 2})
    assert (link["clicks_spent"], link["status"]) == (0, "active")
    settle()
    assert [outcome(hop.visit(code)) for _ in range(3)] == [URL, URL, 410]


def test_a_used_up_link_does_not_show_its_destination_before_its_expiry(hop):
    options = {"max_clicks": 1, "reveal_when_expired": True, "ttl": 10**8}
    code = hop.shorten(URL, **options)["code"]
    assert outcome(hop.visit(code)) == URL
    for response in (hop.visit(code), hop.visit(code, agent=SLACK), hop.visit(f"{code}+")):
        assert "secret-page" not in whole(response)


def test_one_ipv6_subscriber_cannot_lock_a_link_for_everybody(hop):
    code = hop.shorten(URL, password="right")["code"]

    def guess(password, ip):
        return hop.visit(code, "POST", data={"password": password}, ip=ip).status_code

    # Each limit is for each worker where there is no Redis.
    one_network = Counter(guess("wrong", f"2001:db8:1:1::{n:x}") for n in range(1, 30))
    assert 10 <= one_network[403] <= 20 and one_network[429]
    one_site = Counter(guess("wrong", f"2001:db8:1:{n:x}::1") for n in range(2, 110))
    assert 50 <= one_network[403] + one_site[403] <= 100
    assert guess("right", "2001:db8:2::1") == 303


def test_the_visitors_utm_values_are_both_recorded_and_delivered(hop):
    destination = "https://example.com/?utm_source=print&id=7&UTM_Medium=paper&utm_term=t#f"
    code = hop.shorten(destination, forward_query=True)["code"]
    location = outcome(
        hop.visit(f"{code}?utm_source=linkedin&amp;utm_medium=social&utm_term=&id=8")
    )
    assert (
        location == "https://example.com/?id=7&utm_term=t&utm_source=linkedin&utm_medium=social#f"
    )
    report = hop.counted(code, 1, by="utm_source,utm_medium,utm_term")
    assert [rows[0]["value"] for rows in report["by"].values()] == ["linkedin", "social", "t"]

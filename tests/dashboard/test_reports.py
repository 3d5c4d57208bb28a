import csv
import json
from datetime import UTC, datetime, timedelta
from urllib.parse import quote

import pytest
from playwright.sync_api import expect

from dashboard.sql_page import EXAMPLES
from tests.dashboard.browsing import PHONE, bars, check_looks, settle, sign_in
from tests.install import CHROME, Api, eventually
from tests.team.spaces import hop_id_of

MARKUP = "<img src=x onerror=alert(1)>'\"</script>"
ZONE = "tz=Asia%2FCalcutta"
GERMANY, BRITAIN, MALTA = "192.0.2.1", "198.51.100.1", "203.0.113.1"


def add_clicks(site, code, *times):
    lines = [
        json.dumps({"code": code, "time": time, "ip": GERMANY, "user_agent": CHROME})
        for time in times
    ]
    assert site.api.post("/clicks", data="\n".join(lines)).json()["accepted"] == len(times)


@pytest.fixture(scope="module")
def busy(site):
    """Six clicks now, three in the thirty days before the last thirty, and two bots."""
    arms = [{"url": "https://example.com/a", "name": MARKUP}, {"url": "https://example.com/b"}]
    link = site.shorten(
        "https://example.com/" + "long" * 100,
        title=MARKUP + "W" * 200,
        tags=[MARKUP, "busy"],
        rules=[{"countries": ["DE"], "split": arms}],
    )
    code = link["code"]
    for _ in range(3):
        site.visit(code, ip=GERMANY, headers={"Referer": "https://news.example.org/"})
    site.visit(
        f"{code}?utm_campaign=a&utm_source={quote(MARKUP)}", ip=BRITAIN, headers={"Referer": MARKUP}
    )
    site.visit(f"{code}?qr", ip=BRITAIN, headers={"Accept-Language": "cy"})
    site.visit(code, ip=MALTA, headers={"Referer": f"https://evil.example/{MARKUP}"})
    site.visit(code, agent="Twitterbot/1.0")
    site.visit(code, agent=f"{MARKUP}bot")
    add_clicks(site, code, *[(datetime.now(UTC) - timedelta(40)).isoformat()] * 3)
    site.counted(code, 9, 2)
    return link


def open_report(page, site, path):
    page.goto(site.api_url + path)
    settle(page)


def test_a_bar_filters_the_page_and_the_url(page, site, busy):
    path = f"/links/{busy['id']}"
    open_report(page, site, path)
    clicks = page.locator("#total-clicks")
    expect(page.locator("#live-clicks")).to_have_text("9")
    expect(page.locator(".total dd").first).to_have_text("6 ↑ 100% 3 before")
    assert bars(page, "country") == {"Germany": 3, "United Kingdom": 2, "Malta": 1}
    assert bars(page, "city") == {"Munich": 3, "Leeds": 2, "Unknown": 1}
    expect(page.get_by_role("link", name="IP Geolocation by DB-IP")).to_be_visible()
    assert bars(page, "qr") == {"Link click": 5, "QR scan": 1}
    assert bars(page, "language") == {"Unknown": 5, "Welsh": 1}
    assert bars(page, "bot")["Twitterbot"] == 1
    expect(page.locator(".variants a")).to_have_count(2)
    expect(page.locator(".variants .figure")).to_have_text(["50%", "50%"])

    page.get_by_role("link", name="Direct or unknown").click()
    expect(page).to_have_url(f"{site.api_url}{path}?{ZONE}&referrer=")
    expect(clicks).to_have_text("2")
    page.get_by_role("tab", name="Referrers").focus()
    settle(page)
    page.get_by_role("tab", name="Referrers").press("ArrowLeft")
    page.get_by_role("link", name="QR scan").press("Enter")
    expect(clicks).to_have_text("1")
    page.reload()
    expect(clicks).to_have_text("1")
    page.get_by_role("link", name="Remove the filter Referrer").click()
    expect(page).to_have_url(f"{site.api_url}{path}?{ZONE}&qr=true")
    page.go_back()
    page.go_back()
    expect(clicks).to_have_text("2")

    open_report(page, site, path)
    page.locator("[data-place=DE] path").click()
    expect(page.get_by_role("link", name="Remove the filter")).to_contain_text("Germany")
    page.locator("#range").click()
    page.get_by_role("link", name="All time").click()
    expect(clicks).to_have_text("6")
    for name, count in (("Each click as CSV", 6), ("This report as CSV", None)):
        page.locator("#controls").get_by_text("Export").click()
        with page.expect_download() as download:
            page.get_by_role("link", name=name).click()
        page.keyboard.press("Escape")
        rows = list(csv.DictReader(download.value.path().read_text("utf-8-sig").splitlines()))
        assert len(rows) == count if count else rows[0]["clicks"] == "6"


def test_days_are_the_viewers(page, site):
    link = site.shorten()
    add_clicks(site, link["code"], "2024-05-01T18:29:00Z", *["2024-05-01T18:31:00Z"] * 2)
    site.counted(link["code"], 3)
    open_report(page, site, f"/links/{link['id']}")
    page.locator("#range").click()
    page.get_by_label("First day").fill("2024-05-02")
    page.get_by_label("Last day").fill("2024-05-02")
    page.get_by_role("button", name="Apply").click()
    expect(page.locator(".total dd").first).to_have_text("2 ↑ 100% 1 before")
    page.locator("#chart").press("Home")
    tip = page.locator("#chart .tip")
    expect(tip).to_have_css("opacity", "1")
    expect(tip.locator("p")).to_have_text(
        ["Thu 2 May, 00:00 IST", "2 clicks, 1 visitor", "Wed 1 May, 00:00 IST", "0 clicks"]
    )


def test_a_tag_and_a_domain_have_the_same_report(page, site, busy):
    other = site.shorten(domain="go.example.org", custom_alias=busy["code"], title="Elsewhere")
    site.visit(other["code"], headers={"Host": "go.example.org"})
    eventually(
        lambda: site.api.ok("GET", "/stats", domain="go.example.org", link=other["id"])["clicks"]
    )
    open_report(page, site, "/analytics?domain=go.example.org")
    assert bars(page, "link")["Elsewhere"] == 1 and busy["title"] not in bars(page, "link")
    open_report(page, site, "/analytics")
    page.get_by_text("All tags").first.click()
    page.get_by_role("link", name="busy", exact=True).click()
    eventually(lambda: bars(page, "link"), {busy["title"]: 6})


def test_markup_stays_text(page, site, busy):
    for path in (
        f"/?tag={quote(MARKUP)}&q={quote('<img')}",
        f"/analytics?tag={quote(MARKUP)}",
        f"/links/{busy['id']}/edit",
        f"/links/{busy['id']}?utm_source={quote(MARKUP)}",
        f"/links/{busy['id']}",
    ):
        open_report(page, site, path)
        expect(page.locator("main img[src=x], [onerror], [style], style")).to_have_count(0)
        assert MARKUP in page.locator("main").text_content() or "edit" in path
    expect(page.get_by_role("heading", level=1)).to_have_text(busy["title"])
    assert bars(page, "referrer")["evil.example"] == 1
    assert bars(page, "utm_source")[MARKUP] == 1
    page.get_by_role("tab", name="Source", exact=True).click()
    page.locator("#list-utm_source").get_by_text(MARKUP).click()
    expect(page.locator(".chip b")).to_have_text(MARKUP)
    expect(page.locator("#total-clicks")).to_have_text("1")


def test_a_permanent_redirect_is_said_to_undercount(site, admin):
    link = site.shorten(redirect_status=301)
    assert "undercounts" in admin.get(f"/links/{link['id']}/overview").text


def test_erasing_clicks_and_releasing_a_code(site, admin):
    link = site.shorten(custom_alias="first-name")
    site.api.ok("PATCH", "/urls/first-name", {"custom_alias": "second-name"})
    site.visit("first-name")
    site.counted("second-name", 1)
    assert admin.submit(f"/links/{link['id']}/erase").status_code == 303
    site.counted("second-name", 0)
    assert admin.submit(f"/links/{link['id']}/release", code="first-name").status_code == 303
    assert site.shorten(custom_alias="first-name")["id"] != link["id"]


@pytest.mark.parametrize("name", EXAMPLES)
def test_each_example_query_has_rows(site, admin, busy, name):
    click_id = hop_id_of(site.visit(site.shorten(track_conversions=True)["code"]))
    sale = {"id": name, "click_id": click_id, "amount": 100, "currency": "EUR"}
    site.api.ok("POST", "/conversions", sale)
    response = admin.submit("/sql", query=EXAMPLES[name])
    assert response.status_code == 200
    assert "<td" in response.text


def test_every_page_is_accessible_in_both_themes_and_fits_a_phone(blank_page, site, busy, new_key):
    page = blank_page

    def inspect():
        settle(page)
        check_looks(page)

    gone, locked = site.shorten(), site.shorten(password="secret")
    site.api.ok("DELETE", f"/urls/{gone['code']}")
    site.visit(f"{busy['code']}+", "POST", data={"reason": "spam", "details": MARKUP})
    for url in (
        *(site.api_url, f"{site.url}/unknown", f"{busy['short_url']}+"),
        *(gone["short_url"], locked["short_url"]),
    ):
        page.goto(url)
        inspect()
    sign_in(page, site)
    link = f"/links/{busy['id']}"
    edge = {"id": "ab", "host": MARKUP * 3, "revision": 0, "backlog_bytes": 1, "backlog_seconds": 1}
    key = new_key("edge")
    with Api(site.api_url, key["key"]) as api:
        api.ok("POST", "/edge/status", edge)
    eventually(lambda: site.api.ok("GET", "/status")["edges"])
    page.goto(f"{site.api_url}/edges")
    site.api.ok("DELETE", f"/keys/{key['name']}")
    inspect()
    for path in (
        *(f"/?created={busy['id']}", f"{link}?country=DE", f"{link}/edit", "/analytics"),
        *("/import", "/domains", "/keys", "/abuse", "/edges", "/links/1", "/sql"),
    ):
        page.goto(site.api_url + path)
        if path.endswith("edit"):
            page.evaluate(
                "for (const d of document.querySelectorAll('main details')) d.open = true"
            )
        if path == "/sql":
            page.get_by_role("button", name="Run", exact=True).click()
            expect(page.get_by_role("table")).to_be_visible()
        inspect()


def refine(page, button, **fields):
    settle(page)
    page.locator("#refine").click()
    for label, value in fields.items():
        control = page.get_by_label(label.replace("_", " "), exact=True)
        control.fill(value) if label in ("Value", "Another_link") else control.select_option(value)
    page.get_by_role("button", name=button).click()


def test_the_new_questions(page, site, busy):
    clicks = page.locator("#total-clicks")
    open_report(page, site, f"/links/{busy['id']}")
    assert sum(map(int, page.locator(".week tbody td").all_text_contents())) == 6
    for country, left in (("DE", "3"), ("MT", "2")):
        refine(page, "Add the filter", Filter_by="country", Relation="!", Value=country)
        expect(clicks).to_have_text(left)
    refine(page, "Add the filter", Filter_by="country", Value="Germany")
    expect(page.locator("#refused")).to_contain_text("No click has the country 'Germany'")
    assert "Germany" not in page.url
    refine(page, "Show one by the other", Rows="country", Columns="qr")
    expect(page.locator("#pair td")).to_have_text(["United Kingdom", "1", "1"])
    refine(page, "Compare", Another_link=site.shorten()["short_url"])
    expect(page.locator(".total dd").first).to_have_text("2 0 beside it")
    settle(page)
    check_looks(page, "refined")
    page.locator("#controls").get_by_text("Export").click()
    with page.expect_download() as download:
        page.get_by_role("link", name="This report as CSV").click()
    assert download.value.suggested_filename.endswith("-country-not-DE-country-not-MT.csv")
    assert "country!=MT" in download.value.path().read_text()

    open_report(page, site, "/analytics?tag=busy")
    assert bars(page, "tag") == {"busy": 6, MARKUP: 6} and bars(page, "created_by") == {"admin": 6}
    check_looks(page, "analytics")
    page.get_by_label("Show bots over time").click()
    eventually(lambda: bars(page, "link"), {busy["title"]: 2})

    def last_tip():  # The chart may arrive after the panels.
        page.locator("#chart").press("End")
        return page.locator("#chart .tip").text_content()

    eventually(lambda: "2 bot hits" in last_tip())


def test_the_page_stays_true_under_a_pointer_quick_clicks_and_no_network(page, site, busy):
    link, clicks = site.shorten(max_clicks=5), page.locator("#total-clicks")
    open_report(page, site, f"/links/{link['id']}")
    page.locator("#chart").hover()
    site.visit(link["code"])
    expect(clicks).to_have_text("1")
    expect(page.locator("#cap")).to_have_text("1 of 5 clicks used")
    expect(page.locator("#chart .tip")).to_have_css("opacity", "1")

    open_report(page, site, f"/links/{busy['id']}")
    entries = page.evaluate("history.length")
    page.context.set_offline(True)
    page.locator("#list-country").get_by_text("United Kingdom").dblclick()
    page.get_by_role("link", name="Direct or unknown").click()
    expect(page.locator("#offline")).to_be_visible()
    assert page.url.endswith(f"?{ZONE}&country=GB&referrer=")
    assert page.evaluate("history.length") == entries + 2
    page.context.set_offline(False)
    expect(clicks).to_have_text("2")
    expect(page.locator(".chip")).to_have_count(2)
    expect(page.locator("#offline")).to_be_hidden()
    page.get_by_label("Time zone").select_option("America/Lima")
    expect(page.locator("#title-week + p")).to_have_text("America/Lima")


def test_the_grey_line_adds_up_whichever_way_the_dates_are_given(page, site):
    link = site.shorten()
    days = (datetime(2024, 10, 31, 12, tzinfo=UTC) + timedelta(n) for n in range(62))
    add_clicks(site, link["code"], *(day.isoformat() for day in days))
    site.counted(link["code"], 62)
    open_report(page, site, f"/links/{link['id']}?from=2024-12-31&to=2024-12-01&interval=week")
    points = json.loads(page.locator("#chart").get_attribute("data-points"))
    assert [(p["clicks"], p["before"]) for p in points] == [(n, n) for n in (1, 7, 7, 7, 7, 2)]


def test_the_sql_console_loses_no_query(page, site):
    query, area = "SELECT 41 + 1 AS answer", page.get_by_label("Query", exact=True)
    page.set_viewport_size(PHONE)
    page.goto(f"{site.api_url}/sql")
    area.fill("DELETE FROM clicks")
    area.press("Control+Enter")
    expect(page.locator("#query-error")).to_have_text("Only a SELECT can be run.")
    area.fill(query)
    page.get_by_role("button", name="Run", exact=True).click()
    expect(page.get_by_role("cell", name="42")).to_be_in_viewport()
    page.goto(f"{site.api_url}/keys")
    page.go_back()
    expect(page.get_by_role("cell", name="42")).to_be_visible()
    page.get_by_role("button", name="Campaigns").click()
    page.get_by_role("button", name="Back to your query").click()
    expect(area).to_have_value(query)

    page.context.clear_cookies()
    page.get_by_label("The query's name").fill("The <answer>")
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_role("dialog")).to_contain_text("Your session has ended")
    sign_in(page.context.new_page(), site)
    page.get_by_role("button", name="Close").click()
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_role("button", name="The <answer>")).to_be_visible()
    assert site.run("sql", "--saved", "The <answer>", "--csv").stdout.split()[-1] == "42"

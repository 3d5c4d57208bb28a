"""A team's journeys, in a browser."""

import re
import secrets

import pytest
from playwright.sync_api import expect

from tests.dashboard.browsing import PASSWORD, check_looks, settle, sign_in
from tests.install import CHROME, Install


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with Install(tmp_path_factory.mktemp("team"), WORKERS=1) as install:
        install.start().api.ok("POST", "/workspaces", {"slug": "agency", "name": "Agentur Süd"})
        yield install
        assert "Traceback" not in install.log, install.log


def press(page, name, **options):
    page.get_by_role("button", name=name, **options).click()


def test_a_colleague_is_invited_joins_and_signs_in_again(site, page):
    email = f"p{secrets.token_hex(3)}@example.com"
    page.get_by_role("link", name="Settings").click()
    page.get_by_role("link", name="People").click()
    page.get_by_label("Email address").fill(email)
    page.get_by_role("button", name="Invite").dblclick()
    url = page.locator("#new-link").inner_text()
    check_looks(page, "people")
    page.reload()
    assert len(site.api.ok("GET", "/audit", kind="member")["items"]) == 1

    page.context.clear_cookies()
    page.goto(url)
    check_looks(page, "welcome")
    page.get_by_label("Your name").fill("<b>Zoë</b>")
    page.get_by_label("New password").fill(PASSWORD)
    page.get_by_role("button", name="Join").dblclick()
    expect(page.get_by_label("Long URL")).to_be_visible()
    expect(page.locator(".switcher")).to_have_count(0)
    page.go_back()
    expect(page.get_by_role("heading")).to_have_text("This link no longer works")

    page.context.clear_cookies()
    page.set_extra_http_headers({"User-Agent": CHROME})  # A headless one counts as a bot.
    page.goto(f"{site.api_url}/account")
    check_looks(page, "sign-in")
    page.get_by_label("Email address").fill(email)
    page.get_by_label("Password").fill(PASSWORD)
    page.keyboard.press("Enter")
    expect(page.get_by_label("Your name")).to_have_value("<b>Zoë</b>")
    expect(page.get_by_text("Chrome on")).to_have_count(1)
    check_looks(page, "account")


def test_an_old_tab_stays_in_its_workspace(site, page):
    other = page.context.new_page()
    other.goto(site.api_url)
    other.locator(".switcher summary").click()
    other.get_by_role("link", name="Agentur Süd").click()
    expect(other.locator(".switcher summary")).to_contain_text("Agentur Süd")
    for tab, slug in ((page, "default"), (other, "agency")):
        tab.get_by_label("Long URL").fill(f"example.com/{slug}")
        tab.keyboard.press("Enter")
        expect(tab.locator("#new-link")).to_be_visible()
        [link] = site.api.ok("GET", "/urls", q=f"example.com/{slug}", workspace=slug)["items"]
    page.get_by_role("link", name="Analytics").click()
    expect(page).to_have_url(re.compile(r"/analytics\?(.*&)?workspace=default(&|$)"))
    page.goto(f"{site.api_url}/links/{link['id']}")
    expect(page.locator(".switcher summary")).to_contain_text("Agentur Süd")


def test_a_link_goes_back_to_an_earlier_destination_and_is_handed_over(site, page):
    link = site.shorten("https://example.com/first")
    path = f"/urls/{link['code']}"
    site.api.ok("PATCH", path, {"long_url": "https://example.com/second"})
    page.on("dialog", lambda dialog: dialog.accept())
    page.goto(f"{site.api_url}/links/{link['id']}")
    site.api.ok("PATCH", path, {"long_url": "https://example.com/third"})
    press(page, "Go back to https://example.com/first")
    expect(page.get_by_role("alert")).to_contain_text("has been changed since")
    check_looks(page, "history")
    press(page, "Go back to https://example.com/first")
    expect(page.get_by_role("status").first).to_contain_text("earlier destination")
    site.leads(link["code"], "https://example.com/first")

    page.get_by_label("More actions").click()
    page.get_by_role("link", name="Hand over").click()
    page.get_by_label("New owner").select_option("agency/admin")
    check_looks(page, "handover")
    press(page, "Hand over")
    expect(page.locator(".switcher summary")).to_contain_text("Agentur Süd")
    for name in ("audit", "workspaces", "domains"):
        page.goto(f"{site.api_url}/{name}")
        check_looks(page, name)


def test_a_rotated_key_is_shown_once_and_a_reload_keeps_it(site, page):
    site.api.ok("POST", "/keys", {"name": "rotated"})
    page.goto(f"{site.api_url}/keys")
    press(page, "Rotate rotated")
    page.get_by_role("button", name="Rotate the key").dblclick()
    secret = page.locator("#new-key").inner_text()
    check_looks(page, "keys")
    page.reload()
    page.context.clear_cookies()
    sign_in(page, site, secret)


@pytest.mark.parametrize("kind", ["link", "tag"])
def test_a_guest_watches_a_shared_report(site, page, kind):
    link = site.shorten(tags=[f"shared {kind}"])
    if kind == "link":
        page.goto(f"{site.api_url}/links/{link['id']}")
        page.get_by_label("More actions").click()
    else:
        page.goto(f"{site.api_url}/analytics?tag=shared tag")
    page.locator("a[href^='/shares?']").click()
    page.get_by_label("Password").fill(PASSWORD)
    page.get_by_role("button", name="Share report").dblclick()
    url = page.locator("#new-share").inner_text()
    check_looks(page, "shares")

    page.context.clear_cookies()
    page.goto(url)
    page.get_by_label("Password").fill(PASSWORD)
    page.keyboard.press("Enter")
    expect(page.locator("#total-clicks")).to_have_text("0")
    settle(page)
    site.visit(link["code"], headers={"Referer": "https://news.example/"})
    expect(page.locator("#total-clicks")).to_have_text("1")
    page.get_by_role("link", name="news.example").click()
    settle(page)
    check_looks(page, f"shared-{kind}")
    site.api.ok("DELETE", f"/shares/{site.api.ok('GET', '/shares')['items'][0]['id']}")
    expect(page.get_by_text("no longer is")).to_be_visible()

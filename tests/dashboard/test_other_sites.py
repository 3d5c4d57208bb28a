"""The API as a page on another site meets it, its reference, and imports from elsewhere."""

import json

from playwright.sync_api import expect

from tests.dashboard.browsing import check_looks
from tests.receiver import Receiver

_CALL = """([url, options]) => fetch(url, options).then(
    async (answer) => [answer.status, await answer.text()], () => "blocked")"""


def test_another_site_can_call_with_a_key_and_never_with_the_cookie(page, site):
    links, blank = f"{site.api.base}/urls", (200, {"Content-Type": "text/html"}, b"<p>")
    keyed = {"Authorization": f"Bearer {site.key}", "Accept": "text/plain", "Idempotency-Key": "1"}
    with Receiver(lambda handler: blank) as other:
        tab = page.context.new_page()
        tab.goto(other.url)
        asked = {"method": "POST", "headers": keyed, "body": '{"long_url": "example.com"}'}
        status, text = tab.evaluate(_CALL, [links, asked])
        assert status == 201 and text.startswith(site.url)
        assert tab.evaluate(_CALL, [links, {}])[0] == 401
        for url in (links, site.api_url):
            assert tab.evaluate(_CALL, [url, {"credentials": "include"}]) == "blocked"


def test_the_reference(page, site):
    page.goto(f"{site.api_url}/reference")
    page.get_by_text("Create a link.", exact=False).first.click()
    page.locator("#create_link").get_by_role("link", name="NewLink").click()
    expect(page.locator("#NewLink")).to_contain_text("long_url (required): string")
    check_looks(page, "reference")


def test_the_bookmarklets_form(page, site):
    page.goto(f"{site.api_url}/links/new?long_url=https%3A%2F%2Fexample.com%2F%3Fa%3D%22b")
    expect(page.locator("[name=long_url]")).to_have_value('https://example.com/?a="b')


def test_an_import_straight_from_a_service(page, site):
    page.get_by_role("link", name="Import", exact=True).click()
    page.get_by_label("From", exact=True).select_option("Kutt")
    expect(page.get_by_label("CSV, Excel, JSON or SQL file")).to_be_hidden()
    link = {"link": "https://kutt.it/pulled", "target": "https://example.com/pulled"}
    body = json.dumps({"total": 1, "data": [link]}).encode()

    def answer(handler):
        return (200, {}, body) if handler.headers["X-API-KEY"] == "right" else 401

    with Receiver(answer) as old:
        page.get_by_label("Its address").fill(old.url)
        page.get_by_label("Its API key").fill("wrong")
        page.get_by_role("button", name="Preview").click()
        expect(page.locator("#key-problem")).to_contain_text("refuses the key")
        check_looks(page, "import-service")
        page.get_by_label("Its API key").fill("right")
        page.get_by_role("button", name="Preview").click()
        page.get_by_role("button", name="Import 1 link").dblclick()
        expect(page.get_by_text("The import is done")).to_be_visible()
    site.leads("pulled", link["target"])


def test_the_preview_asks_about_a_column(page, site, tmp_path):
    (file := tmp_path / "links.csv").write_text("url,Pfad\nexample.com,printed\n")
    page.goto(f"{site.api_url}/import")
    page.get_by_label("CSV, Excel, JSON or SQL file").set_input_files(file)
    page.get_by_role("button", name="Preview").click()
    page.get_by_role("button", name="Read it as code").click()
    expect(page.locator("#outcome")).to_contain_text("code=Pfad")
    expect(page.locator("#outcome tbody")).to_contain_text("/printed")

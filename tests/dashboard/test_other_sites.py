"""The API as a page on another site meets it, and its reference."""

from playwright.sync_api import expect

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


def test_the_bookmarklets_form(page, site):
    page.goto(f"{site.api_url}/links/new?long_url=https%3A%2F%2Fexample.com%2F%3Fa%3D%22b")
    expect(page.locator("[name=long_url]")).to_have_value('https://example.com/?a="b')

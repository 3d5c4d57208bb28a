"""From a click to its revenue, and a webhook's page, in a browser."""

from urllib.parse import parse_qs

import pytest
from playwright.sync_api import expect

from tests.dashboard.browsing import check_looks, settle
from tests.install import CHROME, Install, eventually
from tests.receiver import Receiver

SHOP = """<!doctype html><script src="{script}" defer></script>
<a href="/plans">Plans</a> <a href="/pay?plan=1" data-hop-id="client_reference_id">Pay</a>
<form method="post" action="/join"><input type="hidden" name="hop_id"><button>Join</button></form>
"""


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with Install(tmp_path_factory.mktemp("sales"), WORKERS=1, OUTBOUND_NETWORKS="127.0.0.1") as hop:
        yield hop.start()
        assert "Traceback" not in hop.log, hop.log


@pytest.fixture
def shop(site):
    html = SHOP.format(script=f"{site.url}/.well-known/hopcount.js").encode()
    with Receiver(lambda _: (200, {"Content-Type": "text/html"}, html)) as server:
        yield server


def test_the_script_keeps_the_id_until_the_form_and_the_sale_shows(site, shop, browser, page):
    split = [{"url": f"{shop.url}/?arm={name}&q=a+b%20c#top", "name": name} for name in "AB"]
    link = site.shorten(shop.url, rules=[{"split": split}], track_conversions=True)
    visitor = browser.new_context(user_agent=CHROME).new_page()
    visitor.goto(link["short_url"] + "?utm_source=ads")
    assert visitor.url in [arm["url"] for arm in split]
    visitor.get_by_text("Plans").click()
    visitor.wait_for_url("**/plans")
    click_id = visitor.evaluate("hopcount.id")
    assert visitor.get_by_text("Pay").get_attribute("href").endswith(f"reference_id={click_id}")
    visitor.get_by_text("Join").click()
    [posted] = eventually(lambda: [r.body for r in shop.requests if r.method == "POST"])
    visitor.context.close()
    assert parse_qs(posted.decode()) == {"hop_id": [click_id]}

    site.counted(link["code"], 1)
    page.goto(f"{site.api_url}/links/{link['id']}")
    expect(page.locator("#total-conversions")).to_have_text("0")
    sale = {"id": "1", "click_id": click_id, "amount": 199_900, "currency": "EUR"}
    site.api.ok("POST", "/conversions", sale)
    expect(page.locator("#total-revenue")).to_have_text("1,999.00 EUR")
    expect(page.locator("[data-dimension=browser]")).to_contain_text("1 converted (100.0%)")
    expect(page.locator(".experiment")).to_contain_text("too early to call")
    settle(page)
    check_looks(page, "conversions")


def test_a_webhook_is_made_tested_replayed_and_rotated(site, page):
    with Receiver() as receiver:
        page.on("dialog", lambda dialog: dialog.accept())
        page.goto(f"{site.api_url}/webhooks")
        page.get_by_label("Address").fill(receiver.url)
        page.get_by_role("button", name="Add webhook").click()
        expect(page.get_by_role("alert")).to_have_text("Choose at least one event.")
        page.get_by_label("link.created").check()
        page.get_by_role("button", name="Add webhook").dblclick()
        secret = page.locator("#new-secret").inner_text()
        page.reload()
        assert len(site.api.ok("GET", "/webhooks")["items"]) == 1

        site.shorten()
        receiver.wait_for(1)
        page.get_by_role("button", name="Send a test").click()
        expect(page.get_by_text("took the delivery")).to_be_visible()
        page.get_by_role("button", name="Replay link_").click()
        types = [event["type"] for event in receiver.wait_for(3, secret)]
        assert types == ["link.created", "webhook.test", "link.created"]
        receiver.answer = lambda _: 500
        page.get_by_role("button", name="Send a test").click()
        expect(page.get_by_role("cell", name="It answered 500.")).to_be_visible()
        page.get_by_role("button", name="Rotate the secret").click()
        assert page.locator("#new-secret").inner_text() != secret
        check_looks(page, "webhook")
        page.get_by_role("button", name="Pause").click()
        expect(page.get_by_role("button", name="Resume")).to_be_visible()
        page.get_by_role("link", name="Webhooks").click()
        expect(page.get_by_text("Paused")).to_be_visible()
        check_looks(page, "webhooks")

"""Using the dashboard: as a plain HTTP client, and in Chromium."""

import os
import re
from html import unescape

import requests
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

expect.set_options(timeout=30_000)

PASSWORD = "a long passphrase"
PHONE = {"width": 320, "height": 740}
DESKTOP = {"width": 1280, "height": 800}


def token_in(html):
    return re.search(r'name="token" value="(\w+)"', html)[1]


def text_of(response):
    return " ".join(unescape(re.sub("<[^>]*>", " ", response.text)).split())


class Client(requests.Session):
    """Takes paths, and follows no redirect."""

    def __init__(self, install):
        super().__init__()
        self.trust_env = False
        self.base = install.api_url

    def request(self, method, url, **options):
        options |= {"allow_redirects": False, "timeout": 60}
        return super().request(method, self.base + url, **options)

    def offer(self, key, path="/sign-in", **options):
        token = token_in(self.get("/sign-in").text)
        return self.post(path, data={"token": token, "key": key}, **options)

    def sign_in(self, key):
        return self._entered(self.offer(key))

    def _entered(self, response):
        assert response.status_code == 303, text_of(response)
        self.token = token_in(self.get("/").text)
        return self

    def fill(self, address, **fields):
        """Sends the form of a page that needs no session."""
        path = address.removeprefix(self.base)
        return self.post(path, data={"token": token_in(self.get(path).text), **fields})

    def join(self, address, password=PASSWORD):
        return self._entered(self.fill(address, password=password))

    def sign_in_as(self, email, password=PASSWORD):
        return self._entered(self.fill("/sign-in", email=email, password=password))

    @property
    def is_signed_in(self):
        return self.get("/").status_code == 200

    def submit(self, path, **fields):
        return self.post(path, data={"token": self.token, **fields})


def sign_in(page, install, key=None):
    page.goto(install.api_url)
    page.get_by_label("Your key").fill(key or install.key)
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", name="Links", exact=True)).to_be_visible()


def settle(page):
    """Waits for the parts that load after the page."""
    expect(page.locator(".ghost, .stale")).to_have_count(0)


def bars(page, dimension):
    rows = page.locator(f"[data-dimension={dimension}] li")
    pairs = "rows => rows.map(r => ['bdi', 'b'].map(name => r.querySelector(name).textContent))"
    return {label: int(count.replace(",", "")) for label, count in rows.evaluate_all(pairs)}


def check_looks(page, name=None):
    """Accessible in both themes, and no wider than a phone. HOPCOUNT_TEST_SHOTS keeps pictures."""
    faults = []
    for size, theme in ((PHONE, "dark"), (DESKTOP, "light")):
        page.set_viewport_size(size)
        page.emulate_media(color_scheme=theme)
        if name and (folder := os.environ.get("HOPCOUNT_TEST_SHOTS")):
            page.screenshot(path=f"{folder}/{name}-{theme}.png", full_page=True)
        for violation in Axe().run(page).response["violations"]:
            if violation["impact"] in ("serious", "critical"):
                node = violation["nodes"][0]
                faults.append((theme, node["html"], node["failureSummary"]))
        if page.evaluate("document.documentElement.scrollWidth") > size["width"]:
            faults.append((theme, "scrolls sideways"))
    assert not faults, page.url

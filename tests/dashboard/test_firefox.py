"""The main journeys in Firefox, driven by its own Marionette."""

import shutil

import pytest
from marionette_driver import Keys
from marionette_driver.marionette import Marionette

from tests.install import eventually, free_port

pytestmark = pytest.mark.browser


@pytest.fixture
def firefox(tmp_path):
    if not (path := shutil.which("firefox-esr") or shutil.which("firefox")):
        pytest.skip("firefox, which is not on PATH")
    # All but loopback goes to a proxy that is not there, so it cannot call home.
    prefs = {"network.proxy.type": 1, "network.proxy.socks": "127.0.0.1"}
    prefs |= {"network.proxy.socks_port": free_port(), "network.proxy.socks_remote_dns": True}
    log = str(tmp_path / "firefox.log")
    options = {"prefs": prefs, "headless": True, "gecko_log": log, "workspace": str(tmp_path)}
    driver = Marionette(bin=path, port=free_port(), **options)
    driver.start_session()
    driver.timeout.implicit = 30
    yield driver
    driver.cleanup()


def test_from_signing_in_to_a_report_and_sql(firefox, site):
    def find(selector):
        return firefox.find_element("css selector", selector)

    def text(selector):
        script = "return document.querySelector(arguments[0])?.textContent.trim()"
        return firefox.execute_script(script, [selector])

    firefox.navigate(site.api.ok("POST", "/sessions")["url"])
    find("main button").click()
    find("#long_url").send_keys("example.com/firefox", Keys.ENTER)
    code = find("#new-link").text.rpartition("/")[2]
    find(".created a").click()
    eventually(lambda: text("#total-clicks"), "0")
    site.visit(code, headers={"Referer": "https://news.example.org/"}), site.visit(code)
    eventually(lambda: text("#total-clicks"), "2")
    eventually(lambda: "news.example.org" in text("#list-referrer"))
    find("#list-referrer a[href*='referrer=news']").click()
    eventually(lambda: text("#total-clicks"), "1")
    firefox.go_back()
    eventually(lambda: text("#total-clicks"), "2")

    find("a[href$='/edit']").click()
    find(".section summary").click()
    find("#utm_source").send_keys("fox")
    find("#title").send_keys("From Firefox", Keys.ENTER)
    find("#live")
    link = site.api.ok("GET", f"/urls/{code}")
    assert link["long_url"] == "https://example.com/firefox?utm_source=fox"

    find("nav a[href='/sql']").click()
    find("#query").clear()
    find("#query").send_keys(f"SELECT title FROM links WHERE code = '{code}'")
    find("main .primary").click()
    eventually(lambda: text("#answer td"), "From Firefox")

import secrets
import shutil

import pytest
from playwright.sync_api import sync_playwright

from tests.dashboard.browsing import DESKTOP, Client, sign_in
from tests.install import Install
from tests.visitors.geo_files import record, write

_FLAGS = ["--disable-gpu", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
_WATCH_POLICY = """
document.addEventListener("securitypolicyviolation", (event) => {
  console.error(`Content Security Policy: ${event.violatedDirective}`);
});
"""


@pytest.fixture(scope="package")
def site(tmp_path_factory):
    """One embedded install, which tests only add to."""
    folder = tmp_path_factory.mktemp("dashboard")
    places = {
        "192.0.2.0/24": record("DE", "Bavaria", "Munich"),
        "198.51.100.0/24": record("GB", "England", "Leeds"),
        "203.0.113.0/24": record("MT"),
    }
    settings = {"GEOIP_DB": write(folder / "geo.mmdb", places), "OUTBOUND_NETWORKS": "127.0.0.1"}
    with Install(folder, WORKERS=1, **settings) as install:
        install.start().api.ok("POST", "/domains", {"name": "go.example.org"})
        yield install
        assert "Traceback" not in install.log, install.log


@pytest.fixture
def new_key(site):
    return lambda role: site.api.ok("POST", "/keys", {"name": secrets.token_hex(4), "role": role})


@pytest.fixture
def admin(site):
    with Client(site) as client:
        yield client.sign_in(site.key)


# Playwright holds this thread's event loop, which other folders' tests need afterwards.
@pytest.fixture(scope="module")
def browser():
    path = shutil.which("chromium") or shutil.which("chromium-browser")
    if not path:
        pytest.skip("chromium, which is not on PATH")
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=path, args=_FLAGS)
        yield chromium
        chromium.close()


@pytest.fixture
def blank_page(browser):
    """Fails its test on a script's error, a breach of the policy, or an outside request."""
    context = browser.new_context(
        viewport=DESKTOP,
        timezone_id="Asia/Kolkata",
        reduced_motion="reduce",
        permissions=["clipboard-read", "clipboard-write"],
    )
    context.add_init_script(_WATCH_POLICY)
    page, faults = context.new_page(), []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("console", lambda line: "Security Policy" in line.text and faults.append(line.text))
    page.on("request", lambda sent: sent.url.startswith("http://127.0.0.1:") or faults.append(sent))
    yield page
    context.close()
    assert not faults


@pytest.fixture
def page(blank_page, site):
    sign_in(blank_page, site)
    return blank_page

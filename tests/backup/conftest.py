"""One install with a bit of everything, backed up under load and again once it was killed."""

import json
import random
import signal
import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import pytest

from tests.backup.views import BASE_URL, DOMAIN, PASSWORD, observe, redirects
from tests.dashboard.browsing import Client
from tests.install import CHROME, Api, Install, eventually
from tests.team.spaces import hop_id_of

IPHONE = (
    "Mozilla/5.0 (iPhone; CPU iPhone OS 17_5 like Mac OS X) AppleWebKit/605.1.15 "
    "(KHTML, like Gecko) Version/17.5 Mobile/15E148 Safari/604.1"
)
RULES = [
    {"devices": ["mobile"], "split": [{"url": f"https://example.com/{arm}"} for arm in "ab"]},
    {"after": "2090-01-01T00:00:00+05:30", "url": "https://example.com/later"},
]
LINKS = {
    "plain": {"title": 'Ünï "=1+1"\\', "external_id": "crm-7", "forward_query": True},
    "메뉴": {"redirect_status": 308, "expiration_date": "2090-01-01T00:00:00.123456Z"},
    "locked": {"password": PASSWORD},
    "capped": {"max_clicks": 3},
    "ruled": {"rules": RULES},
    **{code: {} for code in ("old-name", "deleted", "erased", "blocked", "released", "purged")},
}


def _fill(source):
    api = source.api
    api.ok("POST", "/domains", {"name": DOMAIN, "root_url": "https://example.com/home"})
    for code, options in LINKS.items():
        source.shorten(f"https://example.com/{code}", custom_alias=code, tags=["quiet"], **options)
    source.shorten("https://example.org/", custom_alias="plain", domain=DOMAIN, tags=["quiet"])
    many = [{"long_url": f"https://example.com/{n}", "tags": ["many"]} for n in range(600)]
    api.ok("POST", "/urls/bulk", many)
    source.shorten(custom_alias="busy")

    chance, now = random.Random(1), datetime.now(UTC)
    past = [
        {
            "code": chance.choice(["plain", "old-name", "deleted", "erased", "purged"]),
            "time": (now - timedelta(days=2, seconds=chance.randrange(70 * 86_400))).isoformat(),
            "ip": chance.choice(["81.2.69.142", "89.160.20.112", "2001:480::1"]),
            "user_agent": chance.choice([CHROME, IPHONE, "Googlebot/2.1"]),
            "referrer": chance.choice(["", "https://t.co/a", "https://www.google.com/"]),
        }
        for _ in range(500)
    ]
    assert api.post("/clicks", data="\n".join(map(json.dumps, past))).json()["accepted"] == 500
    campaign = "utm_source=s&utm_medium=m&utm_campaign=c&utm_term=t&utm_content=x"
    for path in (f"plain?{campaign}", "plain?qr", "ruled", "capped", "erased"):
        source.visit(path, agent=IPHONE, headers={"Accept-Language": "sv"})
    api.ok("PATCH", "/urls/old-name", {"custom_alias": "new-name"})
    api.ok("DELETE", "/urls/erased/clicks")
    api.ok("POST", "/urls/blocked/block", {"reason": "Spam"})
    for code in ("deleted", "released"):
        api.ok("DELETE", f"/urls/{code}")
    api.ok("POST", "/urls/released/release")
    api.ok("PATCH", "/urls/purged", {"custom_alias": "freed"})
    api.ok("DELETE", "/urls/freed")
    api.ok("POST", "/urls/freed/release")  # Which leaves `purged` as a tombstone.
    assert source.visit("plain+", "POST", data={"reason": "spam", "details": "a\nb"}).ok

    api.ok("POST", "/workspaces", {"slug": "agency"})
    api.ok("POST", "/urls", {"long_url": "example.com", "tags": ["quiet"]}, workspace="agency")
    Client(source).join(api.ok("POST", "/invitations", {"email": "a@example.com"})["url"]).close()
    api.ok("POST", "/shares", {"tag": "quiet"})
    source.shorten(custom_alias="selling", track_conversions=True, tags=["quiet"])
    sale = {"id": "1", "click_id": hop_id_of(source.visit("selling")), "customer_id": "c"}
    api.ok("POST", "/conversions", sale | {"amount": 1999, "currency": "EUR"})
    eventually(lambda: api.ok("GET", "/conversions")["items"][0]["browser"])
    keys = {r: api.ok("POST", "/keys", {"name": r, "role": r})["key"] for r in ("read", "write")}
    keys["revoked"] = api.ok("POST", "/keys", {"name": "revoked", "role": "admin"})["key"]
    api.ok("DELETE", "/keys/revoked")
    eventually(lambda: source.visit("freed").status_code, 404)
    return keys | {"admin": source.key}


class _Load(threading.Thread):
    """Clicks on one link, and makes others."""

    def __init__(self, source):
        super().__init__()
        self.source, self.done = source, threading.Event()
        self.clicks, self.codes = 0, []

    def run(self):
        with Api(self.source.api_url, self.source.key) as api:
            while not self.done.wait(0.01) and self.clicks < 5000:
                self.clicks += self.source.visit("busy").status_code == 302
                if self.clicks % 5 == 0:
                    new = {"long_url": "https://example.com/", "tags": ["load"]}
                    self.codes.append(api.ok("POST", "/urls", new)["code"])


@pytest.fixture(scope="session")
def saved(tmp_path_factory):
    with Install(tmp_path_factory.mktemp("source"), BASE_URL=BASE_URL, WORKERS=1) as source:
        saved = SimpleNamespace(source=source, day=datetime.now(UTC).date())
        saved.running, saved.stopped = (
            source.folder / "running.tar.gz",
            source.folder / "stopped.tar.gz",
        )
        saved.keys = _fill(source.start())
        saved.redirects = redirects(source)

        saved.load = load = _Load(source)
        load.start()
        try:
            eventually(lambda: load.clicks > 20)
            saved.clicks_before, saved.codes_before = load.clicks, list(load.codes)
            source.run("backup", saved.running)
        finally:
            load.done.set()
            load.join()

        # With nothing between the click and the download, the click is still in the spool.
        source.visit("busy")
        saved.download = source.api.get("/backup")
        with Api(source.api_url, saved.keys["write"]) as writer:
            saved.forbidden = writer.get("/backup")
        source.counted("busy", load.clicks + 1)
        with ThreadPoolExecutor() as meanwhile:  # The restore spends seconds waiting for the lock.
            restoring = meanwhile.submit(source.run, "restore", saved.running, check=False)
            saved.view = observe(source)
        saved.restore_while_running = restoring.result()

        # A redirector that runs alone leaves its click in the spool.
        source.stop()
        worker = source.spawn("redirect", PROBE_LISTEN=source.settings["API_LISTEN"])
        source.wait_ready(worker)
        source.visit("busy", "HEAD")
        worker.send_signal(signal.SIGTERM)
        worker.wait(10)
        assert list((source.data / "spool").iterdir())
        saved.stopped_output = source.run("backup", saved.stopped).stdout
        with closing(sqlite3.connect(source.data / "links.db")) as database:
            saved.salts = dict(database.execute("SELECT day, salt FROM salts"))
        assert "Traceback" not in source.log, source.log
    return saved

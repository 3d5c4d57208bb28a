"""Downloads, against a stand-in on loopback."""

import base64
import gzip
import hashlib
import io
import os
import socket
import tarfile
import threading
import time
import traceback
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from schemas.problems import Invalid, NotFound, SlowDown, TooLarge, Unauthorized, Unavailable
from tests.visitors.geo_files import one_city
from visitors import geo_download, geo_update
from visitors.places import Locator

KEY = "very-secret-key"
GEOLITE = "/geoip/databases/GeoLite2-City/download?suffix=tar.gz"


def dbip(months_ago=0):
    day = datetime.now(UTC).date()
    for _ in range(months_ago):
        day -= timedelta(days=day.day)
    return f"/free/dbip-city-lite-{day:%Y-%m}.mmdb.gz"


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.logins.append(self.headers["Authorization"])
        self.server.proxy_logins.append(self.headers["Proxy-Authorization"])
        answer = self.server.answers.get(self.path, 404)
        if isinstance(answer, bytes):
            answer = (200, {"Content-Length": len(answer)}, answer)
        status, headers, body = (answer, {}, b"") if isinstance(answer, int) else answer
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)
        time.sleep(headers.get("Stall", 0))

    def log_message(self, *_):
        pass


@pytest.fixture
def serve(monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    servers = []

    def start(answers):
        server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        server.answers, server.logins, server.proxy_logins = answers, [], []
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        servers.append(server)
        return server

    yield start
    for server in servers:
        server.shutdown()
        server.server_close()


@pytest.fixture
def target(tmp_path):
    (tmp_path / "geo").mkdir()
    return one_city(tmp_path / "geo" / "city.mmdb", "Leeds")


@pytest.fixture
def derby(tmp_path):
    return lambda kind="DBIP-City-Lite": one_city(tmp_path / "new", "Derby", kind).read_bytes()


def update(target, url, source="dbip", key=KEY, progress=lambda *_: None):
    return geo_update.update(
        target, source, account="42", licence_key=key, mirror=url, progress=progress
    )


def refused(problem, cause, target, *args, **options):
    before = target.read_bytes()
    with pytest.raises(problem, match=cause) as caught:
        update(target, *args, **options)
    assert KEY not in "".join(traceback.format_exception(caught.value))
    assert target.read_bytes() == before
    assert list(target.parent.iterdir()) == [target]


def geolite_answers(members):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz") as archive:
        for name, content in members.items():
            member = tarfile.TarInfo(f"GeoLite2-City_20260101/{name}")
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    listing = f"{hashlib.sha256(buffer.getvalue()).hexdigest()}  GeoLite2-City_20260101.tar.gz\n"
    return {GEOLITE: buffer.getvalue(), f"{GEOLITE}.sha256": listing.encode()}


@pytest.mark.parametrize("months_ago", [0, 1])
def test_dbip_is_swapped_in_under_a_running_reader(serve, target, derby, months_ago):
    packed, steps, locator = gzip.compress(derby()), [], Locator(target)
    server = serve({dbip(months_ago): packed})
    credit = update(target, server.url + "/", progress=lambda *step: steps.append(step))
    locator.refresh()
    assert locator.locate("81.2.1.1").city == "Derby"
    assert credit == locator.credit
    assert steps[-1] == (len(packed), len(packed))
    assert set(server.logins) == {None}
    assert list(target.parent.iterdir()) == [target]


def test_first_download_is_readable_by_all(serve, tmp_path, derby):
    target, mask = tmp_path / "data" / "geo" / "city.mmdb", os.umask(0o077)
    try:
        update(target, serve({dbip(): (200, {}, gzip.compress(derby()))}).url)
    finally:
        os.umask(mask)
    assert target.stat().st_mode & 0o777 == 0o644


def test_the_key_does_not_follow_a_redirect(serve, target, derby):
    storage = serve(geolite_answers({"LICENSE.txt": b"x", "City.mmdb": derby("GeoLite2-City")}))
    front = serve({path: (302, {"Location": storage.url + path}, b"") for path in storage.answers})
    assert "MaxMind" in update(target, front.url, "geolite2").text
    assert Locator(target).locate("81.2.1.1").city == "Derby"
    assert front.logins == ["Basic " + base64.b64encode(f"42:{KEY}".encode()).decode()] * 2
    assert storage.logins == [None, None]


@pytest.mark.parametrize(
    ("answer", "problem", "cause"),
    [
        (404, NotFound, "no DB-IP City Lite file"),
        (429, SlowDown, "limit"),
        ((302, {"Location": dbip()}, b""), Unavailable, "more than 10 times"),
        ((302, {"Location": "ftp://127.0.0.1/x"}, b""), Unavailable, "not encrypted"),
        ((302, {"Location": "http://[broken/"}, b""), Unavailable, "Cannot reach"),
        (503, Unavailable, "503"),
        (b"<html>Sign in to the network</html>", Invalid, "not the expected archive"),
        (gzip.compress(b"x" * 999, mtime=0)[:-9], Invalid, "damaged"),
        (gzip.compress(b"text", mtime=0), Invalid, "not a MaxMind DB"),
        ((200, {"Content-Length": 999}, b"short"), Unavailable, "broke off"),
        ((200, {"Stall": 1}, b"slow"), Unavailable, "no answer"),
        ((200, {"Content-Length": 10**12}, b"x"), TooLarge, "too large"),
        ((200, {}, bytes(20_000)), TooLarge, "too large"),
        (gzip.compress(bytes(10**6), mtime=0), TooLarge, "too large"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_failure_leaves_the_old_file(serve, target, monkeypatch, answer, problem, cause):
    monkeypatch.setattr(geo_download, "MAX_BYTES", 10_000)
    if cause == "no answer":
        monkeypatch.setattr(geo_download, "SILENCE_SECONDS", 0.2)
    refused(problem, cause, target, serve({dbip(): answer}).url)


def test_a_slow_download_is_given_up(serve, target, monkeypatch):
    monkeypatch.setattr(geo_download, "TOTAL_SECONDS", 0)
    refused(Unavailable, "took more than", target, serve({dbip(): b"x"}).url)


def test_a_signed_address_is_kept_out_of_errors(serve, target):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        signed = f"http://127.0.0.1:{closed.getsockname()[1]}/file?signature={KEY}"
        server = serve({dbip(): (302, {"Location": signed}, b"")})
        refused(Unavailable, "Connection refused", target, server.url)


def test_a_file_served_as_gzip_encoded_stays_packed(serve, target, derby):
    update(target, serve({dbip(): (200, {"Content-Encoding": "gzip"}, gzip.compress(derby()))}).url)
    assert Locator(target).locate("81.2.1.1").city == "Derby"


def test_each_hop_follows_the_proxy_variables(serve, target, derby, monkeypatch):
    storage, front = serve({"/file": gzip.compress(derby())}), serve({})
    proxy = serve({front.url + dbip(): (302, {"Location": f"{storage.url}/file"}, b"")})
    monkeypatch.setenv("http_proxy", proxy.url.replace("//", "//ann:p%40ss@"))
    monkeypatch.setenv("no_proxy", storage.url.removeprefix("http://"))
    update(target, front.url)
    assert Locator(target).locate("81.2.1.1").city == "Derby"
    assert proxy.proxy_logins == ["Basic " + base64.b64encode(b"ann:p@ss").decode()]
    assert (front.proxy_logins, storage.proxy_logins) == ([], [None])


def test_a_country_file_is_refused(serve, target, derby):
    server = serve({dbip(): gzip.compress(derby("DBIP-Country-Lite"))})
    refused(Invalid, "not a city database", target, server.url)


def test_geolite_failures(serve, target, derby):
    server = serve({f"{GEOLITE}.sha256": 401})
    refused(Invalid, "HOPCOUNT_MAXMIND_KEY", target, server.url, "geolite2", key=None)
    refused(Invalid, "not ASCII", target, server.url, "geolite2", key=f"{KEY}\u200b")
    refused(Unauthorized, "licence key", target, server.url, "geolite2")
    server.answers = geolite_answers({"LICENSE.txt": b"x"})
    refused(Invalid, "no .mmdb", target, server.url, "geolite2")
    server.answers[GEOLITE] = geolite_answers({"City.mmdb": derby()})[GEOLITE]
    refused(Unavailable, "checksum", target, server.url, "geolite2")


def test_mirror_must_be_a_url(target):
    refused(Invalid, "http or https", target, "not a url")


def test_unwritable_target(serve, target):
    with pytest.raises(Unavailable, match="Cannot write"):
        update(target / "city.mmdb", serve({}).url)

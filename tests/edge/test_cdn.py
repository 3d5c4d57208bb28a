"""Purges: on a real Varnish, and as Cloudflare and Fastly document their calls."""

import json
import os
import shutil
import subprocess
import tempfile
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
import requests

from tests.faults.rig import Rig
from tests.install import ROOT, eventually, free_port, is_listening
from tests.relay import Relay

VARNISH = shutil.which("varnishd", path=f"{os.environ['PATH']}:/usr/sbin")
OLD, NEW = "https://example.com/old", "https://example.com/new"


@contextmanager
def varnish(backend, port, purge_port):
    if not VARNISH:
        pytest.skip("needs varnish")
    with tempfile.TemporaryDirectory() as folder:
        rules = (ROOT / "deploy" / "varnish.vcl").read_text()
        (file := Path(folder, "vcl")).write_text(rules.replace("8080", backend.rpartition(":")[2]))
        ports = ("-a", f"127.0.0.1:{port}", "-a", f"purge=127.0.0.1:{purge_port}", "-T", "none")
        command = [VARNISH, "-j", "none", "-F", "-n", f"{folder}/work", "-f", file, *ports]
        with subprocess.Popen(command) as process:
            try:
                eventually(lambda: is_listening(port), seconds=90)
                yield f"http://127.0.0.1:{port}"
            finally:
                process.terminate()


@pytest.mark.servers
def test_varnish_drops_what_is_edited_blocked_or_deleted_even_after_an_outage(shape, tmp_path):
    purge_port = free_port()
    with (
        Relay(f"127.0.0.1:{purge_port}") as way,
        Rig(tmp_path, **shape(), CDN_URLS=f"varnish+{way.url}") as rig,
        varnish(rig.url, free_port(), purge_port) as cdn,
    ):

        def answer(code):
            response = rig.visit(code, through=cdn, headers={"Cookie": "a=b"})
            assert "Surrogate-Key" not in response.headers
            return response.headers.get("Location", response.status_code)

        def is_cached(code):
            return " " in rig.visit(code, through=cdn).headers["X-Varnish"]

        rig.start()
        eventually(lambda: way.sent_bytes)  # A CDN that is new is emptied once.
        codes = edited, blocked, deleted, kept = [
            rig.shorten(OLD, cache_seconds=3600, redirect_status=status)["code"]
            for status in (302, 301, 308, 307)
        ]
        for code in codes:
            eventually(lambda code=code: is_cached(code))
        clicks = eventually(lambda: rig.stats(kept)["clicks"])
        assert answer(f"{edited}?qr=1") == OLD
        rig.api.ok("PATCH", f"/urls/{edited}", {"long_url": NEW})
        rig.api.ok("POST", f"/urls/{blocked}/block", {"reason": "spam"})
        rig.api.ok("DELETE", f"/urls/{deleted}")
        eventually(lambda: [answer(code) for code in codes], [NEW, 410, 410, OLD])
        assert answer(f"{edited}?qr=1") == NEW

        plain = rig.shorten(max_clicks=3)["code"]
        assert rig.visit(plain, "HEAD", through=cdn).status_code == 200
        assert [answer(plain) for _ in range(4)] == ["https://example.com/"] * 3 + [410]
        requests.request("BAN", cdn, headers={"Surrogate-Key": "hopcount"}, timeout=30)
        rig.counted(plain, 3, bots=1)
        assert is_cached(kept) and rig.stats(kept)["clicks"] == clicks

        eventually(lambda: is_cached(edited))
        way.cut = True
        rig.api.ok("PATCH", f"/urls/{edited}", {"long_url": OLD, "cache_seconds": None})
        eventually(lambda: "cdn_behind" in rig.warnings())
        assert answer(edited) == NEW
        way.cut = False
        eventually(lambda: answer(edited), OLD)
        eventually(lambda: "cdn_behind" not in rig.warnings())
        assert "Traceback" not in rig.log


class _Api(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        assert self.headers["Content-Type"] == "application/json"
        status, answer = self.server.refusals.pop() if self.server.refusals else self.server.success
        if (status, answer) == self.server.success:
            self.server.calls.append((self.path, self.headers, body))
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(answer).encode())

    def log_message(self, *_):
        pass


@contextmanager
def purge_api(success):
    with ThreadingHTTPServer(("127.0.0.1", 0), _Api) as server:
        server.calls, server.refusals, server.success = [], [], (200, success)
        threading.Thread(target=server.serve_forever).start()
        try:
            yield server
        finally:
            server.shutdown()


def test_cloudflare_and_fastly_get_their_calls_through_refusals_and_a_restart(fresh):
    with purge_api({"success": True, "errors": []}) as cloudflare, purge_api({}) as fastly:
        zone, service = "/client/v4/zones/z1/purge_cache", "/service/s1/purge"
        fresh.settings["CDN_URLS"] = (
            f"cloudflare+http://cf-s3cret@127.0.0.1:{cloudflare.server_port}{zone},"
            f"fastly+http://fa-s3cret@127.0.0.1:{fastly.server_port}{service}"
        )
        fresh.start(WORKERS=1)
        eventually(lambda: cloudflare.calls and fastly.calls)
        code, plain = fresh.shorten(cache_seconds=60)["code"], fresh.shorten()["code"]
        headers = eventually(lambda: "Cache-Tag" in (h := fresh.visit(code).headers) and h)
        every, tag = headers["Cache-Tag"].split(",")
        assert headers["Surrogate-Key"].split() == [every, tag]

        cloudflare.refusals = [(200, {"success": False, "errors": [{"code": 1134}]})]
        fastly.refusals = [(429, {})]
        fresh.api.ok("PATCH", f"/urls/{plain}", {"long_url": NEW})
        fresh.api.ok("PATCH", f"/urls/{code}", {"long_url": NEW})
        eventually(lambda: (len(cloudflare.calls), len(fastly.calls)), (2, 2))
        assert not cloudflare.refusals and not fastly.refusals
        fresh.api.ok("DELETE", f"/urls/{code}")
        fresh.stop()
        fresh.start(WORKERS=1)
        eventually(lambda: (len(cloudflare.calls), len(fastly.calls)), (3, 3))

    tags = [[every], [tag], [every]]
    assert [(path, sent["Authorization"], body) for path, sent, body in cloudflare.calls] == [
        (zone, "Bearer cf-s3cret", {"tags": each}) for each in tags
    ]
    assert [(path, sent["Fastly-Key"], body) for path, sent, body in fastly.calls] == [
        (service, "fa-s3cret", {"surrogate_keys": each}) for each in tags
    ]
    assert "s3cret" not in fresh.log and "Traceback" not in fresh.log


def test_an_edge_that_is_cut_off_lets_no_cdn_keep_its_answers(origin, way, edge):
    code = origin.shorten(cache_seconds=60)["code"]
    edge.start(WORKERS=1)
    for way.cut, caching in ((False, "public, max-age=60"), (True, "no-store")):
        eventually(lambda: edge.visit(code).headers["Cache-Control"], caching)

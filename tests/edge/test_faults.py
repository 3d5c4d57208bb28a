"""Lost answers, full spools and wrong keys, against an embedded origin."""

import signal

import msgspec
import pytest
import requests

from api.app import ENDPOINTS
from tests.dashboard.browsing import Client
from tests.edge.edges import Edge
from tests.faults.load import Load
from tests.faults.rig import Rig
from tests.install import Api, eventually
from tests.relay import Relay


@pytest.fixture(scope="module")
def origin(tmp_path_factory):
    with Rig(tmp_path_factory.mktemp("origin"), WORKERS=1) as rig:
        yield rig.start()
        assert "Traceback" not in rig.log, rig.log


def test_lost_answers_cost_no_click_and_double_none(origin, way, edge):
    code = origin.shorten(max_clicks=2)["code"]
    edge.start(WORKERS=1)
    way.lose_answer_to = b"/edge/caps/spend"
    assert [edge.visit(code).status_code for _ in range(4)] == [503, 302, 302, 410]
    origin.counted(code, 2)

    way.lose_answer_to = b"/edge/segments"
    load = Load(edge, origin.shorten()["code"]).send(50)
    eventually(lambda: edge.metric("hopcount_spool_segments"), 0)
    assert way.lose_answer_to is None
    origin.check(load)


def test_what_a_stopped_edge_left_is_drained_with_its_losses(origin, way, edge):
    code = origin.shorten()["code"]
    edge.start(WORKERS=1, SPOOL_MB=1).leads(code, "https://example.com/")
    eventually(edge.listed)
    way.cut = True
    load = Load(edge, code, referrer="https://example.org/" + "a" * 1000)
    eventually(lambda: load.send(500) and edge.metric("hopcount_dropped_clicks_total"))
    edge.stop(signal.SIGKILL)
    refused = edge.run("serve", check=False, API_LISTEN=origin.settings["API_LISTEN"])
    assert "is an edge's" in refused.stderr
    way.cut = False
    assert "Shipped" in edge.run("drain").stdout
    lost = eventually(lambda: origin.stats(code).get("lost"))["hits"]
    assert len(origin.stored(load)) + lost == len(load.answered)
    assert origin.api.ok("GET", "/status")["lost"]["hits"] == lost


def test_its_key_can_do_nothing_else_and_no_other_key_its_work(origin, edge):
    with Api(origin.api_url, edge.key) as api:
        for endpoint in ENDPOINTS:
            path = endpoint.path.removeprefix("/api/v1")
            caller = origin.api if path.startswith("/edge/") else api
            sent = caller.request(endpoint.method, path.replace("{", "").replace("}", ""))
            assert sent.status_code == 403, path
        assert requests.get(f"{origin.api_url}/metrics", headers=api.headers).status_code == 403
    with Client(origin) as browser:
        assert browser.offer(edge.key).status_code == 403


def test_bad_input_from_an_edge_is_refused(origin, edge):
    def segments(*records):
        return api.post("/edge/segments", data=msgspec.msgpack.encode(records))

    with Api(origin.api_url, edge.key) as api:
        for keys in ([], ["/a\0"], ["/a"] * 501):
            assert api.post("/edge/routes", json={"keys": keys}).status_code == 422
        assert api.get("/edge/changes", params={"after": 2**70}).status_code == 422
        assert api.post("/edge/segments", data=b"{}").status_code == 400
        assert segments(bytes(7_000_000)).status_code == 413
        assert segments(b'{"hopcount":"hits","version":99}\n').json()["code"] == "newer_format"
        api.ok("POST", "/edge/reports", {"link_id": 1, "reason": "spam", "details": ""})
    assert origin.api.ok("GET", "/reports")["items"] == []


def test_lag_is_the_age_of_the_first_edit_that_an_edge_lacks(origin, edge):
    code = origin.shorten()["code"]
    report = {"id": "ab", "host": "<i>far</i>", "backlog_bytes": 4096, "backlog_seconds": 90}
    with Api(origin.api_url, edge.key) as api, Client(origin) as browser:
        report["revision"] = api.ok("GET", "/edge/changes")["news"]["standing"]["revision"]
        origin.api.ok("DELETE", f"/urls/{code}")
        eventually(
            lambda: (
                api.ok("POST", "/edge/status", report)
                or (edge.listed() or {}).get("lag_seconds", 0) > 1
            )
        )
        assert "edge_behind" in origin.warnings()
        page = browser.sign_in(origin.key).get("/edges").text
        assert "&lt;i&gt;far" in page and "4.1 kB, waiting 1 minute" in page
    origin.api.ok("DELETE", "/edges/ab")
    assert edge.listed() is None and "edge_behind" not in origin.warnings()
    assert origin.api.delete("/edges/ab").status_code == 404


def test_a_revoked_key_stops_no_redirect_and_loses_no_click(origin, edge):
    code = origin.shorten()["code"]
    edge.start(WORKERS=1)
    load = Load(edge, code).send(10)
    origin.api.ok("DELETE", f"/keys/{edge.name}")
    eventually(lambda: "refuses HOPCOUNT_API_KEY" in edge.log)
    load.send(10)
    assert edge.stop() == 0
    new = origin.api.ok("POST", "/keys", {"name": f"{edge.name}-2", "role": "edge"})
    edge.run("drain", API_KEY=new["key"])
    origin.check(load)


def test_mistakes_stop_a_start_with_one_line(origin, way, edge, tmp_path):
    def refusal(install=edge, **changes):
        done = install.run("edge", check=False, **changes)
        [line] = done.stderr.splitlines()
        assert done.returncode == 1
        return line

    assert "HOPCOUNT_API_URL" in refusal(API_URL=None)
    assert "https://" in refusal(API_URL="http://origin.invalid")
    assert "needs the edge role" in refusal(API_KEY=origin.key)
    assert "unknown or revoked" in refusal(API_KEY="hc_not-a-key")
    assert "uses no store" in refusal(REDIS_URL="redis://127.0.0.1:1")
    assert "holds an install" in refusal(DATA_DIR=origin.data)
    with Edge(tmp_path / "wary", origin, way.url) as wary:
        assert "certificate" in refusal(wary)


def test_a_page_that_is_not_the_apis_is_no_receipt(origin, edge):
    code = origin.shorten()["code"]
    edge.start(WORKERS=1)
    Load(edge, code).send(1)
    eventually(lambda: edge.on_disk(code))
    edge.stop()
    # This answers 200 to any POST below it, as it takes the rest for a query.
    locked = origin.shorten(password="open sesame")["code"]
    with Relay(origin.url) as wrong:
        edge.start(WORKERS=1, API_URL=f"{wrong.url}/{locked}?")
        load = Load(edge, code).send(10)
        eventually(lambda: "Clicks wait in the spool" in edge.log)
        edge.stop()
    edge.run("drain")
    assert origin.check_history(load) == (9, 1)

"""An edge over HTTPS to a real origin, in each shape."""

import os
import signal
from concurrent.futures import ThreadPoolExecutor

from tests.dashboard.browsing import Client
from tests.faults.load import Load
from tests.install import eventually

OLD, NEW = "https://example.com/old", "https://example.com/new"


def test_it_answers_as_the_origin_does(origin, edge):
    domain = f"{edge.name}.example"
    origin.api.ok("POST", "/domains", {"name": domain, "not_found_url": "https://example.com/404"})
    edge.start()
    code = origin.shorten(OLD)["code"]
    edge.leads(code, OLD)
    origin.api.ok("PATCH", f"/urls/{code}", {"long_url": NEW})
    edge.leads(code, NEW)
    origin.api.ok("DELETE", f"/urls/{code}")
    edge.leads(code, 410)
    edge.leads("no-such-link", 404)
    edge.leads("no-such-link", "https://example.com/404", headers={"Host": domain})
    origin.shorten(OLD, domain=domain, custom_alias="café")
    edge.leads("CAF%C3%89", OLD, headers={"Host": domain})

    split = [{"url": OLD, "weight": 1}, {"url": NEW, "weight": 1}]
    code = origin.shorten(rules=[{"split": split}])["code"]
    here, there = (
        [server.visit(code, ip=f"192.0.2.{n}").headers["Location"] for n in range(30)]
        for server in (origin, edge)
    )
    assert here == there and set(here) == {OLD, NEW}
    origin.counted(code, 60)

    code = origin.shorten(OLD, password="open sesame")["code"]
    assert edge.visit(code, "POST", data={"password": "wrong"}).status_code == 403
    assert edge.visit(code, "POST", data={"password": "open sesame"}).headers["Location"] == OLD
    assert edge.visit(f"{code}+", "POST", data={"reason": "spam", "details": "<b>é"}).ok
    report = origin.api.ok("GET", "/reports")["items"][0]
    assert (report["link"]["code"], report["details"]) == (code, "<b>é")

    code = origin.shorten(max_clicks=25)["code"]
    with ThreadPoolExecutor(8) as pool:
        statuses = list(pool.map(lambda at: at.visit(code).status_code, [origin, edge] * 30))
    assert sorted(statuses) == [302] * 25 + [410] * 35
    origin.counted(code, 25)

    with Load(edge, origin.shorten()["code"]) as load:
        edge.run("restart")
    assert eventually(edge.listed)["silent"] is False
    assert edge.stop() == 0
    assert not list((edge.data / "spool").iterdir())
    origin.check(load)
    eventually(edge.listed, None)


def test_it_serves_through_an_outage_and_a_restart_and_counts_once(origin, way, edge):
    edited, unseen = (origin.shorten(OLD)["code"] for _ in range(2))
    edge.start().leads(edited, OLD)
    origin.api.ok("PATCH", f"/urls/{edited}", {"long_url": NEW})
    edge.leads(edited, NEW)
    with Load(edge, origin.shorten()["code"]) as load:
        eventually(lambda: edge.on_disk(load.code) and edge.listed())
        way.cut = True
        origin.api.ok("DELETE", f"/urls/{unseen}")
        load.goes_on()
        os.kill(edge.children()["edge-1"], signal.SIGKILL)
        load.goes_on()
        edge.stop(signal.SIGKILL)
        edge.start()
        load.goes_on()
        assert edge.visit(edited, "HEAD").headers["Location"] == NEW
        assert edge.visit(unseen).status_code == 503

        assert eventually(lambda: (e := edge.listed())["silent"] and e)["lag_seconds"] >= 15
        assert "edge_behind" in origin.warnings()
        assert any("An edge" in note for note in origin.stats(load.code)["notes"])
        with Client(origin) as browser:
            page = browser.sign_in(origin.key).get("/edges").text
        assert edge.name in page and "Silent" in page
        assert edge.metric("hopcount_spool_bytes") > 0
        way.cut = False
        edge.leads(unseen, 410)
    eventually(lambda: list((edge.data / "spool").glob("*.seg")), [])
    origin.check(load, kills=2)
    eventually(lambda: "edge_behind" not in origin.warnings())
    assert edge.listed()["lag_seconds"] == 0

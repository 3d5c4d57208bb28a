"""Webhooks and conversions through kills, outages and the passing of time."""

import signal
import sqlite3
import time
from contextlib import closing

import psutil

from tests.contract.checks import problem
from tests.install import Install, eventually, free_port
from tests.team.spaces import Space, hop_id_of
from tests.team.test_webhooks import import_clicks

ALLOWING = {"OUTBOUND_NETWORKS": "127.0.0.1", "WORKERS": 1}


def test_a_kill_loses_no_event(fresh, receiver):
    space = Space(fresh.start(**ALLOWING), "default")
    receiver.answer = lambda _: time.sleep(0.01) or 200
    space.hook(receiver, "link.created")
    space.hook(receiver, "link.clicked", batch_size=10)
    space.api.ok("POST", "/urls/bulk", [{"long_url": "example.com"}] * 299)
    import_clicks(space, space.shorten()["code"], 3000)
    eventually(lambda: len(receiver.requests) > 60)
    api = fresh.children()["api"]
    psutil.Process(api).kill()
    assert len(receiver.events()) < 3300
    eventually(lambda: len({event["id"] for event in receiver.events()}), 3300, seconds=90)
    bodies = {(r.headers["webhook-id"], r.body) for r in receiver.requests}
    assert len(bodies) == len(dict(bodies)) == 600


def test_after_a_day_of_failures_a_webhook_pauses(fresh, receiver):
    space, receiver.answer = Space(fresh.start(**ALLOWING), "default"), lambda _: 500
    path = f"/webhooks/{space.hook(receiver, 'link.created')['id']}"
    space.shorten()
    eventually(lambda: space.api.ok("GET", path)["failing_since"])
    fresh.stop()
    with closing(sqlite3.connect(fresh.data / "links.db")) as database, database:
        database.execute("UPDATE webhook_cursors SET failing_since = datetime('now', '-25 hours')")
    fresh.start(**ALLOWING)
    assert "for a day" in eventually(lambda: space.api.ok("GET", path)["paused"])


def test_retention_covers_conversions(fresh):
    space = Space(fresh.start(WORKERS=1), "default")
    click_id = hop_id_of(fresh.visit(space.shorten(track_conversions=True)["code"]))
    assert space.convert(click_id, id="old", time="2020-01-01T00:00:00Z").ok
    assert space.convert(click_id, id="new").ok
    assert space.sql("SELECT count() FROM conversions") == [[2]]
    fresh.stop()
    fresh.start(HISTORY_DAYS=30)
    eventually(lambda: space.sql("SELECT id FROM conversions"), [["new"]])
    problem(space.convert(click_id, id="old", time="2020-01-01T00:00:00Z"), 422)


def test_several_api_processes_share_the_work_and_outlast_the_history(servers, tmp_path, receiver):
    with Install(tmp_path, **servers.settings(), **ALLOWING) as site:
        space, port = Space(site.start(), "default"), free_port()
        other = site.spawn("api", API_LISTEN=f"127.0.0.1:{port}", DATA_DIR=tmp_path / "other")
        site.wait_ready(other, f"http://127.0.0.1:{port}")
        space.hook(receiver, "link.created", "link.clicked", "conversion.created")
        code = space.shorten(track_conversions=True)["code"]
        receiver.wait_for(1)
        clickhouse = psutil.Process(servers.pid("clickhouse"))
        clickhouse.send_signal(signal.SIGSTOP)
        try:
            for _ in range(20):
                click_id = hop_id_of(site.visit(f"{code}?utm_source=s"))
                assert space.convert(click_id, amount=1, currency="EUR").status_code == 201
            receiver.wait_for(21)
        finally:
            clickhouse.send_signal(signal.SIGCONT)
        assert len({event["id"] for event in receiver.wait_for(41)}) == 41
        query = "SELECT utm_source, sum(amount) FROM conversions GROUP BY 1"
        eventually(lambda: space.sql(query), [["s", 20]], seconds=60)
        assert len(receiver.requests) == 41

"""A start with stores away, and what is made up for when they return."""

import re
import signal
from contextlib import ExitStack

import psutil
import requests

from tests.faults.load import Load
from tests.faults.outages import down, frozen, send
from tests.faults.rig import Rig
from tests.install import Api, eventually, free_port
from tests.servers import postgres


def readiness(url):
    return requests.get(f"{url}/readyz", timeout=30).text.splitlines()


def stored_secret(rig):
    return postgres(rig.settings["DATABASE_URL"], "SELECT secret FROM install")[0][0].hex()


def test_a_first_start_with_every_store_away_and_then_a_restore(servers, tmp_path):
    settings = servers.settings() | {"API_KEY": None, "WORKERS": 1, "KAFKA_PARTITIONS": 1}
    with Rig(tmp_path, **settings) as rig:
        with ExitStack() as others:
            others.enter_context(down(servers, "redis"))
            for name in ("kafka", "clickhouse"):
                others.enter_context(frozen(servers, name))
            with frozen(servers, "postgres"):
                rig.start()
                stores = ("clickhouse", "database", "kafka", "redis")
                assert readiness(rig.api_url) == ["ready", *(f"waiting for {s}" for s in stores)]
                assert rig.log.count("  Waiting  ") == 4
                assert rig.visit("any").status_code == 503
                first = rig.children().values()
            rig.logs("Admin key")
            rig.api = Api(rig.api_url, re.search(r"Admin key +(\S+)", rig.log)[1])
            eventually(lambda: not any(map(psutil.pid_exists, first)), seconds=120)
            assert "waiting" in rig.warnings()
            load = Load(rig).send(20)
            assert len(load.answered) == 20
        eventually(lambda: readiness(rig.api_url), ["ready"], seconds=120)
        rig.check(load)
        assert "waiting" not in rig.warnings()
        assert (rig.data / "secret").read_text().strip() == stored_secret(rig)

        old = rig.children().values()
        with Load(rig) as load:
            rig.api.close()  # Or the old API would wait for this idle connection.
            postgres(settings["DATABASE_URL"], "UPDATE install SET secret = sha256('restored')")
            eventually(lambda: not any(map(psutil.pid_exists, old)), seconds=120)
        rig.check(load)
        assert (rig.data / "secret").read_text().strip() == stored_secret(rig)
        assert rig.stop() == 0
        assert "Traceback" not in rig.log, rig.log


def test_a_database_that_returns_is_not_used_until_it_is_migrated(servers, tmp_path):
    url, probes = servers.settings()["DATABASE_URL"], f"127.0.0.1:{free_port()}"
    with Rig(tmp_path, DATABASE_URL=url, WORKERS=1) as rig:
        code = rig.start().shorten()["code"]
        rig.stop()
        [[version]] = postgres(url, "SELECT version_num FROM alembic_version")
        postgres(url, "UPDATE alembic_version SET version_num = '0001'")
        with frozen(servers, "postgres"):
            rig.server = rig.spawn("redirect", PROBE_LISTEN=probes)
            rig.wait_ready(rig.server, f"http://{probes}")
        workers = rig.children()
        rig.logs("Run `hopcount migrate`")
        rig.logs("redirect-1: Only cached links redirect for now. The link database is not migr")
        assert rig.visit(code).status_code == 503
        postgres(url, f"UPDATE alembic_version SET version_num = '{version}'")
        eventually(lambda: rig.visit(code).status_code, 302)
        eventually(lambda: readiness(f"http://{probes}"), ["ready"])
        assert rig.children() == workers, "they began with the secret from the data folder"
        assert "Traceback" not in rig.log, rig.log


def test_with_every_store_away_a_restart_serves_from_disk_and_undoes_no_edit(servers, tmp_path):
    old, new = "https://example.com/old", "https://example.com/new"
    with Rig(tmp_path, **servers.settings(), KAFKA_PARTITIONS=1) as rig:
        rig.start()
        edited, deleted, unvisited = (rig.shorten(old)["code"] for _ in range(3))
        load = Load(rig).send(1)
        assert rig.destinations(edited) == rig.destinations(deleted) == {old}
        eventually(lambda: len(rig.routes_on_disk()), 3)
        rig.api.ok("DELETE", f"/urls/{deleted}")
        rig.edit(edited, new)
        with ExitStack() as away:
            for name in ("postgres", "redis", "kafka", "clickhouse"):
                away.enter_context(frozen(servers, name))
            send([rig.server.pid, *rig.children().values()], signal.SIGKILL)
            rig.server.wait()
            rig.start()
            for code, place in ((edited, new), (deleted, 410), (unvisited, 503)):
                assert rig.destinations(code) == {place}
            assert len(load.send(20).answered) == 21
        eventually(lambda: rig.destinations(unvisited), {old})
        eventually(lambda: readiness(rig.api_url), ["ready"], seconds=120)
        rig.edit(edited, old)
        rig.check(load)
        assert "Traceback" not in rig.log, rig.log

"""A whole install whose history lies on two shards, behind a round-robin balancer."""

import json
import time
from collections import Counter
from datetime import UTC, datetime, timedelta

from tests.backup.views import hits, members
from tests.faults.load import Load
from tests.faults.outages import down, lasting
from tests.install import CHROME, Install, eventually, totals


class Poller:
    def __init__(self, install, code):
        self.install, self.code, self.cursor, self.seen = install, code, None, []

    def poll(self):
        """Returns how many it has seen."""
        more = True
        while more:
            page = self.install.api.ok(
                "GET", "/clicks", code=self.code, bots="true", cursor=self.cursor
            )
            self.seen += page["items"]
            self.cursor, more = page["next"], page["more"]
        return len(self.seen)


def import_clicks(install, code, days):
    today = datetime.now(UTC).replace(hour=0, minute=0, second=0, microsecond=0)
    clicks = [
        {"code": code, "time": (today - timedelta(day)).isoformat(), "user_agent": CHROME}
        for day in days
    ]
    answer = install.api.post("/clicks", data="\n".join(map(json.dumps, clicks)))
    assert answer.ok, answer.text


def test_each_click_is_stored_and_polled_once_though_a_shard_is_killed(rig, servers):
    with Load(rig) as load:
        poller = Poller(rig, load.code)
        eventually(lambda: poller.poll() > 50, seconds=120)
        with down(servers, "clickhouse-2"), lasting():
            for path in ("/clicks", f"/urls/{load.code}/stats", "/stats"):
                assert rig.api.get(path).status_code == 503
        end = time.monotonic() + 3
        while time.monotonic() < end:
            poller.poll()
    rig.check(load)
    poller.poll()
    assert Counter(int(click["utm_content"]) for click in poller.seen) == rig.stored(load)


def test_imports_and_erasing(rig):
    kept, erased = rig.shorten(tags=["kept"]), rig.shorten(external_id="someone")
    for _ in ("once", "again"):
        for link in (kept, erased):
            import_clicks(rig, link["code"], range(1, 61))
    assert totals(rig.stats(erased["code"])) == totals(rig.live(erased["code"])) == (60, 0)
    link_id = rig.link_id(erased["code"])
    rig.api.ok("POST", "/erasures", {"external_id": "someone"})
    assert not rig.sql(f"SELECT 1 FROM stored_hits WHERE link_id = {link_id}")
    assert not rig.sql("SELECT 1 FROM stored_links WHERE external_id = 'someone'")
    eventually(lambda: rig.api.ok("GET", "/stats", tag="kept")["clicks"], 60)
    query = "SELECT count() FROM clicks JOIN links ON links.id = link_id WHERE has(tags, 'kept')"
    assert rig.api.ok("POST", "/sql", {"query": query})["rows"] == [[60]]


def test_a_backup_restores_into_other_shards_where_retention_goes_on(rig, servers, tmp_path):
    code = rig.shorten()["code"]
    import_clicks(rig, code, [*range(1, 21), *range(40, 60)])
    rig.visit(code)
    rig.run("backup", tmp_path / "first.tar.gz")
    before = Poller(rig, code)
    assert before.poll() == 41
    settings = servers.settings() | {"REDIS_URL": None, "KAFKA_URL": None}
    with Install(tmp_path, **settings, API_KEY=rig.key, WORKERS=1) as target:
        target.run("restore", "first.tar.gz")
        target.run("backup", "second.tar.gz")
        first, second = (members(name=tmp_path / f"{n}.tar.gz") for n in ("first", "second"))
        assert hits(first) == hits(second)
        target.start(HISTORY_DAYS=30).counted(code, 21)
        after = Poller(target, code)
        assert after.poll() == 21
        assert after.seen == [click for click in before.seen if click in after.seen]

"""A standby is promoted that lacks the primary's last commits, which had been confirmed."""

import signal
from contextlib import suppress
from types import SimpleNamespace

import pytest

from links.routing.routes import StoredRoutes
from schemas.problems import Unavailable
from tests.failover.rig import ReplicatedRig, database_at
from tests.faults.outages import send
from tests.faults.rig import WAIT_SECONDS
from tests.install import eventually
from tests.servers import postgres

KEPT, LOST = "https://example.com/kept", "https://example.com/lost"
COPY = "SELECT code, long_url FROM links WHERE deleted_at IS NULL"


def cached(rig):
    """The destinations on disk, and those in Redis."""
    return [{route.url for route in held} for held in (rig.routes_on_disk(), rig.routes_in_redis())]


@pytest.fixture(scope="module")
def loss(servers, tmp_path_factory):
    settings = servers.settings() | {"KAFKA_URL": None}
    url = settings["DATABASE_URL"]
    settings["DATABASE_URL"] += "&synchronous_commit=local"  # As with no synchronous standby.
    with ReplicatedRig(tmp_path_factory.mktemp("loss"), **settings) as rig:
        rig.start()
        for alias in ("untouched", "edited", "deleted"):
            rig.shorten(KEPT, custom_alias=alias)
        postgres(url, "UPDATE install SET id = id")  # Returns once the standby has all that.
        old = servers.leader("postgres")
        patroni, *server = servers.members()[old]["pids"]
        # A stopped sender keeps its slot, so its standby cannot connect anew.
        stopped = [
            patroni,
            *(pid for [pid] in postgres(url, "SELECT pid FROM pg_stat_replication")),
        ]
        try:
            send(stopped, signal.SIGSTOP)
            codes = [rig.shorten(LOST)["code"] for _ in range(20)]  # The lease is lost too.
            rig.api.ok("DELETE", "/urls/deleted")
            rig.edit("edited", LOST)
            for code, place in ((codes[0], LOST), ("deleted", 410), ("untouched", KEPT)):
                assert rig.destinations(code) == {place}
            eventually(lambda: all(LOST in held for held in cached(rig)))
            copied = {"untouched": KEPT} | dict.fromkeys(["edited", *codes], LOST)
            eventually(lambda: dict(rig.sql(COPY)), copied)

            servers.freeze(old)
            eventually(lambda: rig.destinations("edited"), {KEPT}, seconds=WAIT_SECONDS)
            yield SimpleNamespace(
                rig=rig, codes=codes, url=url, old=old, server=set(server) - set(stopped)
            )
            assert "Traceback" not in rig.log, rig.log
        finally:
            servers.kill(old)
            servers.start("postgres")


def test_no_cache_keeps_what_was_lost(loss):
    rig = loss.rig
    for code, place in ((loss.codes[0], 404), ("deleted", KEPT), ("untouched", KEPT)):
        assert rig.destinations(code) == {place}
    eventually(lambda: cached(rig), [{KEPT}, {KEPT}])
    eventually(lambda: dict(rig.sql(COPY)), dict.fromkeys(["untouched", "edited", "deleted"], KEPT))


def test_no_code_is_issued_again(loss):
    rig = loss.rig
    rig.kill("api")  # With the rest of its lease.
    codes = {rig.shorten(KEPT)["code"] for _ in loss.codes}
    assert len(codes - set(loss.codes)) == len(loss.codes)


async def test_a_worker_does_not_follow_an_old_primary_that_wakes(loss, servers):
    members = servers.members()
    names = sorted((n for n in members if n.startswith("postgres-")), key=loss.old.__ne__)
    ports = [members[name]["ports"][0] for name in names]
    async with database_at(loss.url, ports[1:]) as database:
        seen = (await StoredRoutes(database).news(None)).standing.revision
    send(loss.server, signal.SIGCONT)  # But not its Patroni, which would demote it.
    async with database_at(loss.url, ports[:1]) as database:
        with pytest.raises(Unavailable):
            await StoredRoutes(database, 1).news(seen)
    async with database_at(loss.url, ports) as database:
        with suppress(Unavailable):
            await StoredRoutes(database, 1).news(seen)
        assert (await StoredRoutes(database).look_up(["/edited"])).revision >= seen

"""SIGTERM ends everything within 10 s, the limit in `Install.stop`, and loses nothing."""

import os
import signal
import time
from contextlib import ExitStack
from pathlib import Path

import pytest

from tests.faults.load import Load
from tests.faults.outages import down, frozen
from tests.install import eventually


def stops_cleanly(rig):
    children = rig.children().values()
    assert rig.stop() == 0
    assert not [pid for pid in children if Path(f"/proc/{pid}").exists()]


def test_embedded_under_load(embedded):
    with Load(embedded) as load:
        stops_cleanly(embedded)
        embedded.start()
    embedded.check(load, kills=1)


def test_with_the_stores_up_and_then_during_start_up(cluster, servers):
    with Load(cluster) as load:
        stops_cleanly(cluster)
        with frozen(servers, "clickhouse"):  # Before it has children.
            cluster.server = cluster.spawn("serve")
            time.sleep(2)
            assert cluster.stop() in (0, -signal.SIGTERM)
        cluster.server = cluster.spawn("serve")
        load.goes_on(1)  # The workers are up, and the agents are still joining.
        stops_cleanly(cluster)
        cluster.start()
    cluster.check(load, kills=3)


@pytest.mark.parametrize(("outage", "drain"), [(down, False), (frozen, True)])
def test_with_every_store_away(cluster, servers, outage, drain):
    with ExitStack() as outages:
        outages.enter_context(outage(servers, "redis"))  # First, as a kill takes its counts along.
        with Load(cluster) as load:
            # Kafka last, so that the agents stall in a batch.
            for name in ("replica", "postgres", "clickhouse", "kafka"):
                outages.enter_context(outage(servers, name))
                load.goes_on(20)
        stops_cleanly(cluster)
        left = cluster.segments()
        assert left
        if not drain:
            refused = cluster.run("drain", check=False)
            assert refused.returncode == 1 and "Kafka at" in refused.stderr
            assert cluster.segments() == left
    if drain:
        assert f"Shipped {len(left)} segments" in cluster.run("drain").stdout
        assert not cluster.segments()
    cluster.start().check(load)


def test_drain_of_an_embedded_spool_with_a_torn_record(embedded):
    load = Load(embedded)
    os.kill(embedded.children()["api"], signal.SIGSTOP)  # It ships, and now ignores SIGTERM too.
    load.send(50)
    stops_cleanly(embedded)
    with embedded.segments()[-1].open("ab") as file:
        file.write(b'[1,1700000000000,"81.')
    assert "Shipped" in embedded.run("drain").stdout
    assert not embedded.segments()
    embedded.start().check(load)


def test_while_the_children_are_still_importing(embedded):
    embedded.stop()
    embedded.server = embedded.spawn("serve")
    eventually(embedded.children, seconds=120)
    stops_cleanly(embedded)

"""Kafka, ClickHouse or Redis is gone or frozen: redirects go on, and the counts catch up."""

import signal
import time
from pathlib import Path
from statistics import median

import pytest

from schemas.segment import Enriched
from tests.faults.load import Load
from tests.faults.outages import down, frozen, lasting, send
from tests.faults.rig import WAIT_SECONDS, people_and_bots
from tests.install import eventually, totals

both_ways = pytest.mark.parametrize("outage", [down, frozen])


def descriptors(pid):
    return len(list(Path(f"/proc/{pid}/fd").iterdir()))


def summary(latencies):
    p50, p99 = median(latencies), latencies[len(latencies) * 99 // 100]
    return f"{len(latencies)} requests, p50 {p50 * 1000:.2f} ms, p99 {p99 * 1000:.2f} ms"


@both_ways
def test_kafka(cluster, servers, outage):
    since, shipper = len(cluster.log), cluster.children()["ship"]
    with Load(cluster) as load:
        with lasting():
            load.goes_on()
        before = descriptors(shipper)
        with outage(servers, "kafka"):
            began = time.monotonic()
            with lasting():
                cluster.logs("Clicks wait in the spool", since)
                eventually(lambda: "kafka_down" in cluster.warnings(), seconds=WAIT_SECONDS)
                load.goes_on()
            ended = time.monotonic()
            assert cluster.metric("hopcount_spool_segments") > 1
            assert cluster.metric("hopcount_spool_bytes") > 0
            assert cluster.metric("hopcount_spool_age_seconds") > 1
            assert cluster.metric("hopcount_store_up", store="kafka") == 0
            assert cluster.stats(load.code)["notes"]
    during = load.latencies(began, ended)
    print(f"Before: {summary(load.latencies(0, began))}. During: {summary(during)}.")
    assert median(during) < 0.5  # Any wait for Kafka would take seconds.
    cluster.check(load)
    eventually(lambda: descriptors(shipper) <= before + 4)
    eventually(lambda: cluster.warnings() - {"dead_letters"}, set())  # Other tests leave some.


@both_ways
def test_clickhouse(cluster, servers, outage):
    load = Load(cluster)
    link = cluster.link_id(load.code)
    with outage(servers, "clickhouse"):
        with load, lasting():
            eventually(lambda: cluster.metric("hopcount_consumer_lag", stage="store") > 5)
        cluster.settle(["enrich", "count"])
        expected = people_and_bots(load.answered)
        cluster.check_redis(link, expected)
        eventually(lambda: totals(cluster.live(load.code)), expected)
        assert not cluster.live(load.code)["complete"]
    cluster.check(load)


@both_ways
def test_redis(cluster, servers, outage):
    load = Load(cluster)  # Not cached yet, so the look-up meets the outage.
    with outage(servers, "redis"):
        with load, lasting():
            assert cluster.visit(cluster.shorten()["code"]).status_code == 302
            eventually(lambda: "redis_down" in cluster.warnings())
        cluster.settle(["enrich", "store"])
        cluster.check_reports(load.code, cluster.check_history(load))
    cluster.check(load)


def test_a_backlog_larger_than_the_agents_buffers(cluster, servers):
    load = Load(cluster)
    with frozen(servers, "clickhouse"), frozen(servers, "redis"):
        cluster.kafka(
            lambda kafka: kafka.send("clicks.enriched", [Enriched(1, []).encode()] * 3000)
        )
        load.send(100)
    cluster.check(load)


def test_agents_that_restart_while_kafka_is_away_wait_for_it(cluster, servers):
    since = len(cluster.log)
    with Load(cluster) as load, down(servers, "kafka"):
        children = cluster.children()
        send([children["stream-store"], children["ship"]], signal.SIGKILL)
        cluster.logs("stream-store: Clicks wait in Kafka", since)
    cluster.check(load)

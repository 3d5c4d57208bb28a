"""Partitions change hands under load."""

import os
import signal

from streams.kafka import STAGES
from tests.faults.load import Load
from tests.faults.rig import WAIT_SECONDS, scrape
from tests.install import eventually, free_port


def test_a_second_worker_joins_each_group_and_leaves(cluster):
    probes = f"127.0.0.1:{free_port()}"

    def stages_at_work():
        samples = scrape(f"http://{probes}")
        return {s.labels["stage"] for s in samples if s.name == "hopcount_stream_clicks_total"}

    with Load(cluster) as load:
        second = cluster.spawn("stream", PROBE_LISTEN=probes)
        try:
            # The first agents each hold a written batch while its partitions may be taken away.
            with cluster.sabotage(f"hold-commits.{cluster.server.pid}"):
                cluster.wait_ready(second, f"http://{probes}")
            eventually(stages_at_work, set(STAGES), seconds=WAIT_SECONDS)
            load.goes_on()
            # Two of its agents say goodbye, and one just vanishes.
            os.kill(cluster.children(second)["stream-store"], signal.SIGKILL)
        finally:
            second.terminate()
            second.wait(10)
        load.goes_on()
    cluster.check(load)


def test_a_record_that_faust_drops_is_fetched_again(cluster):
    """Once with later records behind it, and once as the last of a quiet topic."""
    with Load(cluster) as busy, cluster.sabotage("skip.stream-store"):
        cluster.logs("The store agent was not given a record")
    cluster.check(busy)
    with cluster.restarting("stream-enrich"), cluster.sabotage("skip.stream-enrich"):
        quiet = Load(cluster).send(1)
        cluster.check(quiet)

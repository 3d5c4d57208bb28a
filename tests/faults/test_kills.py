"""kill -9: nothing is lost or doubled, and it all comes back by itself."""

import os
import signal
import time

import pytest

from hopcount.runtime.watchdog import FROZEN_SECONDS
from tests.faults.load import Load
from tests.faults.outages import send

AGENTS = ("stream-enrich", "stream-count", "stream-store")


def test_redirect_workers(rig):
    with Load(rig) as load:
        for worker in ("redirect-1", "redirect-2"):
            rig.kill(worker)
            load.goes_on()
    assert load.in_flight, "the kills met no connection"
    rig.check(load, kills=2)


def test_the_shipper_and_every_agent_at_once(cluster):
    with Load(cluster) as load:
        children = cluster.children()
        with cluster.restarting("ship"):
            send([children[role] for role in ("ship", *AGENTS)], signal.SIGKILL)
    cluster.check(load)


@pytest.mark.parametrize("role", ["ship", *AGENTS])
def test_between_write_and_commit(cluster, role):
    with Load(cluster) as load:
        cluster.kill_between_write_and_ack(role)
    cluster.check(load)


def test_the_embedded_shipper_between_write_and_delete(embedded):
    with Load(embedded) as load:
        embedded.kill_between_write_and_ack("api")
    embedded.check(load)


@pytest.mark.parametrize("victims", ["every process", "the supervisor"])
def test_the_whole_embedded_server(embedded, victims):
    with Load(embedded) as load:
        load.goes_on(100)
        children = embedded.children().values() if victims == "every process" else ()
        send([embedded.server.pid, *children], signal.SIGKILL)
        embedded.stop(signal.SIGKILL)
        embedded.start()
    embedded.check(load, kills=1)


def test_a_frozen_worker_is_replaced_and_its_queue_is_served(embedded):
    load, since = Load(embedded), len(embedded.log)
    with embedded.restarting("redirect-1") as worker:
        os.kill(worker, signal.SIGSTOP)
        for _ in range(30):  # A connection each, so that some queue on its socket.
            load.send(1)
    assert len(load.answered) == 30
    assert "redirect-1 is frozen" in embedded.log[since:]
    embedded.check(load)


def test_a_pause_of_the_whole_server_kills_nothing(embedded):
    children = embedded.children()
    everyone = [embedded.server.pid, *children.values()]
    send(everyone, signal.SIGSTOP)
    time.sleep(FROZEN_SECONDS + 1)
    send(everyone, signal.SIGCONT)
    time.sleep(1)
    embedded.check(Load(embedded).send(5))
    assert embedded.children() == children

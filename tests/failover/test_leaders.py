"""Each store loses its leader under load. `-rP` shows how long each kind of work paused."""

import time

import pytest

from tests.failover.faults import Faults
from tests.failover.rig import Traffic


@pytest.mark.parametrize("fault", [Faults.kill, Faults.freeze])
def test_work_resumes_without_the_leaders_and_goes_on_as_they_return(rig, servers, fault):
    with Faults(servers) as faults:
        with Traffic(rig).running() as traffic:
            for store in ("redis", "kafka", "postgres"):
                began, old = time.monotonic(), fault(faults, store)
                assert servers.leader(store) != old
                traffic.goes_on()
                print(f"Longest pauses without {old}: {traffic.pauses(began)}")
        traffic.check()

        with Traffic(rig).running() as traffic:
            began = time.monotonic()
            faults.mend()
            traffic.goes_on()
            print(f"Longest pauses as they return: {traffic.pauses(began)}")
        traffic.check()

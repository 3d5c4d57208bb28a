"""Each store loses its leader under load. `-rP` shows how long each kind of work paused."""

import pytest

from tests.failover.faults import frozen, killed
from tests.failover.rig import Traffic


@pytest.mark.parametrize("fault", [killed, frozen])
@pytest.mark.parametrize("store", ["postgres", "redis", "kafka"])
def test_work_resumes_without_the_leader_and_goes_on_when_it_is_back(rig, servers, store, fault):
    with Traffic(rig).running() as traffic:
        with fault(servers, store) as old:
            traffic.goes_on()
            assert servers.leader(store) != old
        traffic.goes_on()
    expected = traffic.check()
    if store != "redis":  # Whose last counts may die with it.
        rig.check_redis(rig.link_id(traffic.load.code), expected)

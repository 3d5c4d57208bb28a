import pytest

from tests.failover.rig import ReplicatedRig
from tests.servers import temporary_servers


@pytest.fixture(scope="package")
def servers():
    """Here, the replicated ones."""
    with temporary_servers(replicated=True) as running:
        yield running


@pytest.fixture(scope="package")
def running_rig(servers, tmp_path_factory):
    with ReplicatedRig(tmp_path_factory.mktemp("replicated"), **servers.settings()) as rig:
        yield rig.start()


@pytest.fixture
def rig(running_rig):
    with running_rig.logging_none_of(running_rig.password):
        yield running_rig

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
    since = len(running_rig.log)
    yield running_rig
    log = running_rig.log[since:]
    print(log)
    assert "Traceback" not in log
    assert running_rig.password not in log

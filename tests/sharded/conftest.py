import pytest
from redis import RedisCluster

from tests.faults.rig import Rig
from tests.servers import temporary_servers


@pytest.fixture(scope="package")
def servers():
    """Here, the sharded ones."""
    with temporary_servers(sharded=True) as running:
        yield running


@pytest.fixture(scope="package")
def running_rig(servers, tmp_path_factory):
    with (
        Rig(tmp_path_factory.mktemp("sharded"), **servers.settings(), WORKERS=1) as rig,
        RedisCluster.from_url(rig.settings["REDIS_URL"], socket_timeout=30) as rig.redis,
    ):
        yield rig.start()


@pytest.fixture
def rig(running_rig):
    with running_rig.logging_none_of():
        yield running_rig

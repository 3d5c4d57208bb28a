import pytest

from tests.edge.edges import Edge
from tests.faults.rig import Rig
from tests.relay import Relay, certificate


@pytest.fixture(scope="package")
def tls(tmp_path_factory):
    return certificate(tmp_path_factory.mktemp("tls"))


@pytest.fixture(scope="package")
def origin(shape, tmp_path_factory):
    with Rig(tmp_path_factory.mktemp("origin"), **shape(), WORKERS=1) as rig:
        yield rig.start()
        assert "Traceback" not in rig.log, rig.log


@pytest.fixture
def way(origin, tls):
    with Relay(origin.api_url, round_trip=0.02, tls=tls) as relay:
        yield relay


@pytest.fixture
def edge(origin, way, tls, tmp_path):
    """Not started yet. Its key is revoked afterwards, which takes it off the list."""
    with Edge(tmp_path, origin, way.url, tls) as install:
        yield install
        origin.api.delete(f"/keys/{install.name}")
        log = install.log if install.server else ""
        print(log)
        assert "Traceback" not in log and install.key not in log

from urllib.parse import urlsplit

import pytest

from tests.faults.load import NETWORK
from tests.faults.rig import Rig
from tests.visitors import geo_files


def _one_test(rig):
    if not rig.server or rig.server.poll() is not None:
        rig.start()
    passwords = [urlsplit(str(value)).password for value in rig.settings.values()]
    with rig.logging_none_of(NETWORK, rig.key, *passwords):
        yield rig


@pytest.fixture(scope="package")
def cluster_rig(servers, tmp_path_factory):
    folder, settings = tmp_path_factory.mktemp("cluster"), servers.settings()
    servers.start("replica")
    try:
        replica = urlsplit((servers.folder / "replica.url").read_text().strip())
        database = urlsplit(settings["DATABASE_URL"]).path
        settings["DATABASE_REPLICA_URL"] = replica._replace(path=database).geturl()
        settings["GEOIP_DB"] = geo_files.one_city(folder / "first.mmdb", "London")
        with Rig(folder, **settings) as rig:
            yield rig
    finally:
        servers.kill("replica")


@pytest.fixture(scope="package")
def embedded_rig(tmp_path_factory):
    with Rig(tmp_path_factory.mktemp("embedded")) as rig:
        yield rig


@pytest.fixture
def cluster(cluster_rig):
    """One running install for the whole suite, with all five servers behind it."""
    yield from _one_test(cluster_rig)


@pytest.fixture
def embedded(embedded_rig):
    yield from _one_test(embedded_rig)


@pytest.fixture(params=["embedded", "cluster"])
def rig(request):
    return request.getfixturevalue(request.param)

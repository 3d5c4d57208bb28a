import os
import tempfile
from functools import partial

import pytest
from hypothesis import HealthCheck, settings

from tests.install import ROOT, Install
from tests.servers import NO_CITUS, temporary_servers

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")

_SHARDED = bool(os.environ.get("HOPCOUNT_TEST_SHARDED"))
# Fixtures, between files.
_SHARING = {"backup", "dashboard", "failover", "faults", "history", "sharded", "team", "transfer"}
# They go first, so that all end together.
_SLOW = {"backup", "dashboard", "edge", "failover", "faults", "running", "sharded"}


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Marks each test by what it needs, and groups those that share an install or an engine."""
    items.sort(key=lambda item: item.path.parent.name not in _SLOW)
    for item in items:
        parameters = getattr(item, "callspec", None) and item.callspec.params.values()
        cluster = "servers" in item.fixturenames or any(p == "cluster" for p in parameters or ())
        if cluster:
            item.add_marker("servers")
        if "browser" in item.fixturenames:
            item.add_marker("browser")
        if not item.get_closest_marker("xdist_group"):
            folder = item.path.parent.name
            shared = folder if folder in _SHARING else f"{folder}-{item.path.stem}"
            shared = "hop" if "hop" in item.fixturenames else shared
            item.add_marker(
                pytest.mark.xdist_group(f"{shared}-{'cluster' if cluster else 'embedded'}")
            )


def _refuse_skips(report):
    if os.environ.get("CI") and report.skipped and not hasattr(report, "wasxfail"):
        if NO_CITUS in report.longrepr[2]:  # No package offers it.
            return report
        report.outcome, report.longrepr = "failed", f"CI allows no skips: {report.longrepr[2]}"
    return report


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport():
    return _refuse_skips((yield))


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_make_collect_report():
    return _refuse_skips((yield))


@pytest.fixture(scope="session")
def shared_data():
    folder = ROOT.parent / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("real traffic and exports in ../shared/data, which is not part of the project")
    return folder


@pytest.fixture(scope="session")
def servers():
    with temporary_servers(sharded=_SHARDED) as running:
        yield running


def _distributed(servers):
    settings = servers.settings()
    with tempfile.TemporaryDirectory() as folder, Install(folder, **settings) as install:
        install.run("migrate", "--shard")
    return settings


@pytest.fixture(scope="session", params=["embedded", "cluster"])
def shape(request):
    """Call it for the settings of a fresh install in each shape."""
    if request.param == "embedded":
        return dict
    servers = request.getfixturevalue("servers")
    return partial(_distributed, servers) if servers.has_citus else servers.settings


@pytest.fixture(scope="session")
def hop(shape, tmp_path_factory):
    """A running install in each shape, shared by all tests that only add to it."""
    settings = {
        "ALLOWED_SCHEMES": "tel,myapp",
        "TRUSTED_PROXIES": "127.0.0.1,10.0.0.0/8",
        "CREATE_RATE": "1000000/minute",
    }
    with Install(tmp_path_factory.mktemp("hop"), **shape(), **settings) as install:
        yield install.start()
        assert "Traceback" not in install.log, install.log


@pytest.fixture
def fresh(tmp_path):
    """An embedded install of this test's own, not started yet."""
    with Install(tmp_path / "install") as install:
        yield install

import secrets

import pytest

from tests.install import Install
from tests.receiver import Receiver
from tests.team.spaces import Space


@pytest.fixture(scope="package")
def site(shape, tmp_path_factory):
    """An install with many workspaces, in each shape."""
    settings = {**shape(), "WORKERS": 1, "OUTBOUND_NETWORKS": "127.0.0.1", "CHECK_SECONDS": 2}
    with Install(tmp_path_factory.mktemp("team"), **settings, ALLOWED_SCHEMES="tel") as install:
        yield install.start()
        assert "Traceback" not in install.log, install.log


@pytest.fixture
def new_space(site):
    def make():
        slug = site.api.ok("POST", "/workspaces", {"slug": f"w{secrets.token_hex(4)}"})["slug"]
        return Space(site, slug)

    return make


@pytest.fixture
def space(new_space):
    return new_space()


@pytest.fixture
def receiver():
    with Receiver() as listening:
        yield listening

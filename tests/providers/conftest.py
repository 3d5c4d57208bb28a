import shutil
import tempfile
from pathlib import Path

import pytest

from tests.servers import Servers


@pytest.fixture(scope="module")
def servers(request):
    """Here, only the one that the module names as its SERVER."""
    folder = Path(tempfile.mkdtemp(prefix="hopcount-provider-"))
    try:
        with Servers(folder, only=request.module.SERVER) as running:
            yield running
    finally:
        shutil.rmtree(folder)

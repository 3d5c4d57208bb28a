import os
import shutil
import subprocess
import sys

import pytest

from tests.install import ROOT


@pytest.mark.servers
def test_a_short_soak():
    if os.geteuid() or not shutil.which("nft"):
        pytest.skip("needs root and nftables, for partitions")
    command = [sys.executable, "-m", "tests.soak", "--minutes=1.5", "--seed=1"]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    for fault in ("kill", "freeze", "partition"):
        assert f"'{fault}': " in done.stdout

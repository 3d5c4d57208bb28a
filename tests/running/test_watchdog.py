"""Which silent processes count as frozen."""

import asyncio
import os
import subprocess
import sys
from contextlib import ExitStack

import pytest

from hopcount.runtime import watchdog

SPIN = "while True: pass"


@pytest.fixture
def run(monkeypatch):
    monkeypatch.setattr(watchdog, "FROZEN_SECONDS", 1)
    with ExitStack() as stack:

        def start(code):
            process = stack.enter_context(subprocess.Popen([sys.executable, "-Sc", code]))
            stack.callback(process.kill)
            return process.pid

        yield start


async def silence():
    await asyncio.Event().wait()


@pytest.mark.parametrize("code", [SPIN, "import time; time.sleep(600)"])
async def test_a_blocked_loop_is_frozen(run, code):
    watching = asyncio.create_task(watchdog.until_frozen(run(code), silence))
    assert await asyncio.wait([watching], timeout=60) == ({watching}, set())
    watching.result()


async def test_one_that_gets_no_core_is_not(run):
    starved, rival, core = run(SPIN), run(SPIN), {min(os.sched_getaffinity(0))}
    for pid in (starved, rival):
        os.sched_setaffinity(pid, core)
    os.setpriority(os.PRIO_PROCESS, starved, 19)
    with pytest.raises(TimeoutError):
        await asyncio.wait_for(watchdog.until_frozen(starved, silence), 3)

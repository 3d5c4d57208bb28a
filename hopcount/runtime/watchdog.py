"""Telling a frozen worker from one that is only kept waiting.

The clock cannot: a worker is also silent while the machine is overloaded or paused. So silence
counts only while the worker is seen stopped or asleep, or by the processor time that it uses up.
"""

import asyncio
import os
from collections.abc import Callable, Coroutine
from contextlib import suppress
from pathlib import Path

FROZEN_SECONDS = 3
_LOOK_SECONDS = 0.5


def _fields(folder: Path) -> list[str]:
    return (folder / "stat").read_text().rpartition(")")[2].split()


def _look(pid: int) -> tuple[set[str], float]:
    """The states of its threads, and the processor time of them all."""
    folder, states = Path(f"/proc/{pid}"), set()
    for thread in (folder / "task").iterdir():
        with suppress(OSError):
            states.add(_fields(thread)[0])
    return states, sum(map(int, _fields(folder)[11:13])) / os.sysconf("SC_CLK_TCK")


async def until_frozen(pid: int, ask: Callable[[], Coroutine[None, None, bool]]) -> None:
    """`ask` waits for the worker's answer, and is False if it cannot be asked, as at its start."""
    silent, used_before = 0.0, None
    asking = asyncio.create_task(ask())
    try:
        while silent < FROZEN_SECONDS:
            await asyncio.sleep(_LOOK_SECONDS)
            if asking.done() and asking.result():
                silent, used_before = 0, None
            else:
                with suppress(OSError):
                    states, used = _look(pid)
                    if "T" in states:
                        silent += _LOOK_SECONDS
                    elif asking.done():
                        silent = 0
                    elif states & {"R", "D"}:  # It may be waiting for a core or for the disk.
                        silent += min(used - (used_before or used), _LOOK_SECONDS)
                    else:
                        silent += _LOOK_SECONDS
                    used_before = used
            if asking.done():
                asking = asyncio.create_task(ask())
    finally:
        asking.cancel()

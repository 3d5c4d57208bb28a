"""The entry point of a supervised process. Its arguments are NAME SOCKET FOLDER NAMES."""

import asyncio
import logging
import os
import shutil
import signal
import sys
import threading
from importlib import import_module
from pathlib import Path

import uvloop

from hopcount import settings
from hopcount.runtime import logs
from hopcount.runtime.roles import Child
from resilience.connections import allow_open_files
from schemas.problems import Problem


def _die_with_parent(run_folder: Path) -> None:
    os.read(sys.stdin.fileno(), 1)
    shutil.rmtree(run_folder, ignore_errors=True)
    os._exit(1)  # Every role is safe to kill, and the next server is waiting for our ports.


async def _run(child: Child) -> None:
    role = import_module(f"hopcount.runtime.roles.{child.name.partition('-')[0]}")
    task = asyncio.create_task(role.run(child))
    asyncio.get_running_loop().add_signal_handler(
        signal.SIGTERM, lambda: task.cancelling() or task.cancel()
    )
    await asyncio.wait([task])
    error = None if task.cancelled() else task.exception()
    while isinstance(error, ExceptionGroup):
        error = error.exceptions[0]
    if error:
        logging.error("%s", error, exc_info=None if isinstance(error, Problem) else error)
    os._exit(1 if error else 0)  # Threads that wait on a dead server would hold up the exit.


def main() -> None:
    name, listener, run_folder, names = sys.argv[1:]
    # The terminal sends these to us all, but the supervisor decides the order of stopping.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    secret = bytes.fromhex(sys.stdin.readline())
    threading.Thread(target=_die_with_parent, args=[Path(run_folder)], daemon=True).start()
    child = Child(name, settings.load(), int(listener), Path(run_folder), names.split(","), secret)
    logs.configure(name, child.settings.log_level)
    allow_open_files()
    uvloop.run(_run(child))


if __name__ == "__main__":
    main()

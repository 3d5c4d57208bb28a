"""The entry point of a supervised process. Its arguments are NAME SOCKET FOLDER NAMES."""

import asyncio
import logging
import os
import shutil
import signal
import sys
import threading
from concurrent.futures import Future
from importlib import import_module
from pathlib import Path
from types import ModuleType

import uvloop

from hopcount import settings
from hopcount.runtime import logs
from hopcount.runtime.processes import announce_loaded
from hopcount.runtime.roles import Child
from resilience.connections import allow_open_files, handing_over
from schemas.problems import Problem


def _follow_parent(secret: Future[bytes], run_folder: Path) -> None:
    """It sends the secret when we may begin, and nothing more until it dies."""
    while line := os.read(sys.stdin.fileno(), 4096):
        secret.set_result(bytes.fromhex(line.decode()))
    shutil.rmtree(run_folder, ignore_errors=True)
    os._exit(1)  # Every role is safe to kill, and the next server is waiting for our ports.


async def _run(role: ModuleType, child: Child) -> None:
    task = asyncio.create_task(role.run(child))

    def leave(has_successor: bool) -> None:
        (handing_over.set if has_successor else handing_over.clear)()
        if not task.cancelling():
            task.cancel()

    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, leave, False)
    asyncio.get_running_loop().add_signal_handler(signal.SIGUSR1, leave, True)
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
    for number in (signal.SIGINT, signal.SIGHUP, signal.SIGUSR2):
        signal.signal(number, signal.SIG_IGN)
    folder, secret = Path(run_folder), Future[bytes]()
    threading.Thread(target=_follow_parent, args=[secret, folder], daemon=True).start()
    given = settings.load()
    logs.configure(name, given.log_level)
    allow_open_files()
    role = import_module(f"hopcount.runtime.roles.{name.partition('-')[0]}")
    announce_loaded(folder, name)
    child = Child(name, given, int(listener), folder, names.split(","), secret.result())
    if given.database_url:
        from hopcount.runtime.database_guard import guard_database

        guard_database(child)
    uvloop.run(_run(role, child))


if __name__ == "__main__":
    main()

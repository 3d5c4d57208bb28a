"""A server's life: its start, its restarts and its end."""

import asyncio
import logging
import os
import shutil
import signal
import socket
import time
from contextlib import AsyncExitStack
from dataclasses import replace
from pathlib import Path
from tempfile import mkdtemp

from aiohttp import web

from api.connections import serving
from api.probes import probe_routes
from hopcount.runtime import handover, ports, server_files
from hopcount.runtime.backends import Backends
from hopcount.runtime.children import Children
from hopcount.runtime.data_folder import DataFolder
from hopcount.runtime.handover import Handover
from hopcount.runtime.plan import Plan, Role
from hopcount.runtime.preparation import check_geo
from hopcount.runtime.processes import Processes, is_worker
from hopcount.runtime.screening import open_screen
from hopcount.runtime.waiting import Preparation
from hopcount.settings import Settings, unknown_names
from schemas.problems import Problem

log = logging.getLogger(__name__)


async def supervise(settings: Settings, plan: Plan) -> int:
    """Runs the plan until a signal stops it, and returns the exit status."""
    holdings = handover.received()
    async with Backends(settings) as backends:
        if plan.reads_places and (not holdings or holdings.is_trial):
            await check_geo(backends)
        if holdings and holdings.is_trial and "api" in plan.roles:
            await open_screen(backends)  # The old API may be gone before the new one reads them.
    if not holdings:
        holdings = _acquire(settings, plan)
    else:
        # Closing a worker's socket would drop the visitors queued on it, so their number stays.
        workers = {name: Role("LISTEN") for name in holdings.listeners if is_worker(name)}
        others = {name: role for name, role in plan.roles.items() if not is_worker(name)}
        plan = replace(plan, roles=workers | others)
    supervisor = _Supervisor(settings, plan, holdings)
    return 0 if holdings.is_trial else await supervisor.run()


def _acquire(settings: Settings, plan: Plan) -> Handover:
    held = [DataFolder(settings.data_dir).lock()] if plan.locks_folder else []
    wanted = {name: role.port for name, role in plan.roles.items() if role.port}
    if settings.probe_listen:
        wanted["probes"] = "PROBE_LISTEN"
    listeners = ports.bind(settings, wanted)
    return Handover(mkdtemp(prefix="hopcount-"), listeners, held)


class _Supervisor:
    _children: Children

    def __init__(self, settings: Settings, plan: Plan, holdings: Handover) -> None:
        self._settings, self._plan, self._holdings = settings, plan, holdings
        self._processes = Processes(Path(holdings.run_folder), list(plan.roles))
        self._stop, self._changed = asyncio.Event(), asyncio.Event()
        self._preparation = Preparation(settings, plan, self._processes, self._changed.set)
        self._restart_asked = False
        self._exit_code = 0
        self._mistake: Exception | None = None

    async def run(self) -> int:
        holdings = self._holdings
        async with AsyncExitStack() as stack:
            stack.callback(shutil.rmtree, holdings.run_folder, ignore_errors=True)
            if probes := holdings.listeners.get("probes"):
                app = web.Application()
                app.add_routes(probe_routes(self._processes.probed))
                listener = socket.socket(fileno=os.dup(probes))
                await stack.enter_async_context(serving(app, listener, shutdown_timeout=0.1))
            async with asyncio.TaskGroup() as tasks:
                self._children = Children(
                    self._plan.roles, holdings, self._preparation, tasks, self._fail
                )
                self._take_signals()
                servers = DataFolder(self._settings.data_dir).servers
                holdings.server_file = holdings.server_file or server_files.enrol(servers)
                if holdings.server_file:
                    stack.callback(Path(holdings.server_file[0]).unlink, missing_ok=True)
                work = [tasks.create_task(w) for w in (self._preparation.run(), self._direct())]
                await self._stop.wait()
                for task in work:
                    task.cancel()
                await self._children.stop()
        if self._mistake:
            raise self._mistake
        return self._exit_code

    def _take_signals(self) -> None:
        loop = asyncio.get_running_loop()
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            if signal.getsignal(number) != signal.SIG_IGN or number != signal.SIGHUP:
                loop.add_signal_handler(number, self._end)
        loop.add_signal_handler(signal.SIGUSR2, self._ask_for_restart)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, handover.SIGNALS)

    def _end(self) -> None:
        self._children.begin_stopping()
        self._stop.set()

    def _fail(self) -> None:
        self._exit_code = 1
        self._end()

    def _ask_for_restart(self) -> None:
        self._restart_asked = True
        self._changed.set()

    async def _direct(self) -> None:
        """Does one thing at a time, so that a restart never meets a start or another restart."""
        preparation = self._preparation
        mistake = await preparation.first_tries()
        if mistake and not self._holdings.began:
            self._mistake = mistake
            self._fail()
            return
        preparation.keep_trying()
        secret = preparation.secret
        if self._holdings.began:
            self._report(mistake or await self._replace())
        else:
            await self._start()
        while True:
            self._changed.clear()
            self._children.start_due()
            if preparation.secret != secret:
                log.info("The link database has a new secret, so the processes are replaced")
                wanted = preparation.secret
                if failure := await self._replace():
                    log.error("%s", failure)
                    await asyncio.sleep(10)
                else:
                    secret = wanted
            elif not self._restart_asked:
                await self._changed.wait()
            if self._restart_asked:
                self._restart_asked = False
                self._report(await self._restart())

    async def _start(self) -> None:
        for name in unknown_names():
            log.warning("%s is not a setting, and is ignored", name)
        while not self._children.are_ready():
            self._children.start_due()
            await asyncio.sleep(0.05)
        self._plan.on_ready(self._preparation.reasons)
        self._processes.set_started()

    async def _replace(self) -> Exception | None:
        try:
            await self._children.replace()
        except (Problem, OSError) as error:
            return error
        return None

    async def _restart(self) -> Exception | None:
        """If the new code takes over, this does not return, and that code reports."""
        log.info("Restarting")
        self._holdings.began = time.monotonic()
        if not self._plan.reloads:
            return await self._replace()
        try:
            await handover.try_out(self._holdings)
            if self._restart_asked:  # Again, meanwhile. The new code would not know of it.
                self._restart_asked = False
                return await self._restart()
            self._children.write_into(self._holdings)
            handover.hand_over(self._holdings)
        except (Problem, OSError) as error:
            return error

    def _report(self, failure: Exception | None) -> None:
        if failure:
            log.error("The restart failed, and the old workers go on. %s", failure)
        else:
            log.info("Restarted")
        if file := self._holdings.server_file:
            server_files.report(file[1], self._holdings.began, str(failure) if failure else None)

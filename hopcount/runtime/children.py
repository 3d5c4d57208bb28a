"""Running each role in a process of its own, and replacing one that dies, freezes or is old."""

import asyncio
import logging
import signal
import time
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from pathlib import Path

from hopcount.runtime.child_process import ChildProcess
from hopcount.runtime.handover import Handover
from hopcount.runtime.plan import Role
from hopcount.runtime.processes import Processes, is_worker
from hopcount.runtime.waiting import Preparation
from hopcount.runtime.watchdog import until_frozen
from resilience.connections import LEAVING_SECONDS
from schemas.problems import Problem

log = logging.getLogger(__name__)

# Workers stop first, so that their last segment can still be shipped. Together, under 10 s.
_WORKER_SECONDS = 3
_OTHER_SECONDS = 5
_START_SECONDS = 120


class Children:
    def __init__(
        self,
        roles: Mapping[str, Role],
        holdings: Handover,
        preparation: Preparation,
        tasks: asyncio.TaskGroup,
        on_failed_start: Callable[[], None],
    ) -> None:
        self._roles, self._holdings, self._preparation = roles, holdings, preparation
        self._tasks, self._on_failed_start = tasks, on_failed_start
        self._processes = Processes(Path(holdings.run_folder), list(roles))
        self._running: dict[str, ChildProcess] = {}
        self._all: set[ChildProcess] = set()  # Also those that are coming or leaving.
        self._pauses: dict[str, float] = {}
        self._resting: set[str] = set()
        self._stopping = False
        for entry in holdings.running + holdings.leaving:
            child = self._attend(ChildProcess(*entry))
            if entry in holdings.running and child.name in roles:
                self._running[child.name] = child
            else:
                self._dismiss(child)

    def write_into(self, handover: Handover) -> None:
        entries = {child: (child.name, child.pid, child.lifeline) for child in self._all}
        alive = [child for child in entries if child.status is None]
        handover.running = [entries[c] for c in alive if c in self._running.values()]
        handover.leaving = [entries[c] for c in alive if c not in self._running.values()]

    def _due(self) -> list[str]:
        waiting = self._preparation.waiting
        return [name for name, role in self._roles.items() if waiting.isdisjoint(role.needs)]

    def are_ready(self) -> bool:
        children = [self._running.get(name) for name in self._due()]
        return all(child and self._processes.is_ready(child) for child in children)

    def start_due(self) -> None:
        for name in self._due():
            if not (name in self._running or name in self._resting or self._stopping):
                self._appoint(child := self._spawn(name))
                child.begin(self._preparation.secret)

    def _spawn(self, name: str) -> ChildProcess:
        ours = self._holdings
        folder, names = Path(ours.run_folder), list(self._roles)
        return self._attend(
            ChildProcess.spawn(name, ours.listeners.get(name), ours.held, folder, names)
        )

    def _appoint(self, child: ChildProcess) -> ChildProcess | None:
        """Makes it the one that has its name. Returns the one that had it, which now leaves."""
        old, self._running[child.name] = self._running.get(child.name), child
        self._processes.appoint(child)
        if old:
            self._dismiss(old)
        return old

    def _dismiss(self, child: ChildProcess) -> None:
        child.send(signal.SIGUSR1)
        limit = LEAVING_SECONDS + _OTHER_SECONDS
        asyncio.get_running_loop().call_later(limit, child.send, signal.SIGKILL)

    def _attend(self, child: ChildProcess) -> ChildProcess:
        self._all.add(child)
        self._tasks.create_task(self._see_out(child))
        return child

    async def _kill_if_frozen(self, child: ChildProcess) -> None:
        await until_frozen(child.pid, lambda: self._processes.answers(child))
        log.warning("%s is frozen, and is killed", child.name)
        child.send(signal.SIGKILL)

    async def _see_out(self, child: ChildProcess) -> None:
        # Only workers: no visitor waits for the others, and they may rightly be busy for long.
        watching = is_worker(child.name) and self._tasks.create_task(self._kill_if_frozen(child))
        await child.ended.wait()
        if watching:
            watching.cancel()
        self._all.remove(child)
        self._processes.forget(child)
        if self._running.get(child.name) is child and not self._stopping:
            del self._running[child.name]
            self._start_again(child)

    def _start_again(self, child: ChildProcess) -> None:
        name, status = child.name, child.status or 0
        from_outside = status in (-signal.SIGKILL, -signal.SIGTERM, 0)
        if not self._processes.has_started and not from_outside:
            if status < 0:  # Otherwise it has said why.
                log.error("%s crashed as it started: %s", name, signal.strsignal(-status))
            self._on_failed_start()
            return
        at_once = from_outside or time.monotonic() - child.began > 10
        self._pauses[name] = 0 if at_once else min(self._pauses.get(name, 0) * 2 + 0.5, 10)
        log.warning("%s ended with status %d, and starts again", name, status)
        self._resting.add(name)
        asyncio.get_running_loop().call_later(self._pauses[name] + 0.05, self._wake, name)

    def _wake(self, name: str) -> None:
        self._resting.remove(name)
        try:
            self.start_due()
        except OSError as error:
            log.error("%s cannot be started: %s", name, error)
            self._resting.add(name)
            asyncio.get_running_loop().call_later(1, self._wake, name)

    async def replace(self) -> None:
        """Each new child is ready before its old one leaves. None begins until all have loaded."""
        new: list[ChildProcess] = []
        try:
            new.extend(self._spawn(name) for name in self._due())
            await asyncio.gather(*(self._expect(c, self._processes.is_loaded) for c in new))
            # Those that read segments go before those that write them.
            for workers in (False, True):
                group = [child for child in new if is_worker(child.name) == workers]
                ends = await asyncio.gather(*map(self._take_over, group), return_exceptions=True)
                for failure in filter(None, ends):
                    raise failure
        finally:
            for child in new:
                if self._running.get(child.name) is not child and not self._stopping:
                    self._dismiss(child)
        for name in self._running.keys() - {child.name for child in new}:
            self._dismiss(self._running.pop(name))  # The new one starts when its store is back.
        self.start_due()

    async def _take_over(self, child: ChildProcess) -> None:
        alone = self._roles[child.name].holds_history
        if alone and (old := self._appoint(child)):
            await old.ended.wait()
        child.begin(self._preparation.secret)
        # It may be migrating the history, which takes as long as it takes.
        await self._expect(child, self._processes.is_ready, None if alone else _START_SECONDS)
        if not alone:
            self._appoint(child)

    async def _expect(
        self,
        child: ChildProcess,
        state: Callable[[ChildProcess], bool],
        seconds: float | None = _START_SECONDS,
    ) -> None:
        with suppress(TimeoutError):
            if await asyncio.wait_for(child.reaches(state), seconds):
                return
        raise Problem(f"The new {child.name} did not start. The server's log has the cause.")

    def begin_stopping(self) -> None:
        self._stopping = True

    async def stop(self) -> None:
        await _end([child for child in self._all if is_worker(child.name)], _WORKER_SECONDS)
        await _end(list(self._all), _OTHER_SECONDS)


async def _end(children: Collection[ChildProcess], seconds: float) -> None:
    for number in (signal.SIGTERM, signal.SIGKILL):
        for child in children:
            child.send(number)
        with suppress(TimeoutError):
            await asyncio.wait_for(asyncio.gather(*(c.ended.wait() for c in children)), seconds)

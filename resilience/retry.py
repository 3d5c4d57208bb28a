"""Work that goes on through an outage: jobs that repeat, and steps that must not be skipped."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import TypeVar

from prometheus_client import Counter, Gauge

from resilience.outages import Outage
from schemas.problems import Problem

T = TypeVar("T")
Job = Callable[[], Awaitable[object]]

_UP = Gauge("hopcount_job_up", "Whether a background job's last run succeeded", ["task"])
_FAILURES = Counter("hopcount_job_failures", "Runs of a background job that failed", ["task"])


async def every(seconds: float, name: str, job: Job, outage: Outage | None = None) -> None:
    """Runs a job now and then again. One that fails is tried again within a minute."""
    outage = outage or Outage(f"The job {name} waits.", f"The job {name} works again")
    failures = _FAILURES.labels(name)
    while True:
        try:
            await job()
        except Exception as error:
            failures.inc()
            outage.failed(error, traceback=not isinstance(error, Problem | OSError))
        else:
            outage.recovered()
        _UP.labels(name).set(outage.since is None)
        await asyncio.sleep(seconds if outage.since is None else min(max(seconds, 1), 60))


async def until_done(work: Callable[[], Awaitable[T]], consequence: str) -> T:
    """Tries again in place, so that nothing later is acknowledged first.

    Data of a newer release is waited on too: to exit at a start would stop the redirects as well.
    """
    outage = Outage(consequence, "The wait is over")
    while True:
        try:
            result = await work()
        except Problem as error:
            outage.failed(error)
            await asyncio.sleep(1)
        else:
            outage.recovered()
            return result

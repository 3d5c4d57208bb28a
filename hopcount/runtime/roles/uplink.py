"""An edge's shipper. It also tells the origin how the edge stands."""

import asyncio
import socket
from contextlib import suppress
from functools import partial

from prometheus_client import REGISTRY

from hopcount.runtime.backends import Backends
from hopcount.runtime.data_folder import recall
from hopcount.runtime.roles import Child
from links.routing.disk_cache import DiskCache
from resilience.connections import handing_over
from resilience.retry import every
from schemas.edge import REPORT_SECONDS, EdgeReport
from schemas.problems import Unavailable
from spool.folder import backlog
from spool.losses import hand_on
from spool.metrics import SpoolMetrics
from spool.shipper import Shipper

_LAST_PASS_SECONDS = 4


class Uplink:
    def __init__(self, backends: Backends) -> None:
        self._origin, self._folder = backends.origin, backends.folder
        self._id, self._routes = (
            recall(self._folder.edge_file) or "",
            DiskCache(self._folder.routes),
        )
        self.shipper = Shipper(self._folder.spool, self._origin.deliver)
        self.save_losses = partial(hand_on, self._folder.losses, self._origin.save_losses)

    async def report(self, *, leaving: bool = False) -> None:
        # A worker writes each edit there before it serves it.
        standing = await self._routes.standing()
        waiting = await asyncio.to_thread(backlog, self._folder.spool)
        await self._origin.report(
            EdgeReport(
                self._id,
                socket.gethostname(),
                standing.revision if standing else None,
                waiting.disk_bytes,
                waiting.age_seconds,
                leaving,
            )
        )

    async def drain(self, *, leaving: bool) -> int:
        shipped = await self.shipper.drain()
        await self.save_losses()
        await self.report(leaving=leaving)
        return shipped


async def run(child: Child) -> None:
    async with Backends(child.settings) as backends:
        REGISTRY.register(SpoolMetrics(backends.folder.spool))
        uplink = Uplink(backends)
        try:
            async with asyncio.TaskGroup() as tasks:
                tasks.create_task(uplink.shipper.run())
                tasks.create_task(every(1, "saving_losses", uplink.save_losses))
                tasks.create_task(every(REPORT_SECONDS, "reporting", uplink.report))
                await child.be_ready()
        finally:
            # The workers have just sealed their last segments. What does not get through stays.
            with suppress(Unavailable, OSError):
                last_pass = uplink.drain(leaving=not handing_over.is_set())
                await asyncio.wait_for(last_pass, _LAST_PASS_SECONDS)

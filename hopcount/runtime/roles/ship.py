"""The shipper: from this machine's spool to Kafka, or straight into the history."""

import asyncio
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial

from prometheus_client import REGISTRY

from hopcount.runtime.backends import Backends
from hopcount.runtime.preparation import check_history
from hopcount.runtime.roles import Child
from resilience.retry import every, until_done
from schemas.problems import Unavailable
from services.losses import save_losses
from spool.metrics import SpoolMetrics
from streams.dead_letters import FolderLetters

_LAST_PASS_SECONDS = 2


async def _forget_addresses(backends: Backends) -> None:
    await backends.salts.rotate(datetime.now(UTC))
    if isinstance(backends.dead_letters, FolderLetters):
        backends.dead_letters.expire(backends.settings.address_days)


async def ship(backends: Backends) -> None:
    REGISTRY.register(SpoolMetrics(backends.folder.spool))
    checked = False
    try:
        async with asyncio.TaskGroup() as tasks:
            save = partial(save_losses, backends.database, backends.folder.losses)
            tasks.create_task(every(1, "saving_losses", save))
            if not backends.kafka:  # A lone redirector starts without checking ClickHouse.
                await until_done(lambda: check_history(backends), "Clicks wait in the spool.")
            tasks.create_task(backends.shipper.run())
            checked = True
            if not backends.kafka:
                tasks.create_task(every(3600, "salt_rotation", lambda: _forget_addresses(backends)))
    except asyncio.CancelledError:
        # The workers have just sealed their last segments. What does not get through stays.
        with suppress(Unavailable, OSError):
            if checked:
                await asyncio.wait_for(backends.shipper.drain(), _LAST_PASS_SECONDS)
        raise


async def run(child: Child) -> None:
    async with Backends(child.settings) as backends, asyncio.TaskGroup() as tasks:
        tasks.create_task(ship(backends))
        await child.be_ready()

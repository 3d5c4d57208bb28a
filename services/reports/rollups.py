"""The job that keeps the history's rollups. One API process has its turn at a time."""

import asyncio
import time

from prometheus_client import Gauge

from clickhouse.horizon import horizon
from clickhouse.rollups.keeper import Keeper
from links import catalog
from links.followers import turn
from services.stores import Stores

CHECK_SECONDS = 10
_PASS_SECONDS = 20
_TURN_SECONDS = 300
_LONGEST_REST = 300

_WAITING = Gauge("hopcount_rollup_days_waiting", "Days that wait for a rollup, after the last pass")


class Rollups:
    def __init__(self, stores: Stores) -> None:
        self._stores, self._keeper = stores, Keeper(stores.history)

    async def run(self) -> None:
        while await self._keeper.is_needed():
            began = time.monotonic()
            async with turn(self._stores.database, "rollups", _TURN_SECONDS) as is_ours:
                more = is_ours and await self._pass()
            if not more:  # Staying current then takes a small share of one core.
                return await asyncio.sleep(min(20 * (time.monotonic() - began), _LONGEST_REST))
        return None

    async def _pass(self) -> bool:
        database, copy = self._stores.database, self._stores.link_copy
        through = await horizon(self._stores.history)  # First: a later link has no earlier hit.
        await copy.reach(newest := await catalog.newest_id(database))
        sole = await catalog.sole_workspace_at(database) is not None
        more = await self._keeper.refresh(through, newest, copy.reached, sole, _PASS_SECONDS)
        _WAITING.set(max(more, self._keeper.days_waiting))
        return more

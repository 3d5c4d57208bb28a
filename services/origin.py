"""What an edge can ask of its origin: all that a worker asks of the stores, and no more."""

from contextlib import suppress
from datetime import UTC, datetime
from itertools import chain

from msgspec.structs import astuple

from links import images
from links.routing.ledger import StoredLedger
from links.routing.routes import StoredRoutes
from links.screening import abuse
from resilience.batching import Batcher
from schemas.caller import Caller
from schemas.edge import EdgeReport, Refund, Spending, VisitorReport
from schemas.image import Image
from schemas.losses import Run
from schemas.problems import NewerFormat, Unavailable, Unreadable
from schemas.routing import News, RouteBatch, Verdict
from schemas.segment import open_segment
from services import edges, losses
from services.stores import Stores
from visitors import proxy_warning

_DELIVERY_BYTES = 4 * 1024 * 1024


class OriginService:
    def __init__(self, stores: Stores) -> None:
        self._database, self._deliver = stores.database, stores.deliver
        self._routes, self._ledger = StoredRoutes(stores.database), StoredLedger(stores.database)
        # Many edges then cost the history no more inserts than one.
        self._deliveries = Batcher(self._deliver_all, _DELIVERY_BYTES, lambda s: sum(map(len, s)))

    async def look_up(self, caller: Caller, keys: list[str]) -> RouteBatch:
        caller.require("edge")
        return await self._routes.look_up(keys)

    async def news(self, caller: Caller, seen: int | None) -> News | None:
        caller.require("edge")
        return await self._routes.news(seen)

    async def with_clicks_left(self, caller: Caller, link_ids: list[int]) -> list[int]:
        caller.require("edge")
        return await self._ledger.with_clicks_left(link_ids)

    async def spend(self, caller: Caller, spending: Spending) -> list[Verdict]:
        caller.require("edge")
        return await self._ledger.spend(spending.batch, spending.claims, spending.last)

    async def refund(self, caller: Caller, refund: Refund) -> None:
        caller.require("edge")
        await self._ledger.refund(refund.batch, refund.link_ids)

    async def take_segments(self, caller: Caller, segments: list[bytes]) -> None:
        """Returns once they are as safe as those of the origin's own workers."""
        caller.require("edge")
        try:
            for segment in segments:
                with suppress(Unreadable):  # It goes on, to be a dead letter.
                    open_segment(segment, "hits")
        except NewerFormat as refusal:  # In Kafka it would hold up everybody's clicks.
            raise Unavailable(refusal.detail, code=refusal.code) from None
        await self._deliveries.submit(segments)

    async def _deliver_all(self, shipments: list[list[bytes]]) -> list[None]:
        await self._deliver(list(chain.from_iterable(shipments)))
        return [None] * len(shipments)

    async def take_losses(self, caller: Caller, runs: list[Run]) -> None:
        caller.require("edge")
        await losses.save_runs(self._database, runs)

    async def file_report(self, caller: Caller, report: VisitorReport) -> bool:
        caller.require("edge")
        return await abuse.file_report(self._database, *astuple(report))

    async def image(self, caller: Caller, image_id: str) -> Image | None:
        caller.require("edge")
        return await images.find(self._database, image_id)

    async def warn_of_proxy(self, caller: Caller) -> None:
        caller.require("edge")
        await proxy_warning.raise_warning(self._database, datetime.now(UTC))

    async def take_report(self, caller: Caller, report: EdgeReport) -> None:
        caller.require("edge")
        await edges.note_report(self._database, caller.name, report)

"""Removing clicks for good, and with them a link that stands for a person."""

from datetime import UTC, datetime, timedelta

from msgspec.structs import astuple, replace

from clickhouse import erasure
from clickhouse.clock import floor_millis
from clickhouse.writer import write_links
from links import catalog, conversions, edits
from links.validation import clean_text
from schemas.caller import Caller
from schemas.link import Erased, Erasure, Link
from schemas.problems import Invalid, NotFound, TooLarge
from services.losses import forget_losses
from services.stores import Stores

MAX_LINKS = 1000
# Workers learn of a deletion within a second, and their clocks may be a little off.
_STRAGGLERS = timedelta(seconds=10)


class ErasureService:
    def __init__(self, stores: Stores) -> None:
        self._stores = stores

    async def erase_clicks(self, caller: Caller, link: Link) -> None:
        caller.require_link(link, "admin")
        database, now = self._stores.database, datetime.now(UTC)
        await self._stores.history.ping()  # Or the mark would stand with nothing erased.
        # The mark first, so that no conversion comes for a click that is being erased.
        await edits.edit(database, link.id, lambda old: replace(old, erased_at=now), caller.name)
        await self._erase([link.id], now)

    async def _erase(self, ids: list[int], through: datetime) -> None:
        await conversions.erase(self._stores.database, ids, floor_millis(through))
        await erasure.erase_many(self._stores.history, ids, through)
        await forget_losses(self._stores.database, ids)

    async def erase_links(self, caller: Caller, which: Erasure) -> Erased:
        """Purges the links and erases their clicks. Their codes stay taken, and answer 410."""
        caller.require("admin")
        database, history = self._stores.database, self._stores.history
        if sum(given is not None for given in astuple(which)) != 1:
            raise Invalid("Give one of external_id, link_id and customer_id.")
        if which.customer_id is not None:
            customer = clean_text(which.customer_id, "customer_id")
            count = await conversions.erase_customer(database, caller.workspace, customer)
            await self._stores.link_copy.reach(
                await catalog.last_arrival(database, caller.workspace)
            )
            await erasure.forget_customer(history, caller.workspace, customer)
            return Erased([], count)
        links, now = await self._chosen(caller, which), datetime.now(UTC)
        ids, through = [link.id for link in links], now + _STRAGGLERS

        def deleted(link: Link) -> Link:
            return replace(link, deleted_at=link.deleted_at or now, erased_at=through)

        def purged(link: Link) -> Link:
            return replace(edits.tombstone(link, now), erased_at=through)

        # They keep their external id until the last step, so a call that fails can be repeated.
        await edits.edit_many(database, ids, deleted, caller.name)
        await self._erase(ids, through)
        await write_links(history, await edits.edit_many(database, ids, purged, caller.name))
        await erasure.forget_earlier_revisions(history, ids)
        return Erased([self._stores.domains.short_url(link) for link in links])

    async def _chosen(self, caller: Caller, which: Erasure) -> list[Link]:
        database = self._stores.database
        if which.external_id is not None:
            links = await catalog.with_external_id(
                database, caller.workspace, which.external_id, MAX_LINKS + 1
            )
        else:
            found = await catalog.by_id(database, [which.link_id or 0])
            links = list(filter(caller.sees, found.values()))
        if not links:
            raise NotFound("No link has that id. One that was purged has lost its external_id.")
        if len(links) > MAX_LINKS:
            raise TooLarge(f"More than {MAX_LINKS:,} links have that id. Erase them by link_id.")
        return links

"""Removing clicks for good, and with them a link that stands for a person."""

from datetime import UTC, datetime, timedelta

from msgspec.structs import replace

from clickhouse import erasure
from clickhouse.writer import write_links
from links import catalog, edits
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
        now = datetime.now(UTC)
        await erasure.erase(self._stores.history, link.id, now)
        await forget_losses(self._stores.database, [link.id])
        await edits.edit(
            self._stores.database, link.id, lambda old: replace(old, erased_at=now), caller.name
        )

    async def erase_links(self, caller: Caller, which: Erasure) -> Erased:
        """Purges the links and erases their clicks. Their codes stay taken, and answer 410."""
        caller.require("admin")
        database, history = self._stores.database, self._stores.history
        links, now = await self._chosen(caller, which), datetime.now(UTC)
        ids, through = [link.id for link in links], now + _STRAGGLERS

        def deleted(link: Link) -> Link:
            return replace(link, deleted_at=link.deleted_at or now)

        def purged(link: Link) -> Link:
            return replace(edits.tombstone(link, now), erased_at=through)

        # They keep their external id until the last step, so a call that fails can be repeated.
        await edits.edit_many(database, ids, deleted, caller.name)
        await erasure.erase_many(history, ids, through)
        await forget_losses(database, ids)
        await write_links(history, await edits.edit_many(database, ids, purged, caller.name))
        await erasure.forget_earlier_revisions(history, ids)
        return Erased([self._stores.domains.short_url(link) for link in links])

    async def _chosen(self, caller: Caller, which: Erasure) -> list[Link]:
        database = self._stores.database
        if which.external_id is not None and which.link_id is None:
            links = await catalog.with_external_id(
                database, caller.workspace, which.external_id, MAX_LINKS + 1
            )
        elif which.link_id is not None and which.external_id is None:
            found = await catalog.by_id(database, [which.link_id])
            links = list(filter(caller.sees, found.values()))
        else:
            raise Invalid("Give either external_id or link_id.")
        if not links:
            raise NotFound("No link has that id. One that was purged has lost its external_id.")
        if len(links) > MAX_LINKS:
            raise TooLarge(f"More than {MAX_LINKS:,} links have that id. Erase them by link_id.")
        return links

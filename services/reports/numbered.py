"""Lists with page numbers and totals, as other shorteners' APIs give them."""

from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from clickhouse import feed
from clickhouse.rollups import totals
from links import sifted
from schemas.caller import Caller
from schemas.click import ClickRecord
from schemas.link import Link, Listing, Selection, Sifting
from schemas.problems import TooLarge
from schemas.stats import StatsQuery
from services.links import LinkService
from services.reports.clicks import named
from services.reports.ranking import most_clicked
from services.reports.scopes import Scopes, confined
from services.stores import Stores

MOST_RANKED = 10_000
_IDS_PER_QUERY = 5000


class Tally(NamedTuple):
    people: int = 0
    bots: int = 0


class NumberedService:
    def __init__(self, stores: Stores, links: LinkService) -> None:
        self._stores, self._links = stores, links
        self._scopes = Scopes(stores.database, stores.link_copy)

    async def links(
        self, caller: Caller, which: Selection, sifting: Sifting, start: int, size: int
    ) -> tuple[list[Link], int]:
        """A part of the list, and the length of the whole."""
        caller.require("read")
        which, database = await self._links.as_stored(caller, which), self._stores.database
        listing = Listing(**which.filters)
        total = await sifted.count(database, caller.workspace, listing, sifting)
        if sifting.order != "clicks":
            part = await sifted.part(database, caller.workspace, listing, sifting, start, size)
            return part, total
        if start >= total:
            return [], total
        is_plain = sifting == Sifting("clicks")
        if (wanted := start + size if is_plain else total) > MOST_RANKED:
            raise TooLarge(f"At most {MOST_RANKED:,} links can be put in order of clicks here.")
        if is_plain:
            ranked, _ = await most_clicked(
                self._stores, caller.workspace, replace(listing, limit=wanted)
            )
            return [link for link, _ in ranked[start:]], total
        every = replace(sifting, order="created_at")
        links = await sifted.part(database, caller.workspace, listing, every, 0, total)
        tallies = await self.tallies(caller, links)
        links.sort(key=lambda link: tallies[link.id], reverse=sifting.descending)
        return links[start : start + size], total

    async def tallies(self, caller: Caller, links: Sequence[Link]) -> dict[int, Tally]:
        caller.require("read")
        counted: dict[int, tuple[int, int]] = {}
        for start in range(0, len(links), _IDS_PER_QUERY):
            ids = [link.id for link in links[start : start + _IDS_PER_QUERY]]
            theirs = f"link_id IN {ids}"
            counted |= await totals.of_links_where(self._stores.history, theirs, len(ids))
        return {link.id: Tally(*counted.get(link.id, ())) for link in links if caller.sees(link)}

    async def tally_by_tag(self, caller: Caller) -> dict[str, tuple[int, Tally]]:
        """Each tag's links and their tally. The empty tag has those of the whole workspace."""
        caller.require("read")
        scope = await self._scopes.for_history(StatsQuery(workspace=caller.workspace))
        rows = await totals.by_tag(self._stores.history, scope)
        return {"": (0, Tally())} | {tag: (n, Tally(people, bots)) for tag, n, people, bots in rows}

    async def visits(
        self, caller: Caller, query: StatsQuery, bots: bool, start: int, size: int
    ) -> tuple[list[ClickRecord], int]:
        """Newest first."""
        caller.require("read")
        query = await self._scopes.for_history(confined(caller, query))
        clicks, total = await feed.newest(self._stores.history, query, bots, start, size)
        return await named(self._stores.database, clicks), total

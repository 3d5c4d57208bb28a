"""Which clicks a caller's question may be about."""

from msgspec.structs import replace

from database.connection import Database
from links import catalog
from schemas.caller import Caller
from schemas.problems import Forbidden, NotFound
from schemas.stats import StatsQuery
from services.link_copy import LinkCopy


def confined(caller: Caller, query: StatsQuery) -> StatsQuery:
    """A query for one link comes from `ReportService.query`, which names that link's workspace."""
    if query.link_id is not None and query.workspace != caller.workspace:
        raise NotFound("There is no such link.")
    if share := caller.share:
        if query.asks_of_traits:
            raise Forbidden("A shared report shows no tags or owners.")
        query = replace(query, link_id=share.link_id, tag=share.tag, domain=None)
    return replace(query, workspace=caller.workspace)


class Scopes:
    """A click belongs to its link's workspace, which the history knows from its copy of links."""

    def __init__(self, database: Database, copy: LinkCopy) -> None:
        self._database, self._copy = database, copy

    async def for_history(self, query: StatsQuery) -> StatsQuery:
        """The same clicks, asked for as cheaply as is safe."""
        assert query.workspace is not None
        if query.link_id is not None:
            if query.asks_of_traits:
                await self._copy.reach(query.link_id)
            return replace(query, workspace=None)
        sole_at = await catalog.sole_workspace_at(self._database)
        if sole_at is None or query.tag or query.domain is not None or query.asks_of_traits:
            await self._copy.reach(await catalog.last_arrival(self._database, query.workspace))
        return query if sole_at is None else replace(query, workspace=None, newest_link=sole_at)

    async def for_feed(self, query: StatsQuery) -> StatsQuery:
        """Take the horizon first, or the cursor could pass a click whose link the copy lacks."""
        return replace(await self.for_history(query), newest_link=None)

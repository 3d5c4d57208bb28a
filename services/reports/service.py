"""Reports, live counts and SQL, with the names and caveats that the history does not know."""

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime

from msgspec.structs import replace

from clickhouse import stats
from clickhouse.analyst import run_sql
from clickhouse.live import LiveHistory
from links import catalog
from schemas.key import Key
from schemas.link import Link
from schemas.stats import LinkRow, Loss, Report, Row, SqlResult, StatsQuery, parse_query
from services.health import Health
from services.reports.live import Live, LiveCounts
from services.stores import Stores

UNDERCOUNTS = (
    "A cached or permanent redirect undercounts: a browser or CDN that has kept it "
    "does not ask again, and those visits are not here."
)


def _list_notes(query: StatsQuery) -> list[str]:
    """Free text may hold a comma, so such a filter cannot be refused."""
    return [
        f"The filter {name} was matched as one value, commas and all. For several, repeat it."
        for name, value in query.filters
        if isinstance(value, str) and "," in value
    ]


class ReportService:
    def __init__(self, stores: Stores, health: Health) -> None:
        self._database, self._history = stores.database, stores.history
        self._domains, self._losses, self._health = stores.domains, stores.losses, health
        self._live = Live(LiveHistory(stores.history), stores.counters)

    async def query(
        self, caller: Key, parameters: Mapping[str, str], link: Link | None = None
    ) -> StatsQuery:
        """Reads a stats URL's parameters, for one link or for all."""
        caller.require("read")
        query = parse_query(parameters)
        if link:
            return replace(query, link_id=link.id, domain=None)
        return replace(query, domain=query.domain and await self._domains.resolve(query.domain))

    async def report(self, caller: Key, query: StatsQuery) -> Report:
        caller.require("read")
        report = await stats.report(self._history, query, datetime.now(UTC))
        lost = await self._losses.within(query)
        notes = self._caveats(lost)
        scope = catalog.in_scope(query.link_id, query.tag, query.domain)
        if await catalog.any_cached(self._database, scope):
            notes.append(UNDERCOUNTS)
        if not (report.clicks or report.bots):
            notes += _list_notes(query)
        if rows := report.by.get("link"):
            links = await catalog.by_id(self._database, [int(row.value or 0) for row in rows])
            report.by["link"] = [self._named(row, links.get(int(row.value or 0))) for row in rows]
        return replace(report, lost=lost, notes=notes)

    async def caveats(self, caller: Key, query: StatsQuery) -> list[str]:
        """Why the history may lack some of this query's hits."""
        caller.require("read")
        return self._caveats(await self._losses.within(query))

    def _caveats(self, lost: Loss | None) -> list[str]:
        return self._health.gaps() + ([lost.note] if lost else [])

    def _named(self, row: Row, link: Link | None) -> Row:
        if not link:
            return row
        url, domain = self._domains.short_url(link), link.domain or None
        return LinkRow(row.value, row.clicks, row.visitors, link.code, domain, url, link.title)

    async def live(self, caller: Key, link: Link) -> LiveCounts:
        caller.require("read")
        counts = await self._live.counts(link, datetime.now(UTC))
        lost = await self._losses.within(StatsQuery(link_id=link.id))
        notes = counts.notes + self._caveats(lost)
        return replace(counts, complete=counts.complete and not lost, lost=lost, notes=notes)

    async def sparklines(
        self, caller: Key, link_ids: Sequence[int], days: int, tz: str
    ) -> dict[int, stats.Spark]:
        caller.require("read")
        sparks = await stats.sparklines(self._history, link_ids, days, tz, datetime.now(UTC))
        return {
            link_id: replace(
                spark, whole=not await self._losses.within(StatsQuery(link_id=link_id))
            )
            for link_id, spark in sparks.items()
        }

    async def sql(self, caller: Key, query: str) -> SqlResult:
        caller.require("read")
        result = await run_sql(self._history, query)
        return replace(result, notes=self._caveats(self._losses.total))

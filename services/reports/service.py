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
from schemas.stats import LinkRow, Report, Row, SqlResult, StatsQuery, parse_query
from services.health import Health
from services.reports.live import Live, LiveCounts
from services.stores import Stores

UNDERCOUNTS = (
    "A cached or permanent redirect undercounts: a browser or CDN that has kept it "
    "does not ask again, and those visits are not here."
)


class ReportService:
    def __init__(self, stores: Stores, health: Health) -> None:
        self._database, self._history = stores.database, stores.history
        self._domains, self._health = stores.domains, health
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
        notes = self._health.delays()
        if await catalog.any_cached(self._database, query.link_id, query.tag, query.domain):
            notes.append(UNDERCOUNTS)
        if rows := report.by.get("link"):
            links = await catalog.by_id(self._database, [int(row.value or 0) for row in rows])
            report.by["link"] = [self._named(row, links.get(int(row.value or 0))) for row in rows]
        return replace(report, notes=notes)

    def _named(self, row: Row, link: Link | None) -> Row:
        if not link:
            return row
        url, domain = self._domains.short_url(link), link.domain or None
        return LinkRow(row.value, row.clicks, row.visitors, link.code, domain, url, link.title)

    async def live(self, caller: Key, link: Link) -> LiveCounts:
        caller.require("read")
        counts = await self._live.counts(link, datetime.now(UTC))
        counts.notes.extend(self._health.delays())
        return counts

    async def sparklines(
        self, caller: Key, link_ids: Sequence[int], days: int, tz: str
    ) -> dict[int, stats.Spark]:
        caller.require("read")
        return await stats.sparklines(self._history, link_ids, days, tz, datetime.now(UTC))

    async def sql(self, caller: Key, query: str) -> SqlResult:
        caller.require("read")
        return await run_sql(self._history, query)

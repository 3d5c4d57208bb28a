"""Reports, live counts and SQL, with the names and caveats that the history does not know."""

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from functools import partial

from msgspec.structs import asdict, replace

from clickhouse import stats
from clickhouse.analyst import run_sql
from clickhouse.live import LiveHistory
from clickhouse.rollups import totals
from links import catalog, codes, edits
from schemas.caller import Caller
from schemas.dimensions import crossed
from schemas.link import Link
from schemas.problems import NotFound
from schemas.stats import LinkRow, Loss, Report, Row, SqlResult, StatsQuery, parse_query
from services.health import Health
from services.reports.conversions import ConversionReports
from services.reports.live import Live, LiveCounts
from services.reports.scopes import Scopes, confined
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


def _link_id(breakdown: str, row: Row) -> int:
    values = row.value if isinstance(row.value, list) else [row.value]
    return int(values[crossed(breakdown).index("link")] or 0)


class ReportService:
    def __init__(self, stores: Stores, health: Health) -> None:
        self._database, self._history = stores.database, stores.history
        self._domains, self._losses, self._health = stores.domains, stores.losses, health
        self._scopes = Scopes(stores.database, stores.link_copy)
        self._conversions = ConversionReports(stores)
        self._live = Live(LiveHistory(stores.history), stores.counters)

    async def query(
        self, caller: Caller, parameters: Mapping[str, str], link: Link | None = None
    ) -> StatsQuery:
        """Reads a stats URL's parameters, for one link or for all."""
        caller.require("guest")
        query = parse_query(parameters)
        if link:
            query = replace(query, workspace=link.workspace, link_id=link.id, domain=None)
        elif query.domain and not caller.share:
            domain = await self._domains.resolve(query.domain, caller.workspace)
            query = replace(query, domain=domain)
        return confined(caller, query)

    async def shared_link(self, caller: Caller) -> Link | None:
        """The link of a guest's report, with nothing but its id and address."""
        caller.require("guest")
        if not (share := caller.share) or not (link_id := share.link_id):
            return None
        link = (await catalog.by_id(self._database, [link_id])).get(link_id)
        if not link or not caller.sees(link) or link.deleted_at:
            raise NotFound("This report is not shared, or no longer is.")
        bare = replace(edits.tombstone(link, link.created_at), created_by="", other_codes=())
        return replace(bare, track_conversions=link.track_conversions and share.revenue)

    def address(self, caller: Caller, link: Link) -> str:
        """A guest is not told a code whose secrecy protects its destination."""
        caller.require("guest")
        hidden = caller.share and not link.custom and len(link.code) > codes.LENGTH
        return "A private link" if hidden else self._domains.short_url(link)

    async def report(self, caller: Caller, query: StatsQuery) -> Report:
        caller.require("guest")
        query = confined(caller, query)
        asked = await self._scopes.for_history(query)
        if caller.share and not caller.share.revenue:
            report = await stats.report(self._history, asked, datetime.now(UTC))
        else:
            report = await self._conversions.report(asked)
        lost = await self._losses.within(query)
        notes = self._caveats(lost)
        if await catalog.any_cached(self._database, catalog.in_scope(query)):
            notes.append(UNDERCOUNTS)
        if not (report.clicks or report.bots):
            notes += _list_notes(query)
        for name, rows in report.by.items():
            if "link" in crossed(name):
                ids = [_link_id(name, row) for row in rows]
                links = await catalog.by_id(self._database, ids)
                rows[:] = map(partial(self._named, caller), rows, map(links.get, ids))
        if query.link_id:
            for link in (await catalog.by_id(self._database, [query.link_id])).values():
                report = replace(report, imported_clicks=link.imported_clicks)
        return replace(report, lost=lost, notes=notes)

    async def caveats(self, caller: Caller, query: StatsQuery) -> list[str]:
        """Why the history may lack some of this query's hits."""
        caller.require("read")
        return self._caveats(await self._losses.within(confined(caller, query)))

    def _caveats(self, lost: Loss | None) -> list[str]:
        return self._health.gaps() + ([lost.note] if lost else [])

    def _named(self, caller: Caller, row: Row, link: Link | None) -> Row:
        if not link or not caller.sees(link):
            return row
        return LinkRow(
            **asdict(row),
            short_url=self.address(caller, link),
            code="" if caller.share else link.code,
            domain=None if caller.share else link.domain or None,
            title=None if caller.share else link.title,
            deleted=link.deleted_at is not None,
        )

    async def live(self, caller: Caller, link: Link) -> LiveCounts:
        is_shared = caller.share and caller.share.link_id == link.id
        caller.require_link(link, "guest" if is_shared else "read")
        counts = await self._live.counts(link, datetime.now(UTC))
        lost = await self._losses.within(StatsQuery(link_id=link.id))
        notes = counts.notes + self._caveats(lost)
        return replace(counts, complete=counts.complete and not lost, lost=lost, notes=notes)

    async def sparklines(
        self, caller: Caller, link_ids: Sequence[int], days: int, tz: str
    ) -> dict[int, totals.Spark]:
        caller.require("read")
        links = (await catalog.by_id(self._database, link_ids)).values()
        link_ids = [link.id for link in links if caller.sees(link)]
        sparks = await totals.sparklines(self._history, link_ids, days, tz, datetime.now(UTC))
        return {
            link_id: replace(
                spark, whole=not await self._losses.within(StatsQuery(link_id=link_id))
            )
            for link_id, spark in sparks.items()
        }

    async def sql(self, caller: Caller, query: str) -> SqlResult:
        caller.require("read")
        await self._conversions.catch_up()
        everything = StatsQuery(workspace=caller.workspace)
        workspace = (await self._scopes.for_history(everything)).workspace
        result = await run_sql(self._history, query, workspace)
        if not workspace and await catalog.sole_workspace_at(self._database) is None:
            return await self.sql(caller, query)  # A second one was made meanwhile.
        return replace(result, notes=self._caveats(await self._losses.within(everything)))

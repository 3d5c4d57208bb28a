"""A report with its conversions and, for a split, its experiment."""

from datetime import UTC, datetime, timedelta

from msgspec.structs import replace

from clickhouse import conversions as copied
from clickhouse import gains, stats
from links import catalog, conversions
from links.routing import rules
from schemas.experiment import Experiment, judge
from schemas.stats import MAX_LIMIT, Report, StatsQuery
from services.stores import Stores


class ConversionReports:
    def __init__(self, stores: Stores) -> None:
        self._database, self._history = stores.database, stores.history
        self._copy = stores.conversion_copy

    async def catch_up(self) -> None:
        await self._copy.reach(await conversions.last_revision(self._database))

    async def report(self, query: StatsQuery) -> Report:
        history, earliest = self._history, None
        if last := await conversions.last_revision(self._database, query.link_id):
            await self._copy.reach(last)
            earliest = None if query.start else await copied.earliest(history, query)
        report = await stats.report(history, query, now := datetime.now(UTC), earliest)
        if last:
            # One that is posted from now on may fall outside the series.
            end = query.end or now + timedelta(milliseconds=1)
            report = await gains.add_gains(history, replace(query, end=end), report)
        if query.link_id and query.visitors and not query.of_bots and "variant" in query.by:
            return replace(report, experiments=await self._experiments(query, report))
        return report

    async def _experiments(self, query: StatsQuery, report: Report) -> list[Experiment]:
        link = (await catalog.by_id(self._database, [query.link_id or 0])).get(query.link_id or 0)
        splits = rules.splits(link.rules) if link and link.track_conversions else []
        if not splits or "variant" in dict(query.filters + query.excluded):
            return []
        if report.other["variant"]:
            whole = replace(query, by=("variant",), limit=MAX_LIMIT)
            report = await stats.report(self._history, whole, datetime.now(UTC))
        visitors = {str(row.value): row.visitors or 0 for row in report.by["variant"]}
        converted = await gains.converted_visitors(self._history, query)
        return [judge(arms, visitors, converted) for arms in splits if len(arms) > 1]

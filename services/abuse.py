"""What a caller can do with visitors' abuse reports."""

from links import catalog
from links.screening import abuse
from schemas.abuse import AbuseListing, AbuseReportPage, AbuseReportView, Verdict
from schemas.caller import Caller
from schemas.decoding import parse_id
from schemas.problems import Conflict, NotFound
from services.links import LinkService
from services.stores import Stores


class AbuseService:
    def __init__(self, stores: Stores, links: LinkService) -> None:
        self._database, self._links = stores.database, links

    async def page(self, caller: Caller, listing: AbuseListing) -> AbuseReportPage:
        caller.require("admin")
        reports, cursor = await abuse.list_reports(
            self._database, listing.status, listing.cursor, listing.limit
        )
        links = await catalog.by_id(self._database, {report.link_id for report in reports})
        items = [
            AbuseReportView(
                r.id,
                self._links.view(links[r.link_id]),
                r.reason,
                r.details,
                r.created_at,
                r.status,
            )
            for r in reports
        ]
        return AbuseReportPage(items, cursor)

    async def review(self, caller: Caller, report_id: str, verdict: Verdict) -> None:
        caller.require("admin")
        if not (number := parse_id(report_id)):
            raise NotFound("There is no such report.")
        report = await abuse.get_report(self._database, number)
        [link] = (await catalog.by_id(self._database, [report.link_id])).values()
        if verdict == "dismissed":
            if report.status == "blocked":
                raise Conflict("Its link has been blocked since. Lift the block to dismiss it.")
            await abuse.dismiss(self._database, report.id)
        elif link.purged:
            await abuse.dismiss(self._database, report.id)
            raise Conflict(
                "The reported link is gone for good, so nothing was blocked and the report is "
                "closed. If its code still leads somewhere, that is another link."
            )
        else:
            reason = link.blocked or f"Reported: {report.reason}"
            await self._links.block(caller.within(link.workspace), link, reason)

    async def unblock(self, caller: Caller, link_id: str) -> None:
        """In whichever workspace it is."""
        caller.require("admin")
        number = parse_id(link_id) or 0
        if not (link := (await catalog.by_id(self._database, [number])).get(number)):
            raise NotFound("There is no such link.")
        await self._links.block(caller.within(link.workspace), link, None)

    async def waiting(self, caller: Caller) -> int:
        caller.require("guest")
        return await abuse.count_open(self._database) if caller.may("admin") else 0

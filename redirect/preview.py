"""The page at `/{code}+`, and the abuse reports that it sends."""

from collections.abc import Awaitable, Callable

from redirect import answers
from redirect.answers import Answer
from redirect.options import closed
from redirect.visit import Visit
from resilience.limiter import Limiter
from schemas import abuse
from schemas.problems import SlowDown
from schemas.route import PLAIN, Route
from visitors.addresses import network_of

REPORTS_PER_VISITOR = "10/hour"

FileReport = Callable[[int, str, str], Awaitable[None]]  # A link, a reason and details.


class Preview:
    def __init__(self, file_report: FileReport, limiter: Limiter) -> None:
        self._file_report, self._limiter = file_report, limiter

    async def visit(self, visit: Visit, route: Route, code: str) -> Answer:
        options = route.options or PLAIN
        destination: str | None = route.url
        if refusal := closed(route, options, visit.time):
            if not options.fallback_url:
                return refusal
            destination = options.fallback_url
        elif options.password_hash or options.capped:
            destination = None
        if visit.read_form:
            return await self._report(visit, route, await visit.read_form())
        return answers.page(
            "preview",
            code=code,
            destination=destination,
            varies=bool(options.rules),
            reasons=abuse.REASONS,
            max_details=abuse.MAX_DETAILS,
        )

    async def _report(self, visit: Visit, route: Route, form: dict[str, str]) -> Answer:
        reason = form.get("reason", "")
        details = form.get("details", "").replace("\r\n", "\n").replace("\0", "")
        if reason not in abuse.REASONS or len(details) > abuse.MAX_DETAILS:
            limit = f"Choose a reason, and keep the details to {abuse.MAX_DETAILS:,} characters."
            return answers.notice(422, "The report was not sent", limit)
        try:
            await self._limiter.spend(REPORTS_PER_VISITOR, "reports", network_of(visit.address))
        except SlowDown as slow:
            page = answers.notice(429, "Too many reports", "Please try again later.")
            return answers.retry_after(page, slow.retry_after)
        await self._file_report(route.link_id, reason, details)
        return answers.notice(200, "Thank you", "Your report was sent to this site's operator.")

"""The page at `/{code}+`, and the abuse reports that it sends."""

from collections.abc import Awaitable, Callable

from redirect import answers
from redirect.answers import Answer
from redirect.options import OptionHandler, closed
from redirect.visit import Visit
from resilience.limiter import Limiter
from schemas import abuse
from schemas.link import leading_to
from schemas.problems import SlowDown
from schemas.route import PLAIN, Route
from visitors.addresses import network_of

REPORTS_PER_VISITOR = "10/hour"
_SENT = "reported"

# It takes a link, a reason and details, and says whether the report was kept.
FileReport = Callable[[int, str, str], Awaitable[bool]]


class Preview:
    def __init__(self, file_report: FileReport, limiter: Limiter, options: OptionHandler) -> None:
        self._file_report, self._limiter, self._options = file_report, limiter, options

    async def visit(self, visit: Visit, route: Route, code: str) -> Answer:
        if visit.query == _SENT and not visit.read_form:
            return answers.notice(200, "Thank you", "Your report was sent to this site's operator.")
        options = route.options or PLAIN
        destinations = leading_to(route.url, options.rules)
        refusal = closed(route, options, visit.time)
        if refusal or await self._options.is_used_up(route, options):
            if not options.fallback_url:
                return refusal or answers.gone()
            destinations = [options.fallback_url]
        elif options.password_hash or options.capped:
            destinations = []
        if visit.read_form:
            return await self._report(visit, route, await visit.read_form())
        return answers.page(
            "preview",
            code=code,
            destinations=destinations,
            varies=bool(options.rules) and destinations != [options.fallback_url],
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
        if not await self._file_report(route.link_id, reason, details):
            words = "Many reports of this link wait for the operator, so yours was not added."
            return answers.notice(200, "It is reported already", words)
        return answers.again(visit.path, _SENT)  # So that a reload does not send it again.

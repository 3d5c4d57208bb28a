"""The page at `/{code}+`, and the abuse reports that it sends."""

import time

from aiohttp.web import BaseRequest, Response

from database.connection import Database
from links.screening import abuse
from redirect import answers
from redirect.forms import read_form
from redirect.options import closed
from redirect.recorder import Recorder
from resilience.limiter import Limiter
from schemas.problems import SlowDown
from schemas.route import PLAIN, Route

REPORTS_PER_VISITOR = "10/hour"


class Preview:
    def __init__(self, database: Database, limiter: Limiter, recorder: Recorder) -> None:
        self._database, self._limiter, self._recorder = database, limiter, recorder

    async def visit(self, request: BaseRequest, route: Route, code: str) -> Response:
        options = route.options or PLAIN
        destination: str | None = route.url
        if refusal := closed(route, options, time.time()):
            if not options.fallback_url:
                return refusal
            destination = options.fallback_url
        elif options.password_hash or options.capped:
            destination = None
        if request.method == "POST":
            return await self._report(request, route)
        return answers.page(
            "preview",
            code=code,
            destination=destination,
            varies=bool(options.rules),
            reasons=abuse.REASONS,
            max_details=abuse.MAX_DETAILS,
        )

    async def _report(self, request: BaseRequest, route: Route) -> Response:
        form = await read_form(request)
        reason = form.get("reason", "")
        details = form.get("details", "").replace("\r\n", "\n").replace("\0", "")
        if reason not in abuse.REASONS or len(details) > abuse.MAX_DETAILS:
            limit = f"Choose a reason, and keep the details to {abuse.MAX_DETAILS:,} characters."
            return answers.notice(422, "The report was not sent", limit)
        try:
            await self._limiter.spend(
                REPORTS_PER_VISITOR, "reports", self._recorder.address(request)
            )
        except SlowDown as slow:
            page = answers.notice(429, "Too many reports", "Please try again later.")
            return answers.retry_after(page, slow.retry_after)
        await abuse.file_report(self._database, route.link_id, reason, details)
        return answers.notice(200, "Thank you", "Your report was sent to this site's operator.")

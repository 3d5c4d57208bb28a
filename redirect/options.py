"""Visits to links with options: a life span, a password, a cap or rules."""

from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from aiohttp.web import BaseRequest, Response

from database.connection import Database
from links.destinations import with_query
from links.passwords import verify_password
from links.routing import routes, rules
from redirect import answers
from redirect.forms import read_form
from redirect.recorder import Recorder
from resilience.limiter import Limiter
from schemas.problems import SlowDown
from schemas.route import Route, RouteOptions
from visitors import bots, languages
from visitors.hit_fields import MAX_AGENT, MAX_LANGUAGE, MAX_REFERRER, clip

if TYPE_CHECKING:
    from visitors.places import Locator

WRONG_PASSWORDS_PER_VISITOR = "10 per 10 minutes"
# Against guesses from many addresses.
WRONG_PASSWORDS_PER_LINK = "300 per 10 minutes"


def closed(route: Route, options: RouteOptions, now: float) -> Response | None:
    """The page for a link that is not open at this time."""
    match options.link_status(now):
        case "active":
            return None
        case "scheduled":
            return answers.not_yet()
        case "expired":
            return _over(route, options)
        case _:
            return answers.gone()


def _over(route: Route, options: RouteOptions) -> Response:
    reveal = options.reveal_when_expired and not options.password_hash
    return answers.gone(route.url if reveal else None)


def _agent(request: BaseRequest) -> str:
    return clip(request.headers.get("User-Agent", ""), MAX_AGENT)


def _is_person(request: BaseRequest) -> bool:
    return request.method != "HEAD" and not bots.identify(_agent(request))


class OptionHandler:
    def __init__(
        self, database: Database, limiter: Limiter, recorder: Recorder, geo_file: Path
    ) -> None:
        self._database, self._limiter, self._recorder = database, limiter, recorder
        self._geo_file = geo_file

    async def visit(
        self, request: BaseRequest, route: Route, options: RouteOptions, query: str
    ) -> Response:
        now = datetime.now(UTC)
        if refusal := closed(route, options, now.timestamp()):
            return self._fallback(request, route, options, query) or refusal

        status, referrer = options.status, None
        if options.password_hash:
            form = await read_form(request) if request.method == "POST" else {}
            referrer = form.get("referrer", request.headers.get("Referer", ""))[:MAX_REFERRER]
            if prompt := await self._prompt(request, route, options.password_hash, form, referrer):
                return prompt
            status = 303  # A 307 or 308 would post the password on to the destination.

        if options.capped:
            person = _is_person(request)
            admit = routes.spend_click if person else routes.has_clicks_left
            if not await admit(self._database, route.link_id):
                return self._fallback(request, route, options, query) or _over(route, options)
            if not person:
                self._recorder.record(request, route.link_id, query, route.url, "", referrer)
                return answers.browsers_only()

        url, variant = route.url, ""
        if options.rules:
            visitor = self._visitor(request, route, options)
            url, variant = rules.choose(options.rules, visitor, now) or (route.url, "default")
        self._recorder.record(request, route.link_id, query, url, variant, referrer)
        max_age = options.cache_seconds or 0
        if options.expires_at:
            max_age = min(max_age, int(options.expires_at - now.timestamp()))
        return answers.redirect(
            with_query(url, query) if options.forward_query else url, status, max_age
        )

    def _fallback(
        self, request: BaseRequest, route: Route, options: RouteOptions, query: str
    ) -> Response | None:
        if not (url := options.fallback_url):
            return None
        self._recorder.record(request, route.link_id, query, url, "fallback")
        return answers.redirect(with_query(url, query) if options.forward_query else url)

    async def _prompt(
        self, request: BaseRequest, route: Route, hashed: str, form: dict[str, str], referrer: str
    ) -> Response | None:
        """The password page, unless the right password came with the request."""
        if "password" not in form:
            return answers.page("password", referrer=referrer)
        limits = (
            (WRONG_PASSWORDS_PER_VISITOR, f"{route.link_id} {self._recorder.address(request)}"),
            (WRONG_PASSWORDS_PER_LINK, str(route.link_id)),
        )
        try:
            async with self._limiter.attempt("wrong passwords", *limits) as fail:
                if await verify_password(hashed, form["password"]):
                    return None
                await fail()
        except SlowDown as slow:
            error = f"Too many attempts. Try again in {-(-slow.retry_after // 60)} min."
            page = answers.page("password", 429, referrer=referrer, error=error)
            return answers.retry_after(page, slow.retry_after)
        return answers.page("password", 403, referrer=referrer, error="That password is wrong.")

    @cached_property
    def _locator(self) -> "Locator":
        from visitors.places import Locator

        return Locator(self._geo_file)

    def _visitor(self, request: BaseRequest, route: Route, options: RouteOptions) -> rules.Visitor:
        """Loads and asks only what these rules need, as the tables are large."""
        address, agent = self._recorder.address(request), _agent(request)
        country = device = system = ""
        if any(rule.countries for rule in options.rules):
            self._locator.refresh()
            country = self._locator.locate(address).country
        if any(rule.devices or rule.os for rule in options.rules):
            from visitors.agents import describe

            device, system = describe(agent).device, describe(agent).os
        spoken = languages.preferred_tag(request.headers.get("Accept-Language", "")[:MAX_LANGUAGE])
        identity = f"{route.link_id} {address} {agent}".encode()
        return rules.Visitor(identity, country, device, system, spoken)

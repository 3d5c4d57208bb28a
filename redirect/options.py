"""Visits to links with options: a life span, a password, a cap, rules, a query or a hop_id."""

import time
from collections.abc import Coroutine
from functools import cached_property
from pathlib import Path
from random import getrandbits
from typing import TYPE_CHECKING, Any

from links.destinations import with_hop_id, with_query, without_hop_id
from links.routing import rules
from links.routing.cache_tags import link_tag
from links.routing.caps import Caps
from links.routing.follower import Follower
from redirect import answers
from redirect.answers import Answer
from redirect.passwords import PasswordCheck
from redirect.recorder import Recorder
from redirect.visit import Visit
from schemas.hop_id import hop_id
from schemas.link import leading_to
from schemas.route import PLAIN, Route, RouteOptions
from visitors import bots, languages

if TYPE_CHECKING:
    from visitors.places import Locator


def closed(route: Route, options: RouteOptions, now: float) -> Answer | None:
    """The page for a link that is not open at this time."""
    match options.link_status(now):
        case "active":
            return None
        case "scheduled":
            return answers.not_yet()
        case "expired" if options.reveal_when_expired and not options.password_hash:
            return answers.expired(route.url)
        case "deleted":
            return answers.removed()
        case _:
            return answers.gone()


class OptionHandler:
    def __init__(
        self,
        recorder: Recorder,
        caps: Caps,
        passwords: PasswordCheck,
        geo_file: Path,
        follower: Follower,
    ) -> None:
        self._recorder, self._caps, self._passwords = recorder, caps, passwords
        self._geo_file, self._follower = geo_file, follower
        self._refresh_geo_at = 0.0

    def visit(
        self, visit: Visit, route: Route, options: RouteOptions
    ) -> Answer | Coroutine[Any, Any, Answer]:
        """Only a password or a cap has to wait for anything."""
        if refusal := closed(route, options, visit.time):
            return self._fallback(visit, route, options) or refusal
        if options.password_hash or options.capped:
            return self._admit(visit, route, options)
        return self._redirect(visit, route, options, options.status)

    async def is_used_up(self, route: Route, options: RouteOptions) -> bool:
        return options.capped and not await self._caps.has_clicks_left(route.link_id)

    async def show_card(self, visit: Visit, route: Route) -> Answer:
        options = route.options or PLAIN
        if refusal := closed(route, options, visit.time):
            return self._fallback(visit, route, options) or refusal
        if await self.is_used_up(route, options):
            return self._fallback(visit, route, options) or answers.gone()
        self._recorder.record(visit, route.link_id, route.url)
        is_private = options.password_hash or options.capped
        destination = None if is_private else leading_to(route.url, options.rules)[0]
        return answers.page("card", card=route.card, destination=destination)

    async def _admit(self, visit: Visit, route: Route, options: RouteOptions) -> Answer:
        status, token = options.status, None
        if options.password_hash:
            # A form that is sent twice has spent its click already, and must still get in.
            if not visit.read_form and await self.is_used_up(route, options):
                return self._fallback(visit, route, options) or answers.gone()
            passed = await self._passwords.check(visit, route.link_id, options.password_hash)
            if isinstance(passed, Answer):
                return passed
            # A 307 or 308 would post the password on to the destination.
            status, token = 303, passed
        if not options.capped:
            return self._redirect(visit, route, options, status)
        if visit.method == "HEAD" or bots.identify(visit.agent):
            if await self._caps.has_clicks_left(route.link_id):
                self._recorder.record(visit, route.link_id, route.url)
                return answers.browsers_only()
        elif (verdict := await self._caps.admit(route.link_id, token)) != "used_up":
            return self._redirect(visit, route, options, status, record=verdict == "admitted")
        return self._fallback(visit, route, options) or answers.gone()

    def _redirect(
        self, visit: Visit, route: Route, options: RouteOptions, status: int, *, record: bool = True
    ) -> Answer:
        url, variant = route.url, ""
        if options.rules:
            visitor = self._visitor(visit, route, options)
            url, variant = rules.choose(options.rules, visitor, visit.time) or (url, "default")
        max_age = options.cache_seconds or 0
        if max_age and options.expires_at:
            max_age = min(max_age, int(options.expires_at - visit.time))
        location = self._send(visit, route, options, url, variant, record)
        # If we lag behind an edit, its purge may be over, and a CDN would keep the old answer.
        if max_age and self._follower.is_current():
            tag = link_tag(self._follower.key, route.link_id)
            return answers.cacheable_redirect(location, status, max_age, tag)
        return answers.redirect(location, status)

    def _fallback(self, visit: Visit, route: Route, options: RouteOptions) -> Answer | None:
        if not (url := options.fallback_url):
            return None
        return answers.redirect(self._send(visit, route, options, url, "fallback", True))

    def _send(
        self,
        visit: Visit,
        route: Route,
        options: RouteOptions,
        url: str,
        variant: str,
        record: bool,
    ) -> str:
        """Returns the location."""
        location, token = url, 0
        if options.forward_query:
            query = without_hop_id(visit.query) if options.tracked else visit.query
            location = with_query(url, query)
        if options.tracked and not visit.private:
            token = getrandbits(32) or 1
            text = hop_id(self._follower.key, route.link_id, int(visit.time * 1000), token)
            location = with_hop_id(location, text)
        if record:
            self._recorder.record(visit, route.link_id, url, variant, token)
        return location

    @cached_property
    def _locator(self) -> "Locator":
        from visitors.places import Locator

        return Locator(self._geo_file)

    def _country(self, address: str) -> str:
        if (now := time.monotonic()) >= self._refresh_geo_at:
            self._refresh_geo_at = now + 1
            self._locator.refresh()
        return self._locator.locate(address).country

    def _visitor(self, visit: Visit, route: Route, options: RouteOptions) -> rules.Visitor:
        """Loads and asks only what these rules need, as the tables are large."""
        country = device = system = spoken = ""
        for rule in options.rules:
            if rule.countries and not country:
                country = visit.country or self._country(visit.address)
            if (rule.devices or rule.os) and not device:
                from visitors.agents import describe

                parsed = describe(visit.agent)
                device, system = parsed.device, parsed.os
            if rule.languages:
                spoken = languages.preferred_tag(visit.language)
        # With the key, or a click's variant would tell whether a guessed address fits it.
        identity = self._follower.key + f"{route.link_id} {visit.address} {visit.agent}".encode()
        return rules.Visitor(identity, country, device, system, spoken)

"""From a visit to its answer. The front and aiohttp both come through `serve`."""

import asyncio
from collections.abc import Coroutine
from functools import lru_cache, partial
from typing import Any
from urllib.parse import unquote, urlsplit

from msgspec.json import encode

from links import aliases
from links.aliases import Reading
from links.routing.resolver import Resolver
from redirect import answers
from redirect.answers import Answer
from redirect.files import Images, fixed_file
from redirect.options import OptionHandler, closed
from redirect.preview import Preview
from redirect.recorder import Recorder
from redirect.visit import Visit
from schemas.domain import ECHO_PATH, Echo
from schemas.image import IMAGE_PATH
from schemas.link import DEFAULT_DOMAIN
from schemas.route import PLAIN, Route
from visitors import bots

Later = Coroutine[Any, Any, Answer]


@lru_cache(maxsize=256)
def _host_name(header: str) -> str:
    return header.partition(":")[0].rstrip(".").lower()


@lru_cache(maxsize=8192)
def _draws_previews(agent: str) -> bool:
    return (bot := bots.identify(agent)) is not None and bot.kind == "preview"


def _is_stale(visit: Visit, route: Route) -> bool:
    """Our own page posts a password that is no longer wanted, and a 307 would pass it on."""
    is_ours = visit.referrer.partition("://")[2].startswith(visit.host + visit.path)
    return visit.method == "POST" and is_ours and not (route.options or PLAIN).password_hash


async def _old_form(visit: Visit, route: Route) -> Answer:
    """The password page may be sent after its link was opened or deleted."""
    if not (visit.read_form and "password" in await visit.read_form()):
        return answers.wrong_method()
    return closed(route, route.options or PLAIN, visit.time) or answers.again(
        visit.path, visit.query
    )


class Redirector:
    def __init__(
        self,
        resolver: Resolver,
        recorder: Recorder,
        options: OptionHandler,
        preview: Preview,
        images: Images,
    ) -> None:
        self._images = images
        self._resolver, self._options, self._preview = resolver, options, preview
        self._follower = resolver.follower
        self._recorder = recorder
        self._tasks: set[asyncio.Task[None]] = set()

    def serve(self, visit: Visit) -> None:
        """Sees to it that `visit.reply` is called, in a later turn of the loop."""
        domain = DEFAULT_DOMAIN
        if self._follower.domains and (host := _host_name(visit.host)) in self._follower.domains:
            domain = host
        if visit.prefetch:
            self._recorder.answer(visit, answers.no_prefetch())
        elif route := self._resolver.cached(domain + visit.path):
            self._follow(visit, route)
        else:
            typed = unquote(visit.path[1:])
            self._find(visit, domain, typed, aliases.readings(typed.removesuffix("+")))

    def _find(self, visit: Visit, domain: str, typed: str, readings: list[Reading]) -> None:
        if readings:
            found = partial(self._found, visit, domain, typed, readings)
            self._resolver.resolve(f"{domain}/{readings[0].code}", found)
        elif typed.startswith(IMAGE_PATH):
            self._later(visit, self._images.answer(typed.removeprefix(IMAGE_PATH)[:33]))
        else:
            self._recorder.answer(visit, self._no_link(visit, domain, typed))

    def _found(
        self,
        visit: Visit,
        domain: str,
        typed: str,
        readings: list[Reading],
        route: Route | Exception | None,
    ) -> None:
        if isinstance(route, Exception):
            self._recorder.answer(visit, answers.failure(route))
        elif not route or not readings[0].fits(is_alias=route.alias):
            self._find(visit, domain, typed, readings[1:])
        elif typed.endswith("+"):
            self._later(visit, self._preview.visit(visit, route, readings[0].code))
        else:
            self._follow(visit, route)

    def _follow(self, visit: Visit, route: Route) -> None:
        answer: Answer | Later
        try:
            if visit.method != "GET" and (not route.takes(visit.method) or _is_stale(visit, route)):
                answer = _old_form(visit, route)
            elif route.card and _draws_previews(visit.agent):
                answer = self._options.show_card(visit, route)
            elif route.options:
                answer = self._options.visit(visit, route, route.options)
            else:
                self._recorder.record(visit, route.link_id, route.url)
                answer = answers.redirect(route.url)
        except Exception as error:
            answer = answers.failure(error)
        if isinstance(answer, Answer):
            self._recorder.answer(visit, answer)
        else:
            self._later(visit, answer)

    def _later(self, visit: Visit, answer: Later) -> None:
        async def finish() -> None:
            try:
                self._recorder.answer(visit, await answer)
            except Exception as error:
                self._recorder.answer(visit, answers.failure(error))

        self._tasks.add(task := asyncio.create_task(finish()))
        task.add_done_callback(self._tasks.discard)

    def _no_link(self, visit: Visit, domain: str, typed: str) -> Answer:
        first = typed.partition("/")[0]
        if first == "api":
            return answers.api_elsewhere()
        if typed == ECHO_PATH:
            return answers.file("application/json", encode(Echo(visit.host, visit.address)), 0)
        targets = self._follower.domains.get(domain)
        if file := fixed_file(typed, targets):
            return file
        target = targets and (targets.not_found_url if typed else targets.root_url)
        if target and first not in aliases.RESERVED and not _leads_back(visit, target):
            return answers.redirect(target)
        return answers.not_found()


def _leads_back(visit: Visit, target: str) -> bool:
    """Any name that points here is the default domain, so a loop may show only now."""
    url = urlsplit(target)
    here = visit.host.lower(), visit.path
    return (url.netloc.lower(), url.path or "/") == here

"""The handler of the short-link port: resolve, record, answer."""

from time import perf_counter
from urllib.parse import unquote

from aiohttp.web import BaseRequest, HTTPException, Response, StreamResponse
from multidict import istr

from links import aliases
from links.routing.resolver import Resolver
from redirect import answers
from redirect.metrics import AnswerCounts
from redirect.options import OptionHandler
from redirect.plain import plain_redirect
from redirect.preview import Preview
from redirect.recorder import Recorder
from schemas.link import DEFAULT_DOMAIN
from schemas.problems import Unavailable
from schemas.route import Route

_PURPOSE = istr("Sec-Purpose")


class Redirector:
    def __init__(
        self,
        resolver: Resolver,
        recorder: Recorder,
        option_handler: OptionHandler,
        preview: Preview,
    ) -> None:
        self.answer_counts = AnswerCounts()
        self._resolver, self._recorder = resolver, recorder
        self._option_handler, self._preview = option_handler, preview

    async def handle(self, request: BaseRequest) -> StreamResponse:
        started = perf_counter()
        path, _, query = request.raw_path.partition("?")
        domain = self._domain(request) if self._resolver.domains else DEFAULT_DOMAIN
        route = self._resolver.cached(domain + path)
        if "prefetch" in request.headers.get(_PURPOSE, ""):
            response: StreamResponse = answers.no_prefetch()
        elif route and not route.options and request.method == "GET":
            response = self._plain(request, route, query)  # Nearly every visit: nothing to await.
        else:
            try:
                response = await self._answer(request, route, domain, query)
            except Unavailable:
                response = answers.unavailable()
            except HTTPException as refusal:
                response = Response(status=refusal.status, text=refusal.text)
        self.answer_counts.add(response.status, perf_counter() - started)
        return response

    def _domain(self, request: BaseRequest) -> str:
        host = request.headers.get("Host", "").partition(":")[0].rstrip(".").lower()
        return host if host in self._resolver.domains else DEFAULT_DOMAIN

    async def _find(self, domain: str, typed: str) -> Route | None:
        for reading in aliases.readings(typed):
            route = await self._resolver.resolve(f"{domain}/{reading.code}")
            if route and reading.fits(is_alias=route.alias):
                return route
        return None

    async def _answer(
        self, request: BaseRequest, route: Route | None, domain: str, query: str
    ) -> StreamResponse:
        typed = unquote(request.rel_url.raw_path[1:])
        code = typed.removesuffix("+")
        route = route or await self._find(domain, code)
        if not route:
            return self._no_link(domain, typed)
        if code != typed:
            return await self._preview.visit(request, route, code)
        if not route.takes(request.method):
            return answers.wrong_method()
        if route.options:
            return await self._option_handler.visit(request, route, route.options, query)
        return self._plain(request, route, query)

    def _plain(self, request: BaseRequest, route: Route, query: str) -> StreamResponse:
        self._recorder.record(request, route.link_id, query, route.url)
        return plain_redirect(request, route.url)

    def _no_link(self, domain: str, typed: str) -> Response:
        first = typed.partition("/")[0]
        if first == "api":
            return answers.api_elsewhere()
        if typed == "robots.txt":
            return answers.robots()
        targets = self._resolver.domains.get(domain)
        target = targets and (targets.not_found_url if typed else targets.root_url)
        if target and first not in aliases.RESERVED:
            return answers.redirect(target)
        return answers.not_found()

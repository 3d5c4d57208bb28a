"""The report, for one link or for many. Its whole state is in the URL.

The page itself needs only the link database. Its figures arrive as parts, each on its own.
"""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from typing import Any
from zoneinfo import ZoneInfo

from aiohttp import web
from markupsafe import Markup
from msgspec.structs import replace

from api import qr
from api.bodies import send_download
from dashboard import breakdowns, charts, periods, wording, world
from dashboard.pages import LINK, Page, PageCall, Pages
from dashboard.periods import Period
from dashboard.rendering import url
from dashboard.share_pages import for_guests
from schemas.audit import AuditPaging
from schemas.dimensions import BOT_DIMENSIONS, DIMENSIONS
from schemas.link import Link
from schemas.problems import NotFound, Problem, Unavailable
from schemas.share import SHARED_PATH
from schemas.stats import MAX_LIMIT, Report, StatsQuery
from services.reports import flat
from services.reports.clicks import ClickQuery

pages = Pages()

LIVE_MINUTES = 60
NO_HISTORY = "The click history did not answer. This page keeps trying."

_RECENT = AuditPaging(limit=5)
_SCOPE = ("tag", "domain")
_PARAMETERS = ("range", "from", "to", "interval", "tz")


@dataclass(frozen=True)
class View:
    """What the address of a report asks for."""

    base: str
    link: Link | None
    parameters: dict[str, str]
    period: Period
    query: StatsQuery

    def url(self, part: str = "", /, **changes: str | None) -> str:
        return url(self.base + part, **{**self.parameters, **changes})

    @property
    def filters(self) -> dict[str, str]:
        return {name: value for name, value in self.parameters.items() if name in DIMENSIONS}

    @property
    def of_bots(self) -> bool:
        return any(self.parameters.get(name) for name in BOT_DIMENSIONS)

    @property
    def dimensions(self) -> tuple[str, ...]:
        return tuple(name for name in DIMENSIONS if name != "link" or not self.link)


async def _link(call: PageCall) -> Link | None:
    if "id" in call.request.match_info:
        return await call.link()
    return await call.services.reports.shared_link(call.caller)


async def _view(call: PageCall) -> View:
    link, share = await _link(call), call.caller.share
    parameters = {
        name: value
        for name, value in call.request.query.items()
        if name in DIMENSIONS or (value and name in _PARAMETERS + (() if share else _SCOPE))
    }
    asked = {k: v for k, v in parameters.items() if k not in ("range", "from", "to")}
    query = await call.services.reports.query(call.caller, {"tz": call.zone.key, **asked}, link)
    call.zone = ZoneInfo(query.tz)
    period = periods.choose(parameters, call.zone, call.now)
    interval = query.interval or period.interval
    query = replace(
        query,
        start=period.start,
        end=period.end,
        interval=interval,
        most_buckets=periods.MOST_POINTS,
    )
    base = SHARED_PATH + share.token if share else f"/links/{link.id}" if link else "/analytics"
    return View(base, link, parameters, period, query)


def _report_page(part: str = "") -> Callable[[Page], Page]:
    def register(page: Page) -> Page:
        for base in (LINK, "/analytics"):
            pages.add(f"GET {base}{part}")(page)
        return page

    return register


def _failed(call: PageCall, part: str, problem: Problem) -> web.Response:
    if isinstance(problem, Unavailable):
        problem = Unavailable(NO_HISTORY)
    return call.page("failed_part", problem, part=part)


def _local_day(moment: datetime | None, zone: ZoneInfo, earlier: float = 0) -> str:
    return f"{datetime.fromtimestamp(moment.timestamp() - earlier, zone):%F}" if moment else ""


def _controls(call: PageCall, view: View) -> dict[str, Any]:
    return {
        "view": view,
        "labels": {name: breakdowns.label(name, value) for name, value in view.filters.items()},
        "ranges": periods.RANGES,
        "first_day": _local_day(view.period.start, call.zone),
        "last_day": _local_day(view.period.end, call.zone, earlier=0.001),
    }


@for_guests()
async def shared_report(call: PageCall) -> web.Response:
    view, reports = await _view(call), call.services.reports
    address = view.link and reports.address(call.caller, view.link)
    values = _controls(call, view)
    values["labels"] |= {"link": "One link"}
    # Within the page, as a guest's mail program or scanner may run no script.
    figures = Markup((await overview(call)).text)
    return call.page("shared", address=address, figures=figures, **values)


@_report_page()
async def report(call: PageCall) -> web.Response:
    services, view = call.services, await _view(call)
    values = _controls(call, view)
    if (link_id := dict(view.query.filters).get("link")) is not None:
        for each in (await services.links.by_ids(call.caller, [int(link_id)])).values():
            values["labels"]["link"] = wording.short(services.links.view(each).short_url)
    if view.link:
        link = services.links.view(view.link)
        values["log"] = await services.audit.of_link(call.caller, view.link, _RECENT)
        return call.page("link", link=link, qr_warning=qr.warning(link.short_url), **values)
    tags, domains = await services.links.tags(call.caller), await services.domains.all(call.caller)
    return call.page("analytics", tags=tags, domains=domains, **values)


@for_guests("/live")
@pages.add(f"GET {LINK}/live")
async def live(call: PageCall) -> web.Response:
    if not (link := await _link(call)):
        raise NotFound("Only a link has a live count.")
    try:
        counts = await call.services.reports.live(call.caller, link)
    except Unavailable:
        return call.page("live", counts=None, link=link)
    recent = [minute.clicks for minute in counts.minutes[-LIVE_MINUTES:]]
    return call.page("live", counts=counts, link=link, recent=recent, columns=charts.columns)


async def _previous(call: PageCall, view: View) -> Report | None:
    if not view.period.previous:
        return None
    start, end = view.period.previous
    return await call.services.reports.report(
        call.caller, replace(view.query, start=start, end=end, by=())
    )


@for_guests("/overview")
@_report_page("/overview")
async def overview(call: PageCall) -> web.Response:
    view = await _view(call)
    query = replace(view.query, by=("variant",) if view.link else (), limit=breakdowns.MOST_BARS)
    try:
        current = await call.services.reports.report(call.caller, query)
        before = await _previous(call, view)
    except Problem as problem:
        return _failed(call, "overview", problem)
    running = view.period.end in (None, call.now)
    chart = charts.over_time(
        current.series, before.series if before else [], current.interval, running
    )
    variants = breakdowns.rank(current, "variant") if view.link else None
    return call.page(
        "overview", view=view, report=current, before=before, chart=chart, variants=variants
    )


@for_guests("/breakdowns")
@_report_page("/breakdowns")
async def rankings(call: PageCall) -> web.Response:
    view = await _view(call)
    # Counting visitors for every value of every dimension would take ten times as long.
    query = replace(
        view.query,
        by=view.dimensions,
        limit=breakdowns.MOST_COUNTRIES,
        visitors=False,
        interval="month",
    )
    try:
        current = await call.services.reports.report(call.caller, query)
    except Problem as problem:
        return _failed(call, "breakdowns", problem)
    response = call.page(
        "breakdowns",
        view=view,
        report=current,
        rankings={name: breakdowns.rank(current, name) for name in view.dimensions},
        tabs_of=breakdowns.panel,
        shapes=await asyncio.to_thread(world.shapes),
        shade=world.shade,
    )
    if not call.caller.share:  # Then it holds no secret, which compression could leak.
        response.enable_compression()
    return response


@for_guests("/report.csv")
@_report_page("/report.csv")
async def report_file(call: PageCall) -> web.StreamResponse:
    view = await _view(call)
    query = replace(view.query, by=view.dimensions, limit=MAX_LIMIT)
    whole = await call.services.reports.report(call.caller, query)
    return await send_download(call.request, flat.report_file(whole, "csv"))


@_report_page("/clicks.csv")
async def click_file(call: PageCall) -> web.StreamResponse:
    view = await _view(call)
    chosen = ClickQuery(view.query, view.of_bots)
    return await send_download(
        call.request, await call.services.clicks.export(call.caller, chosen, "csv")
    )


@_report_page("/conversions.csv")
async def conversion_file(call: PageCall) -> web.StreamResponse:
    view = await _view(call)
    file = await call.services.conversions.export(call.caller, view.query, "csv")
    return await send_download(call.request, file)

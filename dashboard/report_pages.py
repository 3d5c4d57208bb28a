"""The report, for one link or for many.

The page itself needs only the link database. Its figures arrive as parts, each on its own.
"""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from datetime import datetime
from typing import Any
from zoneinfo import ZoneInfo

from aiohttp import web
from markupsafe import Markup
from msgspec.structs import replace

from api.bodies import send_download
from dashboard import breakdowns, charts, periods, wording, world
from dashboard.link_form import typed_link
from dashboard.pages import LINK, Page, PageCall, Pages
from dashboard.report_view import View, link_of, view_of
from dashboard.share_pages import for_guests
from schemas.audit import AuditPaging
from schemas.dimensions import CLOCK, crossed
from schemas.link import Link
from schemas.problems import NotFound, Problem, Unavailable
from schemas.stats import MAX_LIMIT, Report, zone_names
from services import qr
from services.downloads import Download
from services.reports import flat
from services.reports.clicks import ClickQuery

pages = Pages()

LIVE_MINUTES = 60
NO_HISTORY = "The click history did not answer. This page keeps trying."

_Maker = Callable[[PageCall, View], Awaitable[web.Response]]
_RECENT = AuditPaging(limit=5)


def _report_page(part: str = "") -> Callable[[Page], Page]:
    def register(page: Page) -> Page:
        for base in (LINK, "/analytics"):
            pages.add(f"GET {base}{part}")(page)
        return page

    return register


def _local_day(moment: datetime | None, zone: ZoneInfo, earlier: float = 0) -> str:
    return f"{datetime.fromtimestamp(moment.timestamp() - earlier, zone):%F}" if moment else ""


def _controls(call: PageCall, view: View) -> dict[str, Any]:
    return {
        "view": view,
        "label": breakdowns.label,
        "link_names": {},
        "zones": zone_names(),
        "splits": [*view.filterable, *CLOCK],
        "ranges": periods.RANGES,
        "first_day": _local_day(view.period.start, call.zone),
        "last_day": _local_day(view.period.end, call.zone, earlier=0.001),
    }


def _address(call: PageCall, view: View) -> str | None:
    return call.services.reports.address(call.caller, view.link) if view.link else None


async def _beside(call: PageCall, view: View) -> Link | None:
    if not (view.link and (typed := view.parameters.get("beside"))):
        return None
    return await call.services.links.get(call.caller, *typed_link(typed), deleted=True)


@for_guests()
async def shared_report(call: PageCall) -> web.Response:
    address = _address(call, view := await view_of(call))
    values = _controls(call, view)
    # Within the page, as a guest's mail program or scanner may run no script.
    figures = Markup((await overview(call)).text)
    return call.page("shared", address=address, figures=figures, **values)


@_report_page()
async def report(call: PageCall) -> web.Response:
    services, view = call.services, await view_of(call)
    values = _controls(call, view)
    ids = [int(value) for _, name, value in view.filters if name == "link"]
    for each in (await services.links.by_ids(call.caller, ids)).values():
        values["link_names"][str(each.id)] = wording.short(services.links.view(each).short_url)
    if beside := await _beside(call, view):
        values["beside"] = wording.short(services.links.view(beside).short_url)
    if view.link:
        link = services.links.view(view.link)
        values["log"] = await services.audit.of_link(call.caller, view.link, _RECENT)
        return call.page("link", link=link, qr_warning=qr.warning(link.short_url), **values)
    tags, domains = await services.links.tags(call.caller), await services.domains.all(call.caller)
    return call.page("analytics", tags=tags, domains=domains, **values)


@for_guests("/live")
@pages.add(f"GET {LINK}/live")
async def live(call: PageCall) -> web.Response:
    if not (link := await link_of(call)):
        raise NotFound("Only a link has a live count.")
    try:
        counts = await call.services.reports.live(call.caller, link)
    except Unavailable:
        return call.page("live", counts=None, link=link)
    recent = [minute.clicks for minute in counts.minutes[-LIVE_MINUTES:]]
    return call.page("live", counts=counts, link=link, recent=recent, columns=charts.columns)


async def _compared(call: PageCall, view: View, current: Report) -> tuple[Report | None, str]:
    """What the grey line shows: another link, or else the previous period."""
    reports, query = call.services.reports, replace(view.query, by=(), interval=current.interval)
    if beside := await _beside(call, view):
        start = query.start or current.series[0].start
        other = replace(query, link_id=beside.id, start=start, end=query.end or call.now)
        address = reports.address(call.caller, beside)
        return await reports.report(call.caller, other), wording.short(address)
    if not view.period.previous:
        return None, ""
    start, end = view.period.previous
    interval = view.period.interval_before(current.interval)
    earlier = replace(query, start=start, end=end, interval=interval)
    return await reports.report(call.caller, earlier), ""


def _part(name: str) -> Callable[[_Maker], Callable[[PageCall], Awaitable[web.Response]]]:
    def register(make: _Maker) -> Callable[[PageCall], Awaitable[web.Response]]:
        @for_guests(f"/{name}")
        @_report_page(f"/{name}")
        async def serve(call: PageCall) -> web.Response:
            view = await view_of(call)
            try:
                return await make(call, view)
            except Problem as problem:
                shown = Unavailable(NO_HISTORY) if isinstance(problem, Unavailable) else problem
                return call.page("failed_part", shown, part=name)

        return serve

    return register


@_part("overview")
async def overview(call: PageCall, view: View) -> web.Response:
    by = ("variant",) if view.link and not view.of_bots else ()
    query = replace(view.query, by=by, limit=breakdowns.MOST_BARS)
    current = await call.services.reports.report(call.caller, query)
    before, beside = await _compared(call, view, current)
    grey = periods.lined_up(current, before, view.of_bots, view.period.start) if before else []
    running = view.period.end in (None, call.now)
    chart = charts.over_time(current, grey, running, view.of_bots)
    variants = breakdowns.rank(current, "variant") if by else None
    values = {"before": before, "beside": beside, "chart": chart, "variants": variants}
    return call.page("overview", view=view, report=current, **values)


async def _split(call: PageCall, view: View, by: Sequence[str], limit: int) -> Report:
    # Counting visitors for every value would take ten times as long.
    query = replace(view.query, by=tuple(by), limit=limit, visitors=False, interval="month")
    return await call.services.reports.report(call.caller, query)


def _panels(call: PageCall, view: View, part: str, report: Report, **values: Any) -> web.Response:
    names = [name for name in report.by if len(crossed(name)) == 1]
    rankings = {name: breakdowns.rank(report, name, view.of_bots) for name in names}
    response = call.page(part, view=view, rankings=rankings, tabs_of=breakdowns.panel, **values)
    if not call.caller.share:  # Then it holds no secret, which compression could leak.
        response.enable_compression()
    return response


@_part("links")
async def top_links(call: PageCall, view: View) -> web.Response:
    """Apart, as among many links it is the slowest."""
    report = await _split(call, view, view.of_links, breakdowns.MOST_BARS)
    return _panels(call, view, "top_links", report)


@_part("breakdowns")
async def rankings(call: PageCall, view: View) -> web.Response:
    by = (*view.dimensions, breakdowns.WEEK)
    report = await _split(call, view, by, breakdowns.MOST_COUNTRIES)
    shapes, week = await asyncio.to_thread(world.shapes), breakdowns.week(report)
    return _panels(call, view, "breakdowns", report, shapes=shapes, shade=world.shade, week=week)


@_part("pair")
async def pair(call: PageCall, view: View) -> web.Response:
    table = None
    if by := [name for name in view.query.by if len(crossed(name)) == 2][:1]:
        table = breakdowns.cross(await _split(call, view, by, MAX_LIMIT), by[0])
    return call.page("pair", view=view, table=table)


async def _send(call: PageCall, view: View, file: Download) -> web.StreamResponse:
    address = _address(call, view)
    name = flat.file_name(file.name, view.query, address)
    return await send_download(call.request, file._replace(name=name))


@for_guests("/report.csv")
@_report_page("/report.csv")
async def report_file(call: PageCall) -> web.StreamResponse:
    view, reports = await view_of(call), call.services.reports
    by = dict.fromkeys((*view.dimensions, *view.of_links[:1], *view.query.by))
    query = replace(view.query, by=tuple(by), limit=MAX_LIMIT)
    address = _address(call, view)
    file = flat.report_file(await reports.report(call.caller, query), "csv", query, address)
    return await send_download(call.request, file)


@_report_page("/clicks.csv")
async def click_file(call: PageCall) -> web.StreamResponse:
    view = await view_of(call)
    people = (("bot_kind", ""),) if view.of_bots else ()
    chosen = ClickQuery(replace(view.query, excluded=view.query.excluded + people), view.of_bots)
    return await _send(call, view, await call.services.clicks.export(call.caller, chosen, "csv"))


@_report_page("/conversions.csv")
async def conversion_file(call: PageCall) -> web.StreamResponse:
    view = await view_of(call)
    file = await call.services.conversions.export(call.caller, view.query, "csv")
    return await _send(call, view, file)

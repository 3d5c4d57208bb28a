"""What the address of a report asks for. Its whole state is in the URL."""

from dataclasses import dataclass
from urllib.parse import urlencode
from zoneinfo import ZoneInfo

from msgspec.structs import replace
from multidict import MultiDict

from dashboard import periods
from dashboard.pages import PageCall
from dashboard.periods import Period
from schemas.dimensions import BOT_DIMENSIONS, DIMENSIONS, FILTERS, NOT, TRAITS
from schemas.link import Link
from schemas.share import SHARED_PATH
from schemas.stats import StatsQuery

_OF_PAGE = ("range", "from", "to", "beside")
_SINGLE = (*_OF_PAGE, "interval", "tz", "by", "of")
_FOR_MEMBERS = ("domain", "beside")


@dataclass(frozen=True)
class View:
    base: str
    link: Link | None
    parameters: MultiDict[str]
    period: Period
    query: StatsQuery
    filterable: list[str]

    def url(self, part: str = "", /, **changes: str | None) -> str:
        kept = [pair for pair in self.parameters.items() if pair[0] not in changes]
        return self._address(part, kept + [(n, v) for n, v in changes.items() if v is not None])

    def without(self, name: str, value: str) -> str:
        return self._address(
            "", [pair for pair in self.parameters.items() if pair != (name, value)]
        )

    def _address(self, part: str, pairs: list[tuple[str, str]]) -> str:
        return f"{self.base}{part}?{urlencode(pairs, errors='replace')}".removesuffix("?")

    @property
    def filters(self) -> list[tuple[str, str, str]]:
        """Each has its parameter, its dimension and its value."""
        return [
            (name, name.removesuffix(NOT), value)
            for name, value in self.parameters.items()
            if name.removesuffix(NOT) in FILTERS and not (name == "tag" and self.query.tag)
        ]

    @property
    def of_bots(self) -> bool:
        return self.query.of_bots

    @property
    def dimensions(self) -> tuple[str, ...]:
        """Those that a hit has of its own."""
        return BOT_DIMENSIONS if self.of_bots else tuple(n for n in DIMENSIONS if n != "link")

    @property
    def of_links(self) -> tuple[str, ...]:
        return tuple(name for name in ("link", *TRAITS) if name in self.filterable)


async def link_of(call: PageCall) -> Link | None:
    if "id" in call.request.match_info:
        return await call.link()
    return await call.services.reports.shared_link(call.caller)


async def view_of(call: PageCall) -> View:
    link, share = await link_of(call), call.caller.share
    hidden = ("link", *TRAITS) if link else tuple(TRAITS) if share else ()
    filterable = [name for name in FILTERS if name not in hidden]
    single = {*_SINGLE, *_FOR_MEMBERS} - {*(_FOR_MEMBERS if share else ())}
    parameters = MultiDict[str]()
    for name, value in dict.fromkeys(call.request.query.items()):
        if name.removesuffix(NOT) in filterable and (value or name != "tag"):
            parameters.add(name, value)
        elif name in single and value:
            parameters[name] = value
    asked = MultiDict(pair for pair in parameters.items() if pair[0] not in _OF_PAGE)
    asked.setdefault("tz", call.zone.key)
    asked.setdefault("by", "")
    if any(parameters.get(name) for name in BOT_DIMENSIONS):
        asked["of"] = "bots"
    query = await call.services.reports.query(call.caller, asked, link)
    call.zone = ZoneInfo(query.tz)
    period = periods.choose(parameters, call.zone, call.now)
    query = replace(
        query,
        start=period.start,
        end=period.end,
        interval=query.interval or period.interval,
        most_buckets=periods.MOST_POINTS,
    )
    base = SHARED_PATH + share.token if share else f"/links/{link.id}" if link else "/analytics"
    return View(base, link, parameters, period, query, filterable)

"""The first page: shorten a URL, and find the links there are."""

import re

from aiohttp import web
from msgspec.structs import replace

from dashboard import charts
from dashboard.pages import PageCall, Pages
from dashboard.rendering import see, url
from schemas.decoding import from_text
from schemas.link import Listing, NewLink
from schemas.problems import Problem, Unavailable

pages = Pages()

PAGE_SIZE = 25
SPARK_DAYS = 14
_SEARCH = ("q", "tag", "domain", "state", "sort")


def _ids(text: str) -> list[int]:
    return [int(each) for each in re.findall("[0-9]{1,18}", text)[:PAGE_SIZE]]


@pages.add("GET /")
async def home(call: PageCall, problem: Problem | None = None) -> web.Response:
    services, query = call.services, call.request.query
    search = {name: query[name] for name in _SEARCH if query.get(name)}
    listing = from_text({**search, "cursor": query.get("cursor", "")}, Listing)
    listed = await services.links.page(call.caller, replace(listing, limit=PAGE_SIZE))
    created = await services.links.by_ids(call.caller, _ids(query.get("created", "")))
    return call.page(
        "home",
        problem,
        links=listed.items,
        created=next(map(services.links.view, created.values()), None),
        search=search,
        cursor=listed.next,
        later_page=bool(listing.cursor),
        tags=await services.links.tags(call.caller),
        domains=await services.domains.all(call.caller),
    )


@pages.add("POST /", "write")
async def shorten(call: PageCall) -> web.Response:
    new = NewLink(long_url=call.form.get("long_url", ""), domain=call.form.get("domain"))
    try:
        created = await call.services.links.create(call.caller, new, call.once)
    except Problem as problem:
        problem.field = "long_url"
        return await home(call, problem)
    return see(url("/", created=created.link.id))


@pages.add("GET /counts")
async def counts(call: PageCall) -> web.Response:
    """Loaded after the list, which so never waits for the history."""
    ids = _ids(call.request.query.get("links", ""))
    try:
        sparks = await call.services.reports.sparklines(call.caller, ids, SPARK_DAYS, call.zone.key)
    except Unavailable:
        sparks = {}
    return call.page("counts", ids=ids, sparks=sparks, columns=charts.columns)

"""Shlink's tags, domains and visits."""

from contextlib import suppress
from datetime import timedelta
from functools import cache
from typing import Any

from msgspec import UNSET, Struct, UnsetType
from msgspec.structs import replace

from api.compat.shlink_calls import Paging, Routes, body_of, query_of, summary, within_years
from api.compat.shlink_links import link_at, on_domain
from api.endpoints import Call
from schemas.click import ClickRecord
from schemas.domain import DomainPatch, DomainView
from schemas.link import Instant, Link, Name
from schemas.problems import Conflict, Invalid, NotFound, Problem
from services.reports.numbered import Tally

routes = Routes()

_TAG_ORDERS = {
    "shortUrlsCount": lambda row: row["shortUrlsCount"],
    "visits": lambda row: row["visitsSummary"]["total"],
    "nonBotVisits": lambda row: row["visitsSummary"]["nonBots"],
}


class _TagListing(Paging):
    search_term: str = ""
    order_by: str = "tag-ASC"


class _Renaming(Struct, rename="camel"):
    old_name: Name
    new_name: Name


class _Redirects(Struct, rename="camel"):
    domain: str
    base_url_redirect: str | UnsetType | None = UNSET
    invalid_short_url_redirect: str | UnsetType | None = UNSET
    regular404_redirect: str | UnsetType | None = UNSET


class _Visits(Paging):
    start_date: Instant | None = None
    end_date: Instant | None = None
    exclude_bots: bool = False


async def _tags(call: Call) -> tuple[_TagListing, list[dict[str, Any]], int]:
    asked = query_of(call, _TagListing)
    rows = [
        {"tag": tag, "shortUrlsCount": links, "visitsSummary": summary(tally)}
        for tag, (links, tally) in (await call.services.numbered.tally_by_tag(call.caller)).items()
        if tag and asked.search_term.casefold() in tag.casefold()
    ]
    order, _, direction = asked.order_by.partition("-")
    key: Any = _TAG_ORDERS.get(order, lambda row: row["tag"])
    rows.sort(key=key, reverse=direction == "DESC")
    return asked, rows[asked.start : asked.start + asked.size], len(rows)


@routes.add("GET /tags")
async def list_tags(call: Call) -> object:
    asked, rows, total = await _tags(call)
    return {"tags": asked.answer([row["tag"] for row in rows], total)}


@routes.add("GET /tags/stats")
async def count_tags(call: Call) -> object:
    asked, rows, total = await _tags(call)
    return {"tags": asked.answer(rows, total)}


async def _is_tag(call: Call, name: str) -> bool:
    return await call.services.links.tags(call.caller, name, 1) == [name]


async def _require_tag(call: Call, name: str) -> None:
    if not await _is_tag(call, name):
        raise NotFound("No link has that tag.", code="tag_not_found", details={"tag": name})


@routes.add("PUT /tags")
async def rename_tag(call: Call) -> None:
    asked = await body_of(call, _Renaming)
    await _require_tag(call, asked.old_name)
    if asked.new_name != asked.old_name and await _is_tag(call, asked.new_name):
        raise Conflict("That tag exists.", code="tag_conflict")
    await call.services.batches.rename_tag(call.caller, asked.old_name, asked.new_name)


@routes.add("DELETE /tags")
async def delete_tags(call: Call) -> None:
    for tag in call.query.getall("tags[]", ()):
        with suppress(NotFound):
            await call.services.batches.rename_tag(call.caller, tag, None)


def _redirects(domain: DomainView) -> dict[str, str | None]:
    unknown = ("regular404Redirect", "invalidShortUrlRedirect")
    return {"baseUrlRedirect": domain.root_url} | dict.fromkeys(unknown, domain.not_found_url)


@routes.add("GET /domains")
async def list_domains(call: Call) -> object:
    domains = await call.services.domains.all(call.caller)
    data = [{"domain": x.name, "isDefault": x.default, "redirects": _redirects(x)} for x in domains]
    return {"domains": {"data": data, "defaultRedirects": _redirects(domains[0])}}


@routes.add("PATCH /domains/redirects")
async def set_redirects(call: Call) -> object:
    asked = await body_of(call, _Redirects)
    unknown = [asked.invalid_short_url_redirect, asked.regular404_redirect]
    given = [url for url in unknown if url is not UNSET]
    if len(urls := {url for url in given if url}) > 1:
        raise Invalid("Both kinds of unknown path lead to one place.", field="regular404Redirect")
    patch = DomainPatch(asked.base_url_redirect, next(iter(urls), None) if given else UNSET)
    return _redirects(await call.services.domains.edit(call.caller, asked.domain, patch))


@cache
def _country_name(code: str) -> str:
    import pycountry

    found = pycountry.countries.get(alpha_2=code)
    return str(getattr(found, "common_name", found.name)) if found else code


def _visit(click: ClickRecord) -> object:
    place = {"countryCode": click.country, "regionName": click.region, "cityName": click.city}
    return {
        "referer": f"https://{click.referrer}/" if click.referrer else "",
        "date": click.time.isoformat(timespec="seconds"),
        "userAgent": click.agent or "",
        "visitLocation": {name: value or "" for name, value in place.items()}
        | {"countryName": _country_name(click.country or "")},
        "potentialBot": click.bot_kind is not None,
        "visitedUrl": None,
    }


async def _visits(call: Call, scope: dict[str, str], link: Link | None = None) -> object:
    asked = query_of(call, _Visits)
    query = await call.services.reports.query(call.caller, scope, link)
    start, last = within_years(asked.start_date), within_years(asked.end_date)
    query = replace(query, start=start, end=last and last + timedelta(seconds=1))
    clicks, total = await call.services.numbered.visits(
        call.caller, query, not asked.exclude_bots, asked.start, asked.size
    )
    return {"visits": asked.answer([_visit(click) for click in clicks], total)}


@routes.add("GET /short-urls/{code:.+}/visits")
async def link_visits(call: Call, code: str) -> object:
    return await _visits(call, {}, await link_at(call, code))


@routes.add("DELETE /short-urls/{code:.+}/visits")
async def erase_visits(call: Call, code: str) -> object:
    link = await link_at(call, code)
    tally = (await call.services.numbered.tallies(call.caller, [link]))[link.id]
    await call.services.erasures.erase_clicks(call.caller, link)
    return {"deletedVisits": sum(tally)}


@routes.add("GET /tags/{tag}/visits")
async def tag_visits(call: Call, tag: str) -> object:
    await _require_tag(call, tag)
    return await _visits(call, {"tag": tag})


@routes.add("GET /domains/{domain}/visits")
async def domain_visits(call: Call, domain: str) -> object:
    names = [each.name for each in await call.services.domains.all(call.caller)]
    if (name := on_domain(domain) or names[0]) not in names:
        raise NotFound("There is no such domain.", code="domain_not_found")
    return await _visits(call, {"domain": name})


@routes.add("GET /visits/non-orphan")
async def all_visits(call: Call) -> object:
    return await _visits(call, {})


@routes.add("GET /visits/orphan")
async def orphan_visits(call: Call) -> object:
    """Visits that reach no link are not recorded."""
    return {"visits": query_of(call, Paging).answer([], 0)}


@routes.add("GET /visits")
async def count_visits(call: Call) -> object:
    _, tally = (await call.services.numbered.tally_by_tag(call.caller))[""]
    return {"visits": {"nonOrphanVisits": summary(tally), "orphanVisits": summary(Tally())}}


@routes.add("GET /mercure-info")
async def live_updates(call: Call) -> None:
    problem = Problem("Live updates by Mercure are not offered.", code="mercure_not_configured")
    problem.status = 501
    raise problem

"""Shlink's short URLs and their rules."""

from collections.abc import Sequence
from operator import attrgetter
from typing import Any, Literal

from aiohttp import web
from msgspec import UNSET, Struct, UnsetType, field
from msgspec.structs import asdict, replace

from api.compat.shlink_calls import Paging, Routes, body_of, query_of, summary, within_years
from api.endpoints import Call
from schemas.decoding import convert
from schemas.link import Instant, Link, LinkPatch, NewLink, Order, Selection, Sifting
from schemas.problems import Invalid, NotFound
from schemas.shlink import ShlinkRule, from_shlink, to_shlink
from services.reports.numbered import Tally

routes = Routes()

_ORDERS: dict[str, Order] = {
    "longUrl": "long_url",
    "shortCode": "code",
    "dateCreated": "created_at",
    "title": "title",
    "visits": "clicks",
    "nonBotVisits": "clicks",
}


class _Edition(Struct):
    long_url: str | UnsetType = field(name="longUrl", default=UNSET)
    starts_at: str | UnsetType | None = field(name="validSince", default=UNSET)
    expiration_date: str | UnsetType | None = field(name="validUntil", default=UNSET)
    max_clicks: int | UnsetType | None = field(name="maxVisits", default=UNSET)
    forward_query: bool | UnsetType | None = field(name="forwardQuery", default=UNSET)
    tags: list[str] | UnsetType | None = UNSET
    title: str | UnsetType | None = UNSET


class _Creation(_Edition):
    custom_alias: str | None = field(name="customSlug", default=None)
    reuse: bool | None = field(name="findIfExists", default=None)
    code_length: int | None = field(name="shortCodeLength", default=None)
    prefix: str | None = field(name="pathPrefix", default=None)
    domain: str | None = None


class _Listing(Paging):
    items_per_page: int = 10
    search_term: str = ""
    domain: str | None = None
    api_key_name: str = ""
    order_by: str = ""
    tags_mode: Literal["any", "all"] = "any"
    exclude_tags_mode: Literal["any", "all"] = "any"
    start_date: Instant | None = None
    end_date: Instant | None = None
    exclude_max_visits_reached: bool = False
    exclude_past_valid_until: bool = False


class _Rules(Struct, rename="camel"):
    redirect_rules: list[ShlinkRule] = []


def on_domain(name: str | None) -> str | None:
    return None if name == "DEFAULT" else name or None


async def link_at(call: Call, code: str) -> Link:
    try:
        return await call.services.links.get(call.caller, code, on_domain(call.query.get("domain")))
    except (NotFound, Invalid) as problem:
        details = {"shortCode": code.encode(errors="replace").decode()}
        raise NotFound(problem.detail, code="short_url_not_found", details=details) from None


def _shown(call: Call, link: Link, tally: Tally) -> dict[str, Any]:
    limits = {"validSince": link.starts_at, "validUntil": link.expiration_date}
    return {
        "shortCode": link.code,
        "shortUrl": call.services.links.view(link).short_url,
        "longUrl": link.long_url,
        "dateCreated": link.created_at.isoformat(timespec="seconds"),
        "visitsSummary": summary(tally),
        "tags": link.tags,
        "meta": limits | {"maxVisits": link.max_clicks},
        "domain": link.domain or None,
        "title": link.title,
        "crawlable": False,
        "forwardQuery": link.forward_query,
        "hasRedirectRules": bool(link.rules),
    }


async def _counted(call: Call, links: Sequence[Link]) -> list[dict[str, Any]]:
    tallies = await call.services.numbered.tallies(call.caller, links)
    return [_shown(call, link, tallies[link.id]) for link in links]


async def _create(call: Call, asked: _Creation) -> dict[str, Any]:
    fields = {name: x for name, x in asdict(asked).items() if x not in (UNSET, None, "")}
    if (prefix := fields.pop("prefix", "")) and "custom_alias" not in fields:
        raise Invalid("pathPrefix needs a customSlug here.", field="pathPrefix")
    if "custom_alias" in fields:
        fields["custom_alias"] = prefix + fields["custom_alias"]
    if "custom_alias" in fields or fields.get("code_length", 0) < 7:  # Ours are never shorter.
        fields.pop("code_length", None)
    fields["domain"] = on_domain(asked.domain)
    new = convert({"forward_query": True} | fields, NewLink)
    if new.reuse and (found := await _existing(call, new)):
        return (await _counted(call, [found]))[0]
    return _shown(call, (await call.services.links.create(call.caller, new)).link, Tally())


async def _existing(call: Call, new: NewLink) -> Link | None:
    """Our own `reuse` takes only plain links, and theirs forward the query."""
    new = replace(new, long_url=await call.services.links.stored_url(call.caller, new.long_url))
    which = Selection(q=new.long_url[:200], created_by=call.caller.name, domain=new.domain)
    links, _ = await call.services.numbered.links(call.caller, which, Sifting(), 0, 1000)
    same = attrgetter("long_url", "starts_at", "expiration_date", "max_clicks")
    for link in links:
        is_named = new.custom_alias in (None, link.code) and bool(link.domain) <= bool(new.domain)
        is_open = not (link.password_hash or link.blocked)
        if is_named and is_open and same(link) == same(new) and {*new.tags} <= {*link.tags}:
            return link
    return None


@routes.add("POST /short-urls")
async def create(call: Call) -> object:
    return await _create(call, await body_of(call, _Creation))


@routes.add("GET /short-urls/shorten", key_in_query=True)
async def shorten(call: Call) -> object:
    link = await _create(call, _Creation(call.query.get("longUrl", ""), reuse=True))
    return web.Response(text=link["shortUrl"]) if call.query.get("format") == "txt" else link


@routes.add("GET /short-urls")
async def search(call: Call) -> object:
    asked = query_of(call, _Listing)
    order, _, direction = asked.order_by.partition("-")
    if order and order not in _ORDERS:
        raise Invalid(f"orderBy must begin with one of {', '.join(_ORDERS)}.", field="orderBy")
    which = {"q": asked.search_term, "created_by": asked.api_key_name, "domain": asked.domain}
    if asked.domain == "DEFAULT":
        which["domain"] = (await call.services.domains.all(call.caller))[0].name
    sifting = Sifting(
        _ORDERS.get(order, "id"),
        descending=direction == "DESC" or not order,
        tags=tuple(call.query.getall("tags[]", ())),
        all_tags=asked.tags_mode == "all",
        other_tags=tuple(call.query.getall("excludeTags[]", ())),
        all_other_tags=asked.exclude_tags_mode == "all",
        since=within_years(asked.start_date),
        until=within_years(asked.end_date),
        unspent=asked.exclude_max_visits_reached,
        unexpired=asked.exclude_past_valid_until,
    )
    links, total = await call.services.numbered.links(
        call.caller, convert(which, Selection), sifting, asked.start, asked.size
    )
    return {"shortUrls": asked.answer(await _counted(call, links), total)}


def _rules(link: Link) -> object:
    return {"defaultLongUrl": link.long_url, "redirectRules": to_shlink(link.rules)}


@routes.add("GET /short-urls/{code:.+}/redirect-rules")
async def read_rules(call: Call, code: str) -> object:
    return _rules(await link_at(call, code))


@routes.add("POST /short-urls/{code:.+}/redirect-rules")
async def set_rules(call: Call, code: str) -> object:
    link, given = await link_at(call, code), await body_of(call, _Rules)
    _rules(link)  # Or rules that the client was never shown would be lost.
    for rule in given.redirect_rules:
        rule.priority = 0  # Their order is their priority.
    patch = LinkPatch(rules=from_shlink(given.redirect_rules))
    return _rules(await call.services.links.edit(call.caller, link, patch))


_LINK = "/short-urls/{code:(?!.+/visits$).+}"


@routes.add(f"GET {_LINK}")
async def read(call: Call, code: str) -> object:
    return (await _counted(call, [await link_at(call, code)]))[0]


@routes.add(f"PATCH {_LINK}")
async def edit(call: Call, code: str) -> object:
    link, given = await link_at(call, code), asdict(await body_of(call, _Edition))
    patch = convert({name: x for name, x in given.items() if x is not UNSET}, LinkPatch)
    return (await _counted(call, [await call.services.links.edit(call.caller, link, patch)]))[0]


@routes.add(f"DELETE {_LINK}")
async def delete(call: Call, code: str) -> None:
    await call.services.links.delete(call.caller, await link_at(call, code))

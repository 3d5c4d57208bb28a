"""What each shortener's API holds, as rows of our files of links and of clicks."""

from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import suppress
from itertools import count
from typing import Any, Literal, NamedTuple
from urllib.parse import quote

import msgspec

from links.passwords import hash_password
from schemas.problems import Invalid
from schemas.shlink import ShlinkRule, from_shlink

Name = Literal["shlink", "yourls", "kutt", "dub", "bitly"]
Row = dict[str, Any]
Get = Callable[[str, Mapping[str, object]], Awaitable[Any]]  # A path and a query.


class Peer(NamedTuple):
    """`clicks` takes a row of `links`, and the instant up to which to read."""

    address: str  # Where it usually is.
    key_header: str  # Empty if the key goes in a form.
    links: Callable[[Get], AsyncIterator[Row]]
    clicks: Callable[[Get, Row, str], AsyncIterator[Row]] | None = None
    note: str = ""


def _pick(source: Row, **names: str) -> Row:
    return {ours: source.get(theirs) for ours, theirs in names.items()}


async def _shlink_pages(get: Get, path: str, name: str, query: Row) -> AsyncIterator[Row]:
    for page in count(1):
        found = (await get(f"/rest/v3{path}", query | {"page": page}))[name]
        for item in found["data"]:
            yield item
        if not found["data"] or page >= found["pagination"]["pagesCount"]:
            return


def _shlink_place(link: Row) -> tuple[str, Row]:
    domain = {"domain": link["domain"]} if link.get("domain") else {}
    return f"/short-urls/{quote(link['shortCode'])}", domain


async def _shlink_links(get: Get) -> AsyncIterator[Row]:
    query = {"itemsPerPage": 200, "orderBy": "dateCreated-ASC"}
    async for link in _shlink_pages(get, "/short-urls", "shortUrls", query):
        row = _pick(link, short_url="shortUrl", long_url="longUrl", title="title", tags="tags")
        row |= _pick(link, created_at="dateCreated", forward_query="forwardQuery")
        row |= _pick(link["meta"], starts_at="validSince", expiration_date="validUntil")
        total = link["visitsSummary"]["total"]
        row |= {"max_clicks": (cap := link["meta"]["maxVisits"]), "imported_clicks": total}
        row["clicks_spent"] = min(cap or 0, total)
        path, domain = _shlink_place(link)
        if link.get("hasRedirectRules"):
            rules = (await get(f"/rest/v3{path}/redirect-rules", domain))["redirectRules"]
            row["has_rules"] = True
            with suppress(Invalid):  # The import then says that they were left behind.
                row["rules"] = from_shlink(msgspec.convert(rules, list[ShlinkRule]))
        yield row | {"source": link}


async def _shlink_clicks(get: Get, row: Row, until: str) -> AsyncIterator[Row]:
    path, domain = _shlink_place(row["source"])
    query = domain | {"itemsPerPage": 5000, "endDate": until}
    async for visit in _shlink_pages(get, f"{path}/visits", "visits", query):
        click = _pick(visit, time="date", user_agent="userAgent", referrer="referer")
        click["query"] = (visit.get("visitedUrl") or "").partition("?")[2]
        yield click | _pick(visit.get("visitLocation") or {}, country="countryCode")


async def _yourls_links(get: Get) -> AsyncIterator[Row]:
    for start in count(0, 500):
        query = {"action": "stats", "filter": "last", "limit": 500, "start": start}
        found = await get("/yourls-api.php", query | {"format": "json"})
        for link in (found.get("links") or {}).values():
            row = _pick(link, short_url="shorturl", long_url="url", title="title")
            yield row | _pick(link, created_at="timestamp", imported_clicks="clicks")
        if not found.get("links") or start + 500 >= int(found["stats"]["total_links"]):
            return


async def _kutt_links(get: Get) -> AsyncIterator[Row]:
    for skip in count(0, 50):  # It gives no more at a time.
        found = await get("/api/v2/links", {"limit": 50, "skip": skip})
        for link in found["data"]:
            row = _pick(link, short_url="link", long_url="target", title="description")
            row |= _pick(link, created_at="created_at", expiration_date="expire_in")
            yield row | _pick(
                link, imported_clicks="visit_count", password="password", disabled="banned"
            )
        if not found["data"] or skip + 50 >= found["total"]:
            return


def _dub_rules(link: Row) -> list[Row]:
    systems = {"ios": "iOS", "android": "Android"}
    rules = [{"os": [name], "url": link[key]} for key, name in systems.items() if link.get(key)]
    countries: dict[str, list[str]] = {}
    for country, url in (link.get("geo") or {}).items():
        countries.setdefault(url, []).append(country)
    rules += ({"countries": codes, "url": url} for url, codes in countries.items())
    if arms := link.get("testVariants"):
        split = [{"url": arm["url"], "weight": round(arm["percentage"])} for arm in arms]
        rules.append({"split": split, "before": link.get("testCompletedAt")})
    return rules


async def _dub_links(get: Get) -> AsyncIterator[Row]:
    query: Row = {"pageSize": 100, "showArchived": "true"}
    while found := await get("/links", query):
        for link in found:
            row = _pick(link, short_url="shortLink", long_url="url", title="title")
            row |= _pick(link, created_at="createdAt", expiration_date="expiresAt")
            row |= _pick(link, fallback_url="expiredUrl", external_id="externalId")
            row |= _pick(link, imported_clicks="clicks", disabled="disabledAt")
            row |= {"tags": [tag["name"] for tag in link.get("tags") or ()], "forward_query": True}
            if password := link.get("password"):
                row["password_hash"] = await hash_password(password)
            yield row | {"rules": _dub_rules(link), "source": link}
        query = query | {"startingAfter": found[-1]["id"]}


async def _dub_clicks(get: Get, row: Row, until: str) -> AsyncIterator[Row]:
    query = {"event": "clicks", "linkId": row["source"]["id"], "limit": 100}
    query |= {"start": row["created_at"], "end": until}
    for page in count(1):
        found = await get("/events", query | {"page": page})
        for event in found:
            click = _pick(event["click"], id="id", ip="ip", user_agent="ua", country="country")
            referrer = event["click"].get("refererUrl")
            click["referrer"] = None if referrer == "(direct)" else referrer
            yield click | {
                "time": event["timestamp"],
                "query": "qr" * bool(event["click"].get("qr")),
            }
        if len(found) < 100:
            return


async def _bitly_links(get: Get) -> AsyncIterator[Row]:
    for group in (await get("/v4/groups", {}))["groups"]:
        query: Row = {"size": 100, "archived": "both"}
        while True:
            found = await get(f"/v4/groups/{quote(group['guid'])}/bitlinks", query)
            for link in found["links"]:
                row = _pick(link, short_url="link", custom_link="custom_bitlinks", tags="tags")
                row |= _pick(link, long_url="long_url", title="title", created_at="created_at")
                row |= _pick(link, expiration_date="expiration_at", disabled="is_deleted")
                yield row | {"has_rules": bool(link.get("deeplinks"))}
            if not (found["links"] and (after := found["pagination"].get("search_after"))):
                break
            query = query | {"search_after": after}


PEERS: dict[Name, Peer] = {
    "shlink": Peer("", "X-Api-Key", _shlink_links, _shlink_clicks),
    "yourls": Peer("", "", _yourls_links, note="Its API has only totals. A dump has each click."),
    "kutt": Peer("https://kutt.it", "X-API-KEY", _kutt_links, note="Its API has only totals."),
    "dub": Peer("https://api.dub.co", "Authorization", _dub_links, _dub_clicks),
    "bitly": Peer(
        *("https://api-ssl.bitly.com", "Authorization", _bitly_links),
        note="Its list has no clicks. Its CSV export has their totals.",
    ),
}

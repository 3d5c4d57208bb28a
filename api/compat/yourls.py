"""The API of YOURLS."""

import re
from collections.abc import Awaitable, Callable, Mapping
from typing import Any
from urllib.parse import unquote
from xml.sax.saxutils import escape

from aiohttp import web
from msgspec import Struct

from api.bodies import json_response
from api.endpoints import SERVICES, Call, peer_of
from schemas.decoding import convert, from_text
from schemas.link import Link, NewLink, Selection, Sifting
from schemas.problems import Invalid, NotFound, Problem, Taken, Unauthorized

PATH = "/yourls-api.php"

_VERSION = "1.10.2"  # Of the API that is followed.
_MOST = 1000
_NOT_SIMPLE = "Statistics need the format xml or json."
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_ORDERS = {"bottom": Sifting("clicks", descending=False), "last": Sifting("created_at")}
_ORDERS |= dict.fromkeys(("rand", "random"), Sifting("random"))

Answer = dict[str, Any]
Given = Mapping[str, str]


class _Range(Struct):
    limit: int = 0
    start: int = 0


def _described(call: Call, link: Link, date: str) -> Answer:
    made = f"{link.created_at:%Y-%m-%d %H:%M:%S}"
    return {"url": link.long_url, "title": link.title or link.long_url, date: made, "ip": ""}


async def _with_clicks(call: Call, links: list[Link]) -> list[Answer]:
    tallies = await call.services.numbered.tallies(call.caller, links)
    return [
        {"shorturl": call.services.links.view(link).short_url}
        | _described(call, link, "timestamp")
        | {"clicks": tallies[link.id].people}
        for link in links
    ]


async def _link(call: Call, given: Given) -> Link:
    typed, domain = given.get("shorturl", ""), None
    if found := re.match(r"https?://([^/]*)/(.*)", typed):
        domain, typed = found[1], unquote(found[2])
    return await call.services.links.get(call.caller, typed, domain)


async def _shorten(call: Call, given: Given) -> Answer:
    alias, links = given.get("keyword") or None, call.services.links
    asked = {"long_url": given.get("url", ""), "title": given.get("title") or None}
    new = convert(asked | {"custom_alias": alias, "reuse": not alias}, NewLink)
    link = (await links.create(call.caller, new)).link
    url, short_url = _described(call, link, "date"), links.view(link).short_url
    return {
        "url": {"keyword": link.code} | url,
        "status": "success",
        "message": f"{link.long_url} was shortened",
        "title": url["title"],
        "shorturl": short_url,
        "simple": short_url,
    }


async def _expand(call: Call, given: Given) -> Answer:
    link = await _link(call, given)
    found = {"keyword": link.code, "shorturl": call.services.links.view(link).short_url}
    return found | {"longurl": link.long_url, "title": link.title or "", "simple": link.long_url}


async def _url_stats(call: Call, given: Given) -> Answer:
    [link] = await _with_clicks(call, [await _link(call, given)])
    return {"link": link}


async def _db_stats(call: Call, given: Given) -> Answer:
    links, tally = (await call.services.numbered.tally_by_tag(call.caller))[""]
    return {"db-stats": {"total_links": links, "total_clicks": tally.people}}


async def _stats(call: Call, given: Given) -> Answer:
    answer = {"stats": (await _db_stats(call, given))["db-stats"]}
    asked = from_text({name: value for name, value in given.items() if value}, _Range)
    if not (asked.limit <= _MOST and 0 <= asked.start < 2**31):
        raise Invalid(f"limit is at most {_MOST:,}, and start at least 0.")
    if asked.limit > 0:
        order = _ORDERS.get(given.get("filter", ""), Sifting("clicks"))
        numbered = call.services.numbered
        links, _ = await numbered.links(call.caller, Selection(), order, asked.start, asked.limit)
        if found := await _with_clicks(call, links):
            answer["links"] = {f"link_{n}": link for n, link in enumerate(found, 1)}
    return answer


async def _version(call: Call, given: Given) -> Answer:
    return {"version": _VERSION, "simple": _VERSION}


_ACTIONS: dict[str, Callable[[Call, Given], Awaitable[Answer]]] = {
    "shorturl": _shorten,
    "expand": _expand,
    "url-stats": _url_stats,
    "stats": _stats,
    "db-stats": _db_stats,
    "version": _version,
}


def _failure(problem: Problem) -> Answer:
    status, code = problem.status, problem.code
    if isinstance(problem, Unauthorized):
        status = 403
    elif isinstance(problem, Taken) or problem.field == "custom_alias":
        status, code = 400, "keyword"
    elif isinstance(problem, Invalid):
        status, code = 400, "nourl" if problem.field == "long_url" else code
    message = "Error: short URL not found" if isinstance(problem, NotFound) else problem.detail
    message = message.encode(errors="replace").decode()
    answer = {"status": "fail", "code": f"error:{code}", "message": message, "simple": message}
    return answer | dict.fromkeys(("errorCode", "statusCode"), str(status))


def _xml(value: object) -> str:
    if isinstance(value, dict):
        return "".join(f"<{name}>{_xml(each)}</{name}>" for name, each in value.items())
    return escape(_NOT_XML.sub("", str(value)))


async def _parameters(request: web.Request) -> dict[str, str]:
    try:
        posted = await request.post()
    except (ValueError, LookupError):
        raise Invalid("The form cannot be read.") from None
    return {name: value for name, value in posted.items() if isinstance(value, str)}


async def serve(request: web.Request) -> web.Response:
    services, given = request.app[SERVICES], dict(request.query)
    try:
        given |= await _parameters(request)
        if not (key := given.get("signature")) or "timestamp" in given:
            raise Unauthorized("Give an API key itself as the signature, with no timestamp.")
        caller = await services.authenticator.by_key(key, peer_of(request))
        caller.require("read")
        if not (action := _ACTIONS.get(given.get("action", ""))):
            raise Invalid(f"action must be one of {', '.join(_ACTIONS)}.")
        answer = {"message": "success", "statusCode": "200"}
        answer |= await action(Call(request, caller, services), given)
    except Problem as problem:
        answer = _failure(problem)
    status, simple = int(answer["statusCode"]), answer.pop("simple", _NOT_SIMPLE)
    match given.get("format") or "xml":
        case "json":
            return json_response(answer, status)
        case "xml":
            text = f'<?xml version="1.0" encoding="UTF-8"?>\n<root>{_xml(answer)}</root>'
            return web.Response(status=status, text=text, content_type="application/xml")
    return web.Response(status=status, text=simple)

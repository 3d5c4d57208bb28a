"""The hits that a query is about, as a condition on `stored_hits` with bound parameters."""

from msgspec import Struct

from clickhouse.clock import ceil_millis, instant
from schemas.dimensions import FILTERS, TRAITS
from schemas.stats import StatsQuery

PERSON = "bot_kind = ''"
TAGS = "if(empty(tags), [''], tags)"  # Of a link. One that has none is under the unknown.

SQL_TYPES: dict[type, str] = {str: "String", int: "UInt64", bool: "Bool"}


class Condition(Struct, frozen=True):
    sql: str
    parameters: dict[str, object]


def of_links(query: StatsQuery) -> Condition:
    """The query's workspace, tag and domain, as a condition on `stored_links`."""
    terms = {
        "workspace": "workspace = {workspace:String}",
        "tag": "has(tags, {tag:String})",
        "domain": "domain = {domain:String}",
    }
    given = {name: value for name in terms if (value := getattr(query, name)) is not None}
    return Condition(" AND ".join(terms[name] for name in given) or "1", given)


def _linked(condition: str) -> str:
    return f"link_id IN (SELECT id FROM stored_links FINAL WHERE {condition})"


def scope(query: StatsQuery) -> Condition:
    """The query's links and range. It uses only the sort key, so every copy of a click agrees."""
    links = of_links(query)
    terms, parameters = ["1"], dict(links.parameters)
    if query.link_id is not None:
        terms.append("link_id = {link_id:UInt64}")
        parameters["link_id"] = query.link_id
    if query.newest_link is not None:
        terms.append("link_id <= {newest_link:UInt64}")
        parameters["newest_link"] = query.newest_link
    if links.parameters:
        terms.append(_linked(links.sql))
    if query.start:
        terms.append(f"time >= {instant('start')}")
        parameters["start"] = ceil_millis(query.start)
    if query.end:
        terms.append(f"time < {instant('end')}")
        parameters["end"] = ceil_millis(query.end)
    return Condition(" AND ".join(terms), parameters)


def selection(query: StatsQuery) -> Condition:
    """The query's scope and filters."""
    within = scope(query)
    terms, parameters = [within.sql], dict(within.parameters)
    for negation, filters in (("", query.filters), ("NOT", query.excluded)):
        for name in dict(filters):
            dimension = FILTERS[name]  # So only the table's own names ever become SQL.
            parameters[key := f"filter{len(terms)}"] = [v for each, v in filters if each == name]
            values = f"{{{key}:Array({SQL_TYPES[dimension.kind]})}}"
            term = (
                f"hasAny({TAGS}, {values})" if name == "tag" else f"{dimension.column} IN {values}"
            )
            terms.append(f"{negation} ({_linked(term) if name in TRAITS else term})")
    return Condition(" AND ".join(terms), parameters)

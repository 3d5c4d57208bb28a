"""The hits that a query is about, as a condition on `stored_hits` with bound parameters."""

from msgspec import Struct

from clickhouse.clock import ceil_millis, instant
from schemas.dimensions import DIMENSIONS
from schemas.stats import StatsQuery

PERSON = "bot_kind = ''"

SQL_TYPES: dict[type, str] = {str: "String", int: "UInt64", bool: "Bool"}


class Condition(Struct, frozen=True):
    sql: str
    parameters: dict[str, object]


def scope(query: StatsQuery) -> Condition:
    """The query's links and range. It uses only the sort key, so every copy of a click agrees."""
    terms, of_link = ["1"], []
    parameters: dict[str, object] = {}
    if query.link_id is not None:
        terms.append("link_id = {link_id:UInt64}")
        parameters["link_id"] = query.link_id
    if query.newest_link is not None:
        terms.append("link_id <= {newest_link:UInt64}")
        parameters["newest_link"] = query.newest_link
    if query.workspace is not None:
        of_link.append("workspace = {workspace:String}")
        parameters["workspace"] = query.workspace
    if query.tag is not None:
        of_link.append("has(tags, {tag:String})")
        parameters["tag"] = query.tag
    if query.domain is not None:
        of_link.append("domain = {domain:String}")
        parameters["domain"] = query.domain
    if of_link:
        terms.append(
            f"link_id IN (SELECT id FROM stored_links FINAL WHERE {' AND '.join(of_link)})"
        )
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
    for index, name in enumerate(dict(query.filters)):
        dimension = DIMENSIONS[name]  # So only the table's own names ever become SQL.
        terms.append(f"{dimension.column} IN {{filter{index}:Array({SQL_TYPES[dimension.kind]})}}")
        parameters[f"filter{index}"] = [value for each, value in query.filters if each == name]
    return Condition(" AND ".join(terms), parameters)

"""Analysts' own SQL, on a read-only connection with limits."""

import asyncio
import re
from typing import Any

import msgspec

from clickhouse import guard
from clickhouse.confinement import confine
from clickhouse.connection import ClickHouse, Refused
from clickhouse.views import VIEWS
from clickhouse.workloads import MAX_RESULT_BYTES, MAX_RESULT_ROWS, MIB
from schemas.problems import Invalid
from schemas.stats import SqlResult

MAX_QUERY_BYTES = 32 * 1024

# What is checked is the parse of the very text that will run.
_PARSE = """
SELECT
    formatQueryFromJSON(parseQueryToJSON({query:String})) AS regenerated,
    parseQueryToJSON(regenerated)
"""
_FORMAT = "SELECT formatQueryFromJSON({tree:String})"
_CATALOG = """
SELECT
    (SELECT groupArray(name) FROM system.tables WHERE database = currentDatabase()),
    (SELECT groupArray(lower(name)) FROM system.functions)
"""
_TOO_LARGE = (
    f"The result passes the limit of {MAX_RESULT_ROWS:,} rows or {MAX_RESULT_BYTES // MIB} MiB. "
    "Aggregate further, or add a LIMIT."
)
_OTHER_VERBS = {
    *("insert", "update", "delete", "alter", "create", "drop", "truncate", "rename", "replace"),
    *("optimize", "grant", "revoke", "set", "use", "system", "kill", "attach", "detach", "merge"),
}
# These errors are no fault of the query.
_OF_THE_SERVER = {
    *("AUTHENTICATION_FAILED", "REQUIRED_PASSWORD", "ACCESS_DENIED"),
    *("UNKNOWN_DATABASE", "TOO_MANY_SIMULTANEOUS_QUERIES"),
    *(
        "ALL_CONNECTION_TRIES_FAILED",
        "NETWORK_ERROR",
        "SOCKET_TIMEOUT",
        "NO_REMOTE_SHARD_AVAILABLE",
    ),
    *("ATTEMPT_TO_READ_AFTER_EOF", "ALL_REPLICAS_ARE_STALE"),
}


class _Column(msgspec.Struct):
    name: str
    type: str


class _Answer(msgspec.Struct):
    meta: list[_Column]
    data: list[list[Any]]


async def run_sql(ch: ClickHouse, query: str, workspace: str | None = None) -> SqlResult:
    """Without a workspace, it reads all."""
    if re.search(r"[\ud800-\udfff]", query):
        raise Invalid("The query is not valid UTF-8.", field="query")
    if len(query.encode()) > MAX_QUERY_BYTES:
        raise Invalid(f"The query is longer than {MAX_QUERY_BYTES:,} bytes.", field="query")
    if described := _described(query):
        return described
    [[tables, functions]] = await ch.rows("analyst", _CATALOG)
    catalog = guard.Catalog(ch.database, frozenset(tables), frozenset(functions))
    try:
        sql = await _vetted(ch, query, catalog, workspace)
        body = await ch.read("analyst", sql, {}, "JSONCompact")
    except RecursionError:
        raise Invalid("The query is nested too deeply.", field="query") from None
    except Refused as error:
        if error.name in _OF_THE_SERVER:
            raise
        raise Invalid(_explain(error), field="query") from None
    # ClickHouse applies its own limit only to results that come from a table.
    if len(body) > MAX_RESULT_BYTES:
        raise Invalid(_TOO_LARGE, field="query")
    answer = await asyncio.to_thread(msgspec.json.decode, body, type=_Answer)
    if len(answer.data) > MAX_RESULT_ROWS:
        raise Invalid(_TOO_LARGE, field="query")
    return SqlResult([c.name for c in answer.meta], [c.type for c in answer.meta], answer.data)


def _described(query: str) -> SqlResult | None:
    """Answers for the views. Other statements are refused here, as some cannot be parsed."""
    words = re.findall(r"\w+", re.sub(r"(?s)--[^\n]*|/\*.*?(\*/|$)", " ", query).lower())
    match words:
        case ["show", "tables" | "views"]:
            return SqlResult(["name"], ["String"], [[view] for view in VIEWS])
        case ["describe" | "desc", *_, view] if len(words) <= 4:
            if view not in VIEWS:
                raise guard.refusal(f"DESCRIBE takes one of {', '.join(VIEWS)}.")
            rows: list[list[Any]] = [list(column[:3]) for column in VIEWS[view][0]]
            return SqlResult(["name", "type", "comment"], ["String"] * 3, rows)
        case [verb, *_] if verb in _OTHER_VERBS:
            raise guard.refusal(guard.ONLY_SELECT)
    return None


async def _vetted(ch: ClickHouse, query: str, catalog: guard.Catalog, workspace: str | None) -> str:
    """The text to run."""
    # Before 26.8 a server cannot show its parse, so the engine in this process parses for it.
    parser = ch if "parsequerytojson" in catalog.functions else ch.engine
    sql, tree = await _regenerated(parser, query, catalog)
    if parser is not ch:
        # Two versions might read one text differently, so the server's reading must pass too.
        [[as_read]] = await ch.rows("analyst", "SELECT formatQuery({sql:String})", {"sql": sql})
        _, tree = await _regenerated(parser, as_read, catalog)
    if workspace is not None:
        confine(tree, workspace)
        # Here, as a server limits the length of a parameter.
        text = msgspec.json.encode(tree).decode()
        [[sql]] = await ch.engine.rows("analyst", _FORMAT, {"tree": text})
    return sql


async def _regenerated(
    parser: ClickHouse, query: str, catalog: guard.Catalog
) -> tuple[str, guard.Node]:
    [[sql, text]] = await parser.rows("analyst", _PARSE, {"query": query})
    guard.check(tree := msgspec.json.decode(text), catalog)
    return sql, tree


def _explain(error: Refused) -> str:
    if error.name == "TOO_MANY_ROWS_OR_BYTES":
        return _TOO_LARGE
    # The rest would show the parser's own query, not the analyst's.
    return re.split(r":? (?:In scope|while executing) .*(?:formatQuery|parseQuery)", error.message)[
        0
    ]

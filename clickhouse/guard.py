"""Decides from ClickHouse's own parse tree whether a query reads only the analysts' views."""

import re
from collections.abc import Iterator
from typing import Any

from msgspec import Struct

from clickhouse.functions import is_allowed
from clickhouse.views import VIEWS
from schemas.problems import Invalid

Node = dict[str, Any]

_SELECTS = {"SelectWithUnionQuery", "SelectIntersectExceptQuery", "SelectQuery"}
_NODES = _SELECTS | {
    *("Subquery", "WithElement", "ExpressionList", "Function", "Identifier", "Literal"),
    *("TablesInSelectQuery", "TablesInSelectQueryElement", "TableExpression", "TableIdentifier"),
    *("TableJoin", "ArrayJoin", "OrderByElement", "InterpolateElement", "Collation"),
    *("WindowDefinition", "WindowListElement", "Asterisk", "QualifiedAsterisk"),
    *("ColumnsRegexpMatcher", "ColumnsListMatcher", "ColumnsTransformerList"),
    *("ColumnsApplyTransformer", "ColumnsExceptTransformer", "ColumnsReplaceTransformer"),
    "ColumnsReplaceTransformerReplacement",
}
_CLAUSES = {
    "out_file": "INTO OUTFILE",
    "format_ast": "FORMAT",
    "settings": "SETTINGS",
    "settings_ast": "SETTINGS",
    "table_function": "A table function",
}
ONLY_SELECT = "Only a SELECT can be run."
IN = re.compile("(global)?(not)?in", re.IGNORECASE)
_TAKES_FUNCTION = re.compile("(array|map).+", re.IGNORECASE)


class Catalog(Struct, frozen=True):
    """What a bare name could mean on this server."""

    database: str
    tables: frozenset[str]
    functions: frozenset[str]  # In lower case.


def check(tree: Node, catalog: Catalog) -> None:
    """Raises `Invalid` at the first thing that is not known to be harmless."""
    if tree["type"] not in _SELECTS:
        raise refusal(ONLY_SELECT)
    nodes = list(walk(tree))
    # A name that is no table can only mean what the query says, so scopes need no tracking.
    own = _own_names(nodes) - catalog.tables
    for node in nodes:
        for key, clause in _CLAUSES.items():
            if key in node:
                raise refusal(f"{clause} is not allowed. {_ONLY_VIEWS}")
        if node.get("group_by_with_totals"):
            raise refusal("The result has no place for WITH TOTALS. Use WITH ROLLUP.")
        match node["type"]:
            case "TableIdentifier":
                _check_table(node, own, catalog)
            case "Function":
                _check_call(node, own, catalog)
            # Some functions can be called with no brackets.
            case "Identifier" if node["name"].lower() in catalog.functions:
                if node["name"] not in own or "alias" in node:
                    _check_function(node["name"])
            case "ColumnsApplyTransformer" if node.get("func_name"):
                _check_function(node["func_name"])
            case kind if kind not in _NODES:
                raise refusal(f"This kind of SQL ({kind}) is not allowed.")


_ONLY_VIEWS = f"A query can only read the views {', '.join(VIEWS)}."


def walk(tree: Node) -> Iterator[Node]:
    pending: list[Any] = [tree]
    while pending:
        item = pending.pop()
        if isinstance(item, list):
            pending += item
        elif isinstance(item, dict):
            if "type" in item:
                yield item
            pending += item.values()


def _own_names(nodes: list[Node]) -> set[str]:
    """What the query defines, less any second name for an identifier, which could be a table."""
    names = {node["name"] for node in nodes if node["type"] == "WithElement"}
    names |= {node["alias"] for node in nodes if "alias" in node}
    names -= {node.get("alias") for node in nodes if node["type"] == "Identifier"}
    return {name for name in names if re.fullmatch(r"\w+", name)}


def _check_table(node: Node, own: set[str], catalog: Catalog) -> None:
    match node.get("name_parts") or [node["name"]]:
        case [name] if name in VIEWS or name in own:
            pass
        case [catalog.database, name] if name in VIEWS:
            pass
        case _:
            raise refusal(f"`{node['name']}` cannot be read. {_ONLY_VIEWS}")


def _check_call(node: Node, own: set[str], catalog: Catalog) -> None:
    name = node["name"]
    _check_function(name)
    match node.get("arguments", {}).get("children", []):
        # `x IN name` reads a table.
        case [_, {"type": "Identifier"} as table] if IN.fullmatch(name):
            _check_table(table, own, catalog)
        # `arrayMap(name, values)` calls a function.
        case [{"type": "Identifier", "name": callee}, _, *_] if _TAKES_FUNCTION.fullmatch(name):
            if callee.lower() in catalog.functions:
                _check_function(callee)
        # Such a cast would hand the engine's own state a string to unpack.
        case [_, target] if name.upper() == "CAST":
            kind = target["value"]["value"] if target["type"] == "Literal" else None
            if not isinstance(kind, str) or re.search(r"function|[\\`\"]", kind, re.IGNORECASE):
                raise refusal("CAST needs a plain type, written out.")


def _check_function(name: str) -> None:
    if not is_allowed(name):
        raise refusal(f"The function `{name}` is unknown or not allowed.")


def refusal(detail: str) -> Invalid:
    return Invalid(detail, field="query")

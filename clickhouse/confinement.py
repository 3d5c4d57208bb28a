"""Rewrites a query that the guard has passed, so that it reads one workspace alone."""

from functools import partial

from clickhouse.guard import IN, Node, refusal, walk
from clickhouse.time_bounds import bounds, renames_time
from clickhouse.views import TIMED, VIEWS, twin

_LAST_SECOND = 2**33


def _call(name: str, *arguments: Node) -> Node:
    children = {"type": "ExpressionList", "children": list(arguments)}
    return {"type": "Function", "name": name, "arguments": children}


def _view_named(node: Node) -> str | None:
    name = (node.get("name_parts") or [node["name"]])[-1]
    return name if name in VIEWS else None


def _literal(value: str | int) -> Node:
    kind = "String" if isinstance(value, str) else "UInt64"
    return {"type": "Literal", "value": {"field_type": kind, "value": value}}


def _second(choose: str, moments: list[Node], otherwise: int) -> Node:
    """The tightest of these bounds. One that is no time is passed over."""
    times = (_call("accurateCastOrNull", each, _literal("DateTime64(3)")) for each in moments)
    seconds = (_call("ifNull", _call("toInt64", each), _literal(otherwise)) for each in times)
    return _call(choose, _call("toInt64", _literal(otherwise)), *seconds)


def _swap_views(select: Node, workspace: str, is_time_plain: bool) -> None:
    for place, element in enumerate(select["tables"]["children"]):
        source = element.get("table_expression", {})
        if (table := source.get("database_and_table_name")) and (view := _view_named(table)):
            alias, values = table.get("alias", view), {"slug": _literal(workspace)}
            if view in TIMED:
                lower, upper = bounds(select, place, alias) if is_time_plain else ([], [])
                values["since"] = _second("greatest", lower, 0)
                values["until"] = _second("least", upper, _LAST_SECOND)
            names = ({"type": "Identifier", "name": name} for name in values)
            parameters = map(partial(_call, "equals"), names, values.values())
            del source["database_and_table_name"]
            source["table_function"] = _call(twin(view), *parameters) | {"alias": alias}


def confine(tree: Node, workspace: str) -> None:
    """Puts each view's twin in its place."""
    is_time_plain = not renames_time(tree)
    for node in list(walk(tree)):
        match node:
            case {"type": "SelectQuery", "tables": _}:
                _swap_views(node, workspace, is_time_plain)
            # Which mention of it meant the view could then be told only by its scope.
            case {"type": "WithElement", "name": name} if name in VIEWS:
                raise refusal(f"`{name}` is a view. Give the WITH another name.")
            case {"type": "Function", "arguments": {"children": [_, {"type": "Identifier"} as x]}}:
                if IN.fullmatch(node["name"]) and (view := _view_named(x)):
                    raise refusal(f"Write IN (SELECT … FROM {view}).")
    assert not any(n["type"] == "TableIdentifier" and _view_named(n) for n in walk(tree))

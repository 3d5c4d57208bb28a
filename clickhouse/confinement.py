"""Rewrites a query that the guard has passed, so that it reads one workspace alone."""

from clickhouse.guard import IN, Node, refusal, walk
from clickhouse.views import VIEWS, twin


def _call(name: str, *arguments: Node) -> Node:
    children = {"type": "ExpressionList", "children": list(arguments)}
    return {"type": "Function", "name": name, "arguments": children}


def _view_named(node: Node) -> str | None:
    name = (node.get("name_parts") or [node["name"]])[-1]
    return name if name in VIEWS else None


def confine(tree: Node, workspace: str) -> None:
    """Puts each view's twin in its place."""
    slug = {"type": "Literal", "value": {"field_type": "String", "value": workspace}}
    parameter = _call("equals", {"type": "Identifier", "name": "slug"}, slug)
    for node in list(walk(tree)):
        match node:
            case {"database_and_table_name": table} if view := _view_named(table):
                del node["database_and_table_name"]
                alias = table.get("alias", view)
                node["table_function"] = _call(twin(view), parameter) | {"alias": alias}
            # Which mention of it meant the view could then be told only by its scope.
            case {"type": "WithElement", "name": name} if name in VIEWS:
                raise refusal(f"`{name}` is a view. Give the WITH another name.")
            case {"type": "Function", "arguments": {"children": [_, {"type": "Identifier"} as x]}}:
                if IN.fullmatch(node["name"]) and (view := _view_named(x)):
                    raise refusal(f"Write IN (SELECT … FROM {view}).")
    assert not any(n["type"] == "TableIdentifier" and _view_named(n) for n in walk(tree))

"""What a SELECT's own WHERE says of the times that it needs from one of its tables."""

import re
from collections.abc import Iterator

from clickhouse.guard import Node, walk

_GREATER = {"greater", "greaterOrEquals", "equals"}
_LESS = {"less", "lessOrEquals", "equals"}
_CONSTANT = re.compile(
    r"now(64)?|today|yesterday|plus|minus|multiply|toDate(Time(64)?)?|toMonday"
    r"|(toInterval|toStartOf|add|subtract|parseDateTime)\w+",
    re.IGNORECASE,
)
# In other joins, such as ANY and ASOF, a row that is left out makes room for another.
_PLAIN_JOINS = {"INNER", "LEFT", "CROSS", "COMMA"}


def renames_time(tree: Node) -> bool:
    """Then the name may mean something else, also in subqueries."""
    return any(
        node.get("alias") == "time"
        or (node["type"] == "ColumnsReplaceTransformerReplacement" and node["name"] == "time")
        for node in walk(tree)
    )


def bounds(select: Node, place: int, alias: str) -> tuple[list[Node], list[Node]]:
    """Constants that no needed time is below, and above. `place` is the table's, in FROM."""
    joins = [each["table_join"] for each in select["tables"]["children"] if "table_join" in each]
    lower, upper = list[Node](), list[Node]()
    if any(j["kind"] not in _PLAIN_JOINS or j.get("strictness", "ALL") != "ALL" for j in joins):
        return lower, upper
    names = [[alias, "time"], *([["time"]] if place == 0 else [])]
    for term in _terms(select["where"]) if "where" in select else ():
        match _arguments(term):
            case [column, value] if _name(column) in names and _is_constant(value):
                below, above = _GREATER, _LESS
            case [value, column] if _name(column) in names and _is_constant(value):
                below, above = _LESS, _GREATER
            case _:
                continue
        if term["name"] in below:
            lower.append(value)
        if term["name"] in above:
            upper.append(value)
    return lower, upper


def _arguments(node: Node) -> list[Node]:
    return list(node.get("arguments", {}).get("children", []))


def _name(node: Node) -> list[str] | None:
    return node.get("name_parts") or [node["name"]] if node["type"] == "Identifier" else None


def _terms(condition: Node) -> Iterator[Node]:
    if condition["type"] == "Function" and condition["name"] == "and":
        for each in _arguments(condition):
            yield from _terms(each)
    else:
        yield condition


def _is_constant(value: Node) -> bool:
    return all(
        "alias" not in node
        and (
            node["type"] in ("Literal", "ExpressionList")
            or (node["type"] == "Function" and _CONSTANT.fullmatch(node["name"]))
        )
        for node in walk(value)
    )

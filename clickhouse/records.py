"""Stored hits as users see them, in SQL: the fields of a `ClickRecord`, or its row in CSV."""

from collections.abc import Mapping

from clickhouse.selection import PERSON, Condition, selection
from schemas.click import ClickRecord
from schemas.dimensions import LABELS
from schemas.stats import StatsQuery

CLICK_ID = "concat(leftPad(lower(hex(segment)), 16, '0'), '-', toString(position))"
# Empty means unknown.
_TEXTS = {
    **{name: name for name in ("code", "domain", "agent")},
    "external_id": "ifNull(external_id, '')",
    **{each.name: each.column for each in LABELS if each.kind is str},
    "visitor": "if(visitor = 0, '', toString(visitor))",
}
_OTHERS = {each.name: each.column for each in LABELS if each.kind is not str}


def _time(zone: str) -> str:
    return f"formatDateTime(toDateTime64(time, 6), '%Y-%m-%dT%H:%i:%S.%f{zone}')"


VALUES = {
    "id": CLICK_ID,
    "time": _time("Z"),
    "link_id": "link_id",
    **_OTHERS,
    **{name: f"nullIf({text}, '')" for name, text in _TEXTS.items()},
}
# Text that matches the parameter `formula` gets an apostrophe in front.
CELLS = {
    **VALUES,
    "time": _time("+00:00"),
    **{each.name: f"toString({each.column})" for each in LABELS if each.kind is bool},
    **{
        name: f"replaceRegexpOne({text}, {{formula:String}}, '\\'\\\\0')"
        for name, text in _TEXTS.items()
        if name != "visitor"
    },
    "visitor": _TEXTS["visitor"],
}


def chosen_hits(query: StatsQuery, bots: bool) -> Condition:
    """`bots` adds them to people's."""
    chosen = selection(query)
    return chosen if bots else Condition(f"{chosen.sql} AND {PERSON}", chosen.parameters)


def records_sql(fields: Mapping[str, str], hits: str, links: str, *extra: str) -> str:
    """The hits that meet one condition, named by the links that meet another."""
    selected = (f"{fields[name]} AS {name}" for name in ClickRecord.__struct_fields__)
    return f"""
        SELECT {", ".join((*selected, *extra))}
        FROM (SELECT * FROM stored_hits FINAL WHERE {hits}) AS hit
        ANY LEFT JOIN (
            SELECT id AS link, code, domain, external_id FROM stored_links FINAL WHERE {links}
        ) AS named ON link = link_id
        ORDER BY hit.link_id, hit.time, segment, position
        SETTINGS prefer_column_name_to_alias = 1, max_threads = 1
    """

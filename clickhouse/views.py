"""What analysts read. The views hold no data, so each migration run makes them anew.

They run as their definer, so a user needs no grant on the tables.
"""

from collections.abc import Sequence
from typing import NamedTuple

from clickhouse.records import CLICK_ID
from clickhouse.selection import PERSON, SQL_TYPES
from schemas.dimensions import LABELS, Dimension


class Column(NamedTuple):
    name: str
    type: str
    meaning: str
    sql: str = ""  # If it is not the stored column of that name.


def _text(name: str, meaning: str, stored: str = "") -> Column:
    return Column(name, "Nullable(String)", meaning, f"nullIf({stored or name}, '')")


def _label(dimension: Dimension) -> Column:
    if dimension.kind is str:
        return _text(dimension.name, dimension.meaning, dimension.column)
    return Column(dimension.name, SQL_TYPES[dimension.kind], dimension.meaning, dimension.column)


_TIME = "DateTime64(3, 'UTC')"
_VISITOR = "A hash that lasts one UTC day. NULL if the visitor opted out"

_CLICKS = (
    Column("id", "String", "The same for every copy of this hit", CLICK_ID),
    Column("link_id", "UInt64", "Joins to links.id"),
    Column("time", _TIME, "When the request was answered"),
    Column("visitor", "Nullable(UInt64)", _VISITOR, "nullIf(visitor, 0)"),
    *(_label(dimension) for dimension in LABELS if not dimension.of_bots),
    _text("agent", "The User-Agent header"),
)
_HITS = (
    *_CLICKS,
    Column("is_bot", "Bool", "Not a person", "toBool(stored_hits.bot_kind != '')"),
    *(_label(dimension) for dimension in LABELS if dimension.of_bots),
)
# Only these fields of a link are copied here. The rest, such as its password, are not for SQL.
LINKS = (
    Column("id", "UInt64", "Stays the same through a rename"),
    Column("code", "String", "The current code or alias"),
    _text("domain", "NULL for the default domain"),
    Column("long_url", "String", "The destination"),
    Column("title", "Nullable(String)", "The title"),
    Column("tags", "Array(String)", "The tags"),
    Column("external_id", "Nullable(String)", "Your own id for the link"),
    Column("custom", "Bool", "The code is an alias"),
    Column("created_at", _TIME, "When the link was made"),
    Column("created_by", "String", "The name of the key that made it"),
    Column("starts_at", f"Nullable({_TIME})", "When it starts to redirect"),
    Column("expiration_date", f"Nullable({_TIME})", "When it stops"),
    Column("max_clicks", "Nullable(UInt64)", "The cap on clicks"),
    Column("imported_clicks", "UInt64", "The total from another shortener, which is not in clicks"),
    Column("blocked", "Nullable(String)", "Why the link is blocked"),
    Column("deleted_at", f"Nullable({_TIME})", "When it was deleted"),
)

VIEWS: dict[str, tuple[Sequence[Column], str]] = {
    "clicks": (_CLICKS, f"stored_hits FINAL WHERE {PERSON}"),
    "hits": (_HITS, "stored_hits FINAL"),
    "links": (LINKS, "stored_links FINAL WHERE NOT purged"),
}


def definition(view: str) -> str:
    columns, source = VIEWS[view]
    declared = (f"{c.name} {c.type} COMMENT $${c.meaning}$$" for c in columns)
    selected = (f"{c.sql or c.name} AS {c.name}" for c in columns)
    return (
        f"CREATE OR REPLACE VIEW {view} ({', '.join(declared)}) "
        f"DEFINER = CURRENT_USER SQL SECURITY DEFINER "
        f"AS (SELECT {', '.join(selected)} FROM {source})"
    )

"""What analysts read. The views hold no data, so each migration run makes them anew.

They run as their definer, so a user needs no grant on the tables. Each has a twin that takes a
workspace as its parameter.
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
_AMOUNT = "if(stored_conversions.currency = '', NULL, amount)"
_VISITOR = "A hash that lasts one UTC day. NULL if the visitor opted out"
_DESTINATION_ID = Column(
    "destination_id",
    "Nullable(UInt64)",
    "Joins to destinations.id. NULL for a hit that was imported, or stored by release 0.1",
    "if(destination = 0, NULL, cityHash64(link_id, destination))",
)

_CLICKS = (
    Column("id", "String", "The same for every copy of this hit", CLICK_ID),
    Column("link_id", "UInt64", "Joins to links.id"),
    Column("time", _TIME, "When the request was answered"),
    Column("visitor", "Nullable(UInt64)", _VISITOR, "nullIf(visitor, 0)"),
    *(_label(dimension) for dimension in LABELS if not dimension.of_bots),
    _text("agent", "The User-Agent header"),
    _DESTINATION_ID,
)
_HITS = (
    *_CLICKS,
    Column("is_bot", "Bool", "Not a person", "toBool(stored_hits.bot_kind != '')"),
    *(_label(dimension) for dimension in LABELS if dimension.of_bots),
)
# Only these fields of a link are copied here. The rest, such as its password, are not for SQL.
COPIED = (
    Column("id", "UInt64", "Stays the same through a rename"),
    Column("code", "String", "The current code or alias"),
    _text("domain", "NULL for the default domain"),
    Column("long_url", "String", "The destination"),
    Column("title", "Nullable(String)", "The title"),
    Column("tags", "Array(String)", "The tags"),
    Column("external_id", "Nullable(String)", "Your own id for the link"),
    Column("custom", "Bool", "The code is an alias"),
    Column("created_at", _TIME, "When the link was made"),
    Column("created_by", "String", "Its owner: a key or a person"),
    Column("starts_at", f"Nullable({_TIME})", "When it starts to redirect"),
    Column("expiration_date", f"Nullable({_TIME})", "When it stops"),
    Column("max_clicks", "Nullable(UInt64)", "The cap on clicks"),
    Column("imported_clicks", "UInt64", "The total from another shortener, which is not in clicks"),
    Column("blocked", "Nullable(String)", "Why the link is blocked"),
    Column("deleted_at", f"Nullable({_TIME})", "When it was deleted"),
    Column("workspace", "String", "The slug of its workspace"),
)
BASE_URL = "(SELECT argMax(url, stamp) FROM stored_base)"
_SHORT_URL = f"""concat(
    if(stored_links.domain = '', ifNull({BASE_URL}, ''), concat('https://', stored_links.domain)),
    '/', replaceAll(replaceAll(encodeURLComponent(code), '%40', '@'), '%2F', '/')
)"""
_LINKS = (*COPIED, Column("short_url", "String", "As the API gives it", _SHORT_URL))
_CONVERSIONS = (
    Column("id", "String", "As it was posted"),
    Column("event", "String", "Such as signup, sale or refund"),
    Column("time", _TIME, "When it took place"),
    _text("customer_id", "Your own id for the customer"),
    Column("amount", "Nullable(Int64)", "In minor units. A refund is negative", _AMOUNT),
    _text("currency", "ISO 4217 code"),
    Column("link_id", "UInt64", "Joins to links.id"),
    Column("click_id", "Nullable(String)", "Joins to hits.id", f"if(matched, {CLICK_ID}, NULL)"),
    Column("click_time", _TIME, "When its click was answered. The rest is that click's"),
    Column("visitor", "Nullable(UInt64)", _VISITOR, "nullIf(visitor, 0)"),
    *(_label(dimension) for dimension in LABELS if not dimension.of_bots),
    _DESTINATION_ID,
)
_DESTINATIONS = (
    Column("id", "UInt64", "Joins to clicks.destination_id", "cityHash64(link_id, CRC32(url))"),
    Column("link_id", "UInt64", "Joins to links.id"),
    Column("url", "String", "Where the link leads or once led, by its rules and fallback too"),
)

# {links} stands for a condition on the links, and {theirs} for one on `link_id`.
VIEWS: dict[str, tuple[Sequence[Column], str]] = {
    "clicks": (_CLICKS, f"stored_hits FINAL WHERE {PERSON} AND {{theirs}}"),
    "hits": (_HITS, "stored_hits FINAL WHERE {theirs}"),
    "links": (_LINKS, "stored_links FINAL WHERE NOT purged AND {links}"),
    "conversions": (_CONVERSIONS, "stored_conversions FINAL WHERE {theirs}"),
    "destinations": (
        _DESTINATIONS,
        """(
            SELECT id AS link_id, long_url AS url FROM stored_links FINAL
            WHERE NOT purged AND {links}
            UNION DISTINCT
            SELECT link_id, url FROM stored_destinations WHERE {theirs}
        )""",
    ),
}

_OF_WORKSPACE = "workspace = {slug:String}"
# No condition of a query passes a LIMIT. One that ran on other workspaces' rows could fail, and
# quote them in its error.
_BARRIER = f"LIMIT {2**62}"
# So these twins take a span of seconds too. The query's own conditions then trim its margins.
TIMED = ("clicks", "hits")
_WITHIN = """time >= fromUnixTimestamp64Milli(({since:Int64} - 60) * 1000, 'UTC')
    AND time <= fromUnixTimestamp64Milli(({until:Int64} + 60) * 1000, 'UTC')"""


def twin(view: str) -> str:
    return f"workspace_{view}"


def _select(view: str, links: str, theirs: str) -> str:
    columns, source = VIEWS[view]
    selected = (f"{c.sql or c.name} AS {c.name}" for c in columns)
    return f"SELECT {', '.join(selected)} FROM {source.format(links=links, theirs=theirs)}"


def definitions(*, has_users: bool = True) -> dict[str, str]:
    found = {}
    # So that a user needs no grant on the tables. But ClickHouse may then keep a query's own
    # conditions outside the view, and read every hit.
    security = "DEFINER = CURRENT_USER SQL SECURITY DEFINER" if has_users else ""
    theirs = f"link_id IN (SELECT id FROM stored_links FINAL WHERE {_OF_WORKSPACE})"
    for view, (columns, _) in VIEWS.items():
        declared = (f"{c.name} {c.type} COMMENT $${c.meaning}$$" for c in columns)
        found[view] = (
            f"CREATE OR REPLACE VIEW {view} ({', '.join(declared)}) "
            f"{security} AS ({_select(view, '1', '1')})"
        )
        typed = ", ".join(f"CAST({c.name} AS {c.type}) AS {c.name}" for c in columns)
        chosen = f"{theirs} AND {_WITHIN}" if view in TIMED else theirs
        rows = f"{_select(view, _OF_WORKSPACE, chosen)} {_BARRIER}"
        found[twin(view)] = f"CREATE OR REPLACE VIEW {twin(view)} AS (SELECT {typed} FROM ({rows}))"
    return found

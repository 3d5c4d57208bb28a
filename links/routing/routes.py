"""The redirector's queries: look up routes, and follow the change log."""

from collections import defaultdict
from collections.abc import Iterable

from msgspec import Struct
from sqlalchemy import and_, bindparam, literal_column, select

from database.bulk import among
from database.connection import Database
from database.tables import install, routes

MAX_CHANGES = 10_000

# One statement, so that the rows and the revision come from one snapshot.
_LOOK_UP = (
    select(install.c.edited, routes.c.code, routes.c.route)
    .outerjoin(routes, and_(routes.c.domain == bindparam("domain"), among(routes.c.code, "codes")))
    .where(install.c.id == literal_column("1"))
)
_HEAD = select(install.c.edited)


class RouteBatch(Struct, frozen=True):
    """Encoded routes by key (`domain/code`), which reflect every edit up to `revision`."""

    revision: int
    routes: dict[str, bytes]


async def look_up(database: Database, keys: Iterable[str], seconds: float) -> RouteBatch:
    by_domain = defaultdict(list)
    for key in keys:
        domain, _, code = key.partition("/")
        by_domain[domain].append(code)
    revisions = []
    found: dict[str, bytes] = {}
    for domain, codes in by_domain.items():
        rows = await database.look_up(_LOOK_UP, {"domain": domain, "codes": codes}, seconds)
        revisions.append(rows[0][0])
        found |= {f"{domain}/{code}": route for _, code, route in rows if route}
    return RouteBatch(min(revisions), found)


async def last_edit(database: Database, seconds: float) -> int:
    return int((await database.rows(_HEAD, seconds=seconds))[0][0])


async def edited_since(database: Database, revision: int, seconds: float) -> list[str] | None:
    """The keys that were edited, or None if they are too many to list."""
    query = select(routes.c.domain, routes.c.code).where(routes.c.edited > revision)
    rows = await database.rows(query.limit(MAX_CHANGES + 1), seconds=seconds)
    return [f"{domain}/{code}" for domain, code in rows] if len(rows) <= MAX_CHANGES else None

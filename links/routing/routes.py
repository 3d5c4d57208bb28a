"""Where a worker's routes come from: the link database or, at an edge, the origin."""

from collections.abc import Sequence
from hashlib import blake2b
from operator import itemgetter
from typing import Any, Protocol

from sqlalchemy import literal_column, select, true

from database import eras
from database.connection import Database
from database.tables import changes as log
from database.tables import install, routes
from links import changes
from links.code_holders import HOLDERS, by_domain
from links.domains import load_domains
from schemas.problems import Unavailable
from schemas.route import revision_of
from schemas.routing import News, RouteBatch, Standing

_stored = HOLDERS.add_columns(routes.c.route).cte("stored")
_stored = _stored.prefix_with("MATERIALIZED", dialect="postgresql")
# One statement, so that the log and the revision come from one snapshot. A shard may be behind that
# snapshot, so each route comes with its link's edits.
_LOOK_UP = (
    select(changes.LAST_EDIT, _stored.c.code, _stored.c.route, log.c.revision, log.c.routes)
    .select_from(install)
    .outerjoin(_stored, true())
    .outerjoin(log, (log.c.link_id == _stored.c.link_id) & log.c.routes.is_not(None))
    .where(install.c.id == literal_column("1"))
)
_HEAD = select(changes.LAST_EDIT, eras.IS_CURRENT)


def workers_key_from(secret: bytes) -> bytes:
    """An edge gets this, and must not be able to sign what the API signs."""
    return blake2b(b"splits", key=secret, digest_size=16).digest()


async def workers_key(database: Database) -> bytes:
    return workers_key_from(await database.secret())


class RouteSource(Protocol):
    """Both raise Unavailable."""

    async def look_up(self, keys: Sequence[str]) -> RouteBatch: ...

    async def news(self, seen: int | None) -> News | None:
        """None if `seen` is the last edit."""


def _current(domain: str, rows: Sequence[Sequence[Any]]) -> dict[str, bytes]:
    found = {f"{domain}/{row[1]}": row[2] for row in rows if row[2]}
    for _, code, stored, revision, edit in sorted((r for r in rows if r[4]), key=itemgetter(3)):
        key = f"{domain}/{code}"
        if revision > revision_of(stored) and key in (edited := changes.routes_in(edit)):
            found.pop(key, None)
            found |= {key: route} if (route := edited[key]) else {}
    return found


class StoredRoutes:
    def __init__(self, database: Database, seconds: float = 3) -> None:
        self._database, self._seconds = database, seconds

    async def look_up(self, keys: Sequence[str]) -> RouteBatch:
        revisions = []
        found: dict[str, bytes] = {}
        for values in by_domain(key.partition("/")[::2] for key in keys):
            rows = await self._database.look_up(_LOOK_UP, values, self._seconds)
            revisions.append(rows[0][0])
            found |= _current(values["domain"], rows)
        return RouteBatch(min(revisions), found)

    async def news(self, seen: int | None) -> News | None:
        if (head := await self._head(seen or 0)) == seen:
            return None
        edits, lost = None, []
        if seen is not None and (
            edits := await changes.edits_after(self._database, seen, self._seconds)
        ):
            head = edits[0]
            lost = [
                span for span in await changes.lost_since(self._database, seen) if span[1] <= head
            ]
        # After the head, so that these are at least as new.
        domains = await load_domains(self._database)
        key = await workers_key(self._database)
        return News(Standing(head, list(domains.values()), key), edits and edits[1], lost)

    async def _head(self, seen: int) -> int:
        [(head, era_has_begun)] = await self._database.rows(_HEAD, seconds=self._seconds)
        if not era_has_begun or head < seen:  # A deposed primary is behind, and cannot commit.
            try:
                async with self._database.write(seconds=self._seconds):
                    pass
            except Unavailable:
                if head < seen:  # Otherwise a database that takes no writes can still be read.
                    raise
            [(head, _)] = await self._database.rows(_HEAD, seconds=self._seconds)
        return int(head)

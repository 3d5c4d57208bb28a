"""The edges that have reported, and how far behind each is."""

from contextlib import suppress
from datetime import UTC, datetime

from sqlalchemy import delete, insert, select
from sqlalchemy.exc import IntegrityError

from database.connection import Database
from database.tables import edges, keys
from links import changes
from schemas.edge import Edge, EdgeReport
from schemas.problems import NotFound

SILENT_SECONDS = 15
_MOST_LISTED = 500


async def note_report(database: Database, key: str, report: EdgeReport) -> None:
    now, lag = datetime.now(UTC), None
    if report.revision is not None:
        missed_at = await changes.first_edit_after(database, report.revision)
        lag = max(0, (now - (missed_at or now)).total_seconds())
    row = (report.id, key, report.host, now, lag, report.backlog_bytes, report.backlog_seconds)
    with suppress(IntegrityError):  # One that was held up on the way has come at the same time.
        async with database.transaction() as connection:
            await connection.execute(delete(edges).filter_by(id=report.id))
            if report.backlog_bytes or not report.leaving:  # Clicks left behind stay in sight.
                await connection.execute(insert(edges).values(row))


async def list_edges(database: Database) -> list[Edge]:
    active = select(edges).join(keys, (keys.c.name == edges.c.key) & (keys.c.role == "edge"))
    active = active.where(keys.c.revoked_at.is_(None))
    rows = await database.rows(active.order_by(edges.c.host, edges.c.id).limit(_MOST_LISTED))
    now, listed = datetime.now(UTC), []
    for row in rows:
        quiet, fields = (now - row.seen_at).total_seconds(), row._asdict()
        silent = quiet > SILENT_SECONDS
        if silent:
            fields["lag_seconds"] = (row.lag_seconds or 0) + quiet
        listed.append(Edge(**fields, silent=silent))
    return listed


async def forget_edge(database: Database, edge_id: str) -> None:
    if not edge_id.isalnum() or not await database.rows(
        delete(edges).filter_by(id=edge_id).returning(edges.c.id)
    ):
        raise NotFound("There is no such edge.")

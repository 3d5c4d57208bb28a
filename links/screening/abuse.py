"""Visitors' reports of harmful links."""

from datetime import UTC, datetime, timedelta

from msgspec import Struct
from sqlalchemy import func, insert, select, update

from database.connection import Database
from database.tables import abuse_reports, links
from links.catalog import parse_cursor
from schemas.abuse import AbuseStatus
from schemas.problems import NotFound

_MAX_OPEN_PER_LINK = 50
_DOUBLE_CLICK = timedelta(seconds=5)


class AbuseReport(Struct, frozen=True):
    id: int
    link_id: int
    reason: str
    details: str
    created_at: datetime
    status: AbuseStatus


async def file_report(database: Database, link_id: int, reason: str, details: str) -> bool:
    """False if the link has as many open reports as are kept."""
    theirs = select(abuse_reports).filter_by(link_id=link_id, status="open")
    async with database.write() as write:
        waiting = [AbuseReport(*row) for row in await write.execute(theirs)]
        recent = (r for r in waiting if r.created_at > datetime.now(UTC) - _DOUBLE_CLICK)
        if details and any((r.reason, r.details) == (reason, details) for r in recent):
            return True
        # An edge may still hold a link that a restore has undone.
        known = (await write.execute(select(links.c.id).filter_by(id=link_id))).first()
        if known and len(waiting) < _MAX_OPEN_PER_LINK:
            report = (write.revision, link_id, reason, details, datetime.now(UTC), "open")
            await write.execute(insert(abuse_reports).values(report))
    return len(waiting) < _MAX_OPEN_PER_LINK


async def count_open(database: Database) -> int:
    query = select(func.count()).select_from(abuse_reports).filter_by(status="open")
    return int((await database.rows(query))[0][0])


async def list_reports(
    database: Database, status: AbuseStatus, cursor: str, limit: int
) -> tuple[list[AbuseReport], str | None]:
    query = select(abuse_reports).filter_by(status=status).order_by(abuse_reports.c.id.desc())
    if cursor:
        query = query.where(abuse_reports.c.id < parse_cursor(cursor))
    rows = await database.rows(query.limit(limit + 1))
    reports = [AbuseReport(*row) for row in rows[:limit]]
    return reports, str(reports[-1].id) if len(rows) > limit else None


async def get_report(database: Database, report_id: int) -> AbuseReport:
    for row in await database.rows(select(abuse_reports).filter_by(id=report_id)):
        return AbuseReport(*row)
    raise NotFound("There is no such report.")


async def dismiss(database: Database, report_id: int) -> None:
    dismissing = update(abuse_reports).filter_by(id=report_id, status="open")
    async with database.transaction() as connection:
        await connection.execute(dismissing.values(status="dismissed"))


async def settle_reports(database: Database, link_id: int, *, is_blocked: bool) -> None:
    """A block closes the link's open reports. When it is lifted, they were mistaken."""
    before, after = ("open", "blocked") if is_blocked else ("blocked", "dismissed")
    theirs = update(abuse_reports).filter_by(link_id=link_id, status=before)
    async with database.transaction() as connection:
        await connection.execute(theirs.values(status=after))

"""Visitors' reports of harmful links."""

from datetime import UTC, datetime

from msgspec import Struct
from sqlalchemy import func, insert, select, update

from database.connection import Database
from database.tables import abuse_reports, links
from links.catalog import parse_cursor
from schemas.abuse import AbuseStatus, Verdict
from schemas.problems import NotFound

_MAX_OPEN_PER_LINK = 50


class AbuseReport(Struct, frozen=True):
    id: int
    link_id: int
    reason: str
    details: str
    created_at: datetime
    status: AbuseStatus


async def file_report(database: Database, link_id: int, reason: str, details: str) -> None:
    already = select(func.count()).select_from(abuse_reports)
    async with database.write() as write:
        count = await write.execute(already.filter_by(link_id=link_id, status="open"))
        # An edge may still hold a link that a restore has undone.
        known = (await write.execute(select(links.c.id).filter_by(id=link_id))).first()
        if known and count.scalar_one() < _MAX_OPEN_PER_LINK:
            report = (write.revision, link_id, reason, details, datetime.now(UTC), "open")
            await write.execute(insert(abuse_reports).values(report))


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


async def close_reports(database: Database, report: AbuseReport, verdict: Verdict) -> None:
    """Blocking a link settles all of its open reports."""
    which = abuse_reports.c.id == report.id
    if verdict == "blocked":
        which |= (abuse_reports.c.link_id == report.link_id) & (abuse_reports.c.status == "open")
    async with database.transaction() as connection:
        await connection.execute(update(abuse_reports).where(which).values(status=verdict))

"""The addresses of shared reports."""

from datetime import UTC, datetime

from msgspec.structs import asdict, replace
from sqlalchemy import delete, insert, select

from accounts import audit
from database.connection import Database
from database.tables import shares
from schemas.share import Share

_MOST_LISTED = 1000


def _audited(share: Share) -> audit.Fields:
    shown = {name: getattr(share, name) for name in ("id", "expires_at", "revenue")}
    return shown | {"protected": bool(share.password_hash)}


async def add(database: Database, share: Share, subject: str) -> Share:
    async with database.write() as write:
        share = replace(share, id=write.revision)
        await write.execute(insert(shares), asdict(share))
        await audit.record(
            write, share.workspace, share.created_by, "share.created", subject, new=_audited(share)
        )
    return share


async def find(database: Database, **which: object) -> list[Share]:
    """Those that have not expired, newest first."""
    current = shares.c.expires_at.is_(None) | (shares.c.expires_at > datetime.now(UTC))
    query = select(shares).filter_by(**which).where(current).order_by(shares.c.id.desc())
    return [Share(**row._asdict()) for row in await database.rows(query.limit(_MOST_LISTED))]


async def revoke(database: Database, share: Share, subject: str, actor: str) -> None:
    async with database.write() as write:
        if (await write.execute(delete(shares).filter_by(id=share.id))).rowcount:
            await audit.record(
                write, share.workspace, actor, "share.revoked", subject, _audited(share)
            )

"""Which files of clicks were read in which zone. In another one they would count again."""

import hashlib
from datetime import UTC, datetime
from pathlib import Path

from sqlalchemy import delete, insert, select

from database.connection import Database
from database.tables import readings
from schemas.problems import Conflict, UsageHint


def digest_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


async def claim(database: Database, workspace: str, digest: str, how: str, *, keep: bool) -> bool:
    """Whether the claim is a new one. Raises if the file was read otherwise before."""
    file = {"workspace": workspace, "digest": digest}
    async with database.write() as write:
        before = (await write.execute(select(readings).filter_by(**file))).first()
        if not before and keep:
            await write.execute(insert(readings).values(**file, how=how, time=datetime.now(UTC)))
    if before and before.how != how:
        raise Conflict(
            f"This file was imported on {before.time:%Y-%m-%d} with its times read as "
            f"{before.how}. Read as {how}, its clicks would count twice. Undo that import first",
            UsageHint(", by repeating it with --undo (undo)"),
            ".",
            field="tz",
            code="imported_otherwise",
        )
    return keep and not before


async def release(database: Database, workspace: str, digest: str, how: str) -> None:
    async with database.write() as write:
        await write.execute(delete(readings).filter_by(workspace=workspace, digest=digest, how=how))

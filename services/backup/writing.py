"""Writing a backup, for the route and for the command alike."""

import asyncio
import secrets
from datetime import UTC, datetime
from pathlib import Path
from typing import IO

from clickhouse import dump
from clickhouse import migrate as history_schema
from clickhouse.connection import ClickHouse
from database import tables
from database.connection import Database
from services.backup import archive, snapshot


async def write_backup(
    database: Database, history: ClickHouse, scratch: Path, target: IO[bytes], *, salt: bool
) -> None:
    began = datetime.now(UTC)
    with archive.scratch_folder(scratch) as folder:
        # The history first, so that every click in it has its link.
        await dump.dump(history, folder)
        holds = await snapshot.dump(database, folder, salt=salt)
        manifest = archive.Manifest(
            version=archive.VERSION,
            links_version=tables.VERSION,
            link_columns=snapshot.COLUMNS,
            history_version=history_schema.VERSION,
            history_columns=dump.COLUMNS,
            id=secrets.token_hex(16),
            created_at=began,
            holds=holds,
            files=len(list(folder.iterdir())),
        )
        await asyncio.to_thread(archive.pack, manifest, folder, target)

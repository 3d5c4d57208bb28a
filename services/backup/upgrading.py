"""Bringing an unpacked backup from an earlier release up to today's tables.

Its rows go into temporary stores at the backup's version, through the ordinary migrations, and
back into files. So the install that is restored into never holds older tables, and nothing of it
has to be dropped or undone.
"""

from pathlib import Path

from msgspec.structs import replace

from clickhouse import dump
from clickhouse import migrate as history_schema
from clickhouse.connection import ClickHouse
from database import migrate as link_schema
from database import tables
from database.connection import Database
from services.backup import snapshot
from services.backup.archive import Manifest, check_columns

_DATABASE = "restoring"


async def upgrade(manifest: Manifest, folder: Path, embedded_history: Path | None) -> Manifest:
    """Rewrites the files in `folder`, and returns what describes them now.

    A process can open only one chDB folder, so an install that has one must lend it.
    """
    if manifest.links_version != tables.VERSION:
        await _upgrade_links(manifest, folder)
        manifest = replace(manifest, links_version=tables.VERSION, link_columns=snapshot.COLUMNS)
    if manifest.history_version != history_schema.VERSION:
        await _upgrade_history(manifest, folder, embedded_history or folder / "history")
        manifest = replace(
            manifest, history_version=history_schema.VERSION, history_columns=dump.COLUMNS
        )
    return manifest


async def _upgrade_links(manifest: Manifest, folder: Path) -> None:
    database = Database.sqlite(folder / "links.db")
    try:
        await link_schema.migrate(database, manifest.links_version)
        old_tables = await link_schema.stored_tables(database)
        check_columns(manifest.link_columns, {t.name: t.c.keys() for t in old_tables.values()})
        async with database.transaction(seconds=None) as connection:
            for name, columns in manifest.link_columns.items():
                await snapshot.replace_rows(connection, old_tables[name], folder, columns)
        await link_schema.migrate(database)
        await snapshot.dump(database, folder, salt=True)
    finally:
        await database.close()


async def _upgrade_history(manifest: Manifest, folder: Path, engine: Path) -> None:
    history = ClickHouse.embedded(engine, _DATABASE)
    try:
        await _drop(history)  # What a killed restore left.
        try:
            await history_schema.migrate(history, manifest.history_version)
            check_columns(manifest.history_columns, await history_schema.stored_columns(history))
            await dump.load(history, folder, manifest.history_columns)
            await history_schema.migrate(history)
            await dump.dump(history, folder)
        finally:
            await _drop(history)
    finally:
        await history.close()


async def _drop(history: ClickHouse) -> None:
    await history.create_database()  # The adapter runs nothing in one that is missing.
    await history.execute("bulk", f"DROP DATABASE {_DATABASE} SYNC")

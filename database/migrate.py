"""Bringing the link database to this release's version."""

from collections.abc import Mapping
from pathlib import Path

from sqlalchemy import Connection, DateTime, MetaData, Table, inspect, text

from database import eras
from database.connection import Database
from database.tables import VERSION, Instant
from schemas.problems import NewerFormat, Problem

_MIGRATIONS = Path(__file__).with_name("migrations")


def is_version(version: str) -> bool:
    return any(
        path.name.partition("_")[0] == version for path in _MIGRATIONS.glob("versions/*_*.py")
    )


def _version(connection: Connection) -> str | None:
    if not inspect(connection).has_table("alembic_version"):
        return None
    found: str | None = connection.scalar(text("SELECT version_num FROM alembic_version"))
    if found and found > VERSION:
        raise NewerFormat("The link database", found, VERSION)
    return found


def _upgrade(connection: Connection, version: str) -> None:
    if _version(connection) == version:
        return
    # Alembic is imported only when there is work for it, as every role passes through here.
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(_MIGRATIONS).replace("%", "%%"))
    command.upgrade(config, version)


async def migrate(database: Database, version: str = VERSION) -> None:
    """Safe to run twice, and from two machines at once."""
    lock = "BEGIN IMMEDIATE" if database.is_sqlite else "SELECT pg_advisory_xact_lock(7205759403)"
    async with database.transaction(seconds=None) as connection:
        await connection.execute(text(lock))
        await connection.run_sync(_upgrade, version)
        if database.is_sqlite and version == VERSION:
            await connection.execute(eras.END)


async def stored_tables(database: Database) -> Mapping[str, Table]:
    """The tables at whatever version the database has. `database.tables` knows only today's."""
    found = MetaData()
    async with database.transaction() as connection:
        await connection.run_sync(found.reflect)
    for table in found.tables.values():
        for column in table.columns:
            if isinstance(column.type, DateTime):
                column.type = Instant()
    return found.tables


async def check(database: Database) -> None:
    async with database.transaction() as connection:
        if await connection.run_sync(_version) != VERSION:
            raise Problem(f"{database.name} is not set up yet. Run `hopcount migrate`.")

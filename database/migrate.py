"""Bringing the link database to this release's version."""

from pathlib import Path

from sqlalchemy import Connection, inspect, text

from database.connection import Database
from database.tables import VERSION
from schemas.problems import NewerFormat, Problem


def _version(connection: Connection) -> str | None:
    if not inspect(connection).has_table("alembic_version"):
        return None
    found: str | None = connection.scalar(text("SELECT version_num FROM alembic_version"))
    if found and found > VERSION:
        raise NewerFormat("The link database", found, VERSION)
    return found


def _upgrade(connection: Connection) -> None:
    if _version(connection) == VERSION:
        return
    # Alembic is imported only when there is work for it, as every role passes through here.
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    folder = Path(__file__).with_name("migrations")
    config.set_main_option("script_location", str(folder).replace("%", "%%"))
    command.upgrade(config, "head")


async def migrate(database: Database) -> None:
    """Safe to run twice, and from two machines at once."""
    lock = "BEGIN IMMEDIATE" if database.is_sqlite else "SELECT pg_advisory_xact_lock(7205759403)"
    async with database.transaction(seconds=600) as connection:
        await connection.execute(text(lock))
        await connection.run_sync(_upgrade)


async def check(database: Database) -> None:
    async with database.transaction() as connection:
        if await connection.run_sync(_version) != VERSION:
            raise Problem(f"{database.name} is not set up yet. Run `hopcount migrate`.")

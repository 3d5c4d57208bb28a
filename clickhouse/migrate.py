"""Numbered migrations, each recorded once it has run."""

import re
from hashlib import sha256
from pathlib import Path

from clickhouse import layout, views
from clickhouse.cluster import change
from clickhouse.connection import ClickHouse, Refused
from clickhouse.server import check_server, naming_grants
from schemas.problems import NewerFormat, Problem

MIGRATIONS = {
    int(path.name.partition("_")[0]): path
    for path in sorted((Path(__file__).parent / "migrations").glob("*.sql"))
}
VERSION = max(MIGRATIONS)

_MIGRATIONS_TABLE = """
CREATE TABLE IF NOT EXISTS history_migrations
(version UInt32, applied DateTime('UTC') DEFAULT now())
ENGINE = ReplacingMergeTree ORDER BY version
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1
"""


async def migrate(ch: ClickHouse, target: int = VERSION) -> None:
    """Needs no lock: every statement can run twice, also from two machines at once."""
    await check_server(ch, migrating=True)
    await layout.check_layout(ch)
    with naming_grants(ch):
        await _migrate(ch, target)


async def _migrate(ch: ClickHouse, target: int) -> None:
    if ch.cluster:
        await layout.equip_servers(ch, ch.cluster, _table_names())
    else:
        await ch.create_database()
    if not (found := await _version(ch)):
        await change(ch, "write", _MIGRATIONS_TABLE)
        await layout.record_shards(ch)
    for version, path in MIGRATIONS.items():
        if found < version <= target:
            for statement in statements(path):
                # As bulk work, a change to stored rows has ended when its statement returns.
                await change(ch, "bulk", statement)
            record = "INSERT INTO history_migrations (version) SELECT {version:UInt32}"
            await ch.execute("write", record, {"version": version})
    if target == VERSION:  # The views name today's columns.
        for view, sql in views.definitions(has_users=not ch.is_embedded).items():
            await _make_view(ch, view, sql)


async def _make_view(ch: ClickHouse, view: str, sql: str) -> None:
    if ch.cluster:
        # Only if it has changed, so that a start does not need every replica.
        [[definer]] = await ch.about_server("SELECT currentUser()")
        digest = sha256(f"{definer} {sql}".encode()).hexdigest()[:16]
        if await layout.has_comment(ch, view, digest):
            return
        sql += f" COMMENT '{digest}'"
    await change(ch, "write", sql)


def _table_names() -> set[str]:
    texts = (_MIGRATIONS_TABLE, *(path.read_text(encoding="utf-8") for path in MIGRATIONS.values()))
    return {*views.definitions(), *re.findall(r"(?m)^CREATE [A-Z ]+ (\w+)", "\n".join(texts))}


async def stored_columns(ch: ClickHouse) -> dict[str, list[str]]:
    """Each table's columns, at whatever version the history has."""
    sql = """
        SELECT table, groupArray(name) FROM system.columns
        WHERE database = currentDatabase() GROUP BY table
    """
    return {row[0]: row[1] for row in await ch.rows("quick", sql)}


async def check(ch: ClickHouse) -> None:
    """Raises unless the tables are the ones that this release writes."""
    await check_server(ch, migrating=False)
    await layout.check_layout(ch)
    if await _version(ch) < VERSION:
        raise Problem(
            "The ClickHouse tables are missing or out of date. Run `hopcount migrate`.",
            code="not_migrated",
        )


async def _version(ch: ClickHouse) -> int:
    try:
        [[found]] = await ch.rows("quick", "SELECT max(version) FROM history_migrations")
    except Refused as error:
        if error.name in ("UNKNOWN_TABLE", "UNKNOWN_DATABASE"):
            return 0
        raise
    if found > VERSION:
        raise NewerFormat("The history in ClickHouse", found, VERSION)
    return int(found)


def statements(path: Path) -> list[str]:
    return [part for part in path.read_text(encoding="utf-8").split(";\n") if part.strip()]

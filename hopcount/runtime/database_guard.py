"""Keeping a child away from a PostgreSQL that is not ready for it.

A child may run before the database is back. So each new connection is checked, and a database that
is not migrated yet, or that has another secret than the child, counts as still away.
"""

from typing import Any

import asyncpg
from sqlalchemy import Pool, event

from database.tables import VERSION
from hopcount.runtime.roles import Child
from schemas.problems import Unavailable

_STATE = "SELECT version_num, secret FROM alembic_version, install"


async def _check(connection: Any, child: Child) -> None:
    try:
        version, secret = await connection.fetchrow(_STATE) or ("", b"")
    except asyncpg.UndefinedTableError:
        version, secret = "", b""
    if version < VERSION:
        raise Unavailable("The link database is not migrated yet.", code="not_migrated")
    # A server that had it before another machine migrated it goes on, as in any upgrade.
    if version > VERSION and "database" in child.processes.waiting():
        raise Unavailable("The link database is from a newer release. Upgrade Hopcount.")
    if child.secret and secret != child.secret:
        raise Unavailable("The link database has a new secret, which is being taken up.")


def guard_database(child: Child) -> None:
    @event.listens_for(Pool, "connect")
    def check(pooled: Any, _: object) -> None:
        if isinstance(connection := pooled.driver_connection, asyncpg.Connection):
            try:
                pooled.run_async(lambda _: _check(connection, child))
            except BaseException:
                connection.terminate()
                raise

"""An era is a run of commits on one server, from its start or promotion.

A failover or a restore may lose the last commits, and the database cannot know that it did. So
the first write of an era notes where the last one ended. Whoever holds a revision from between the
two holds something that was lost.
"""

import secrets
from datetime import UTC, datetime
from typing import Any

from sqlalchemy import Text, insert, update
from sqlalchemy.ext.asyncio import AsyncConnection
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.compiler import SQLCompiler
from sqlalchemy.sql.functions import FunctionElement

from database.tables import changes, eras, install

# Lost commits may have leased numbers whose codes are in print. The count is random, so that two
# losses in a row do not skip to the same place.
_SKIPPED_NUMBERS = range(10**7, 10**8)


class _Server(FunctionElement[str]):
    type = Text()
    inherit_cache = True


@compiles(_Server)
def _compile_server(element: _Server, compiler: SQLCompiler, **options: Any) -> str:
    if compiler.dialect.name == "sqlite":
        return "'sqlite'"  # A file that was copied back cannot be told, so `migrate` ends its era.
    # A dump that is loaded into a running server gives the table a new id.
    return "concat(extract(epoch FROM pg_postmaster_start_time()), ' ', 'install'::regclass::oid)"


IS_CURRENT = install.c.server.is_not_distinct_from(_Server())
END = update(install).values(server=None)


async def begin(connection: AsyncConnection, now: int) -> None:
    """Does nothing if another writer has just done it."""
    next_number = install.c.next_number + secrets.choice(_SKIPPED_NUMBERS)
    taking = update(install).where(~IS_CURRENT).values(server=_Server(), next_number=next_number)
    if (after := await connection.scalar(taking.returning(install.c.revision))) is None:
        return
    revision = max(after, now) + 1
    await connection.execute(update(install).values(revision=revision))
    await connection.execute(insert(eras).values(revision=revision, after=after))
    entry = {"time": datetime.now(UTC), "action": "restarted", "routes": b"", "cached": True}
    await connection.execute(insert(changes).values(revision=revision, **entry))

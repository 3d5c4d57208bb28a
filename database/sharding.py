"""Spreading the link database over the workers of Citus.

A link's row and its tags lie on one shard, and its routes on the shards of their codes. All other
tables stay on the coordinator. No statement may join two of these three places, and since the
coordinator commits first, a shard may still lack what the change log already has.
"""

from collections.abc import Collection

from sqlalchemy import exc, func, select, text

from database.connection import Database
from database.tables import link_tags, links, routes
from schemas.problems import Conflict, Invalid

# Each with the table that it lies beside.
_DISTRIBUTED = ((links.c.id, "none"), (link_tags.c.link_id, "links"), (routes.c.code, "none"))
_AVAILABLE = text("SELECT 1 FROM pg_available_extensions WHERE name = 'citus'")
_WORKERS = text("SELECT count(*) FROM citus_get_active_worker_nodes()")
_DONE = text("SELECT logicalrelid::text FROM pg_dist_partition WHERE partmethod = 'h'")


async def distribute(database: Database) -> int:
    """With the data that it holds, all or nothing. Returns the number of workers."""
    if database.is_sqlite:
        raise Invalid("--shard needs a HOPCOUNT_DATABASE_URL that leads to Citus's coordinator.")
    if not await database.has_citus():
        available = await database.rows(_AVAILABLE)
        remedy = "Run CREATE EXTENSION citus in it" if available else "Install it"
        raise Conflict(f"{database.name} has no Citus. {remedy}, and add its workers.")
    try:
        async with database.write(seconds=None) as write:
            if not (workers := (await write.execute(_WORKERS)).scalar_one()):
                raise Conflict(f"{database.name} has no workers. Add them with citus_add_node.")
            done = set((await write.execute(_DONE)).scalars())
            for column, beside in _DISTRIBUTED:
                if (table := column.table.name) not in done:
                    spread = "create_distributed_table(:t, :c, colocate_with => :beside)"
                    values = {"t": table, "c": column.name, "beside": beside}
                    await write.execute(text(f"SELECT {spread}"), values)
        for column, _ in _DISTRIBUTED:  # The coordinator keeps its own copy until it is told.
            await database.rows(
                select(
                    func.truncate_local_data_after_distributing_table(text(f"'{column.table}'"))
                ),
                seconds=600,
            )
    except exc.ProgrammingError as error:
        raise Conflict(f"Citus refused: {str(error.orig).splitlines()[0]}") from None
    return int(workers)


def lockable(link_ids: Collection[int], *, sharded: bool) -> list[list[int]]:
    """The groups in which to lock their rows. Citus does so on one shard at a time."""
    return [[each] for each in sorted(link_ids)] if sharded else [list(link_ids)]

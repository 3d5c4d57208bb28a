"""Whether the tables lie where the URL says, and tables for a server that has joined a cluster."""

import re
from collections.abc import Collection
from typing import NamedTuple

from clickhouse.cluster import local, on_each_server, require_all_servers, shard_weights
from clickhouse.connection import ClickHouse, quoted
from clickhouse.server import Unsuitable

_RECORD = "history_migrations"  # Its comment has the shards that the history was made for.
_MOVE = "To move the history, back it up and restore it into a new database."
_ENGINE = f"""
SELECT engine FROM system.tables WHERE database = {{database:String}} AND name = '{_RECORD}'
"""
_TABLES = """
SELECT groupArray([name, engine, comment, create_table_query])
FROM system.tables WHERE database = {database:String}
"""


class Table(NamedTuple):
    name: str
    engine: str
    comment: str
    definition: str


async def check_layout(ch: ClickHouse) -> None:
    if ch.is_embedded:
        return
    if not ch.cluster:
        for [engine] in await ch.about_server(_ENGINE, {"database": ch.database}):
            if engine == "Distributed":
                raise Unsuitable("The history is on a cluster. Add ?cluster=NAME to its URL.")
            if engine.startswith("Replicated"):
                raise Unsuitable(f"Replicated tables need ?cluster=NAME in the URL. {_MOVE}")
        return
    shards = await _shards(ch)
    for record in (tables[_RECORD] for tables in await _tables(ch) if _RECORD in tables):
        if record.engine != "Distributed":
            raise Unsuitable(f"The history was made for one server, not for a cluster. {_MOVE}")
        # A replayed click would go to another shard than its twin, and count twice.
        if record.comment not in ("", shards):
            raise Unsuitable(f"The history was made for {record.comment}, not {shards}. {_MOVE}")


async def record_shards(ch: ClickHouse) -> None:
    if ch.cluster and not await has_comment(ch, _RECORD, shards := await _shards(ch)):
        table = f"{quoted(ch.database)}.{_RECORD} ON CLUSTER '{ch.cluster}'"
        await ch.execute("bulk", f"ALTER TABLE {table} MODIFY COMMENT '{shards}'")


async def has_comment(ch: ClickHouse, name: str, comment: str) -> bool:
    """On every server of the cluster that answers."""
    return all(name in tables and tables[name].comment == comment for tables in await _tables(ch))


async def equip_servers(ch: ClickHouse, cluster: str, ours: Collection[str]) -> None:
    """Gives each the database, and those of our tables that others have. Replication fills them."""
    ours = {*ours, *map(local, ours)}
    servers = await _tables(ch)
    known = {name: table for tables in servers for name, table in tables.items() if name in ours}
    lacking = [table for name, table in known.items() if any(name not in s for s in servers)]
    if all(servers) and not lacking:
        return
    await require_all_servers(ch, cluster)
    await ch.create_database()
    for table in sorted(lacking, key=lambda t: (t.engine.endswith("View"), t.engine == "View")):
        head = r"CREATE (TABLE|VIEW|MATERIALIZED VIEW) (\S+)"
        everywhere = rf"CREATE \1 IF NOT EXISTS \2 ON CLUSTER '{cluster}'"
        await ch.execute("bulk", re.sub(head, everywhere, table.definition, count=1))


async def _shards(ch: ClickHouse) -> str:
    if not (weights := await shard_weights(ch)):
        raise Unsuitable(f"{ch.where} knows no cluster named {ch.cluster}.")
    return f"the cluster {ch.cluster} with shards of weights {weights}"


async def _tables(ch: ClickHouse) -> list[dict[str, Table]]:
    """Of each server that answers. One that is away catches up from the cluster's queue of DDL."""
    assert ch.cluster
    sql = f"{on_each_server(ch.cluster, _TABLES)} SETTINGS skip_unavailable_shards = 1"
    rows = await ch.about_server(sql, {"database": ch.database})
    return [{table[0]: Table(*table) for table in tables} for [tables] in rows]

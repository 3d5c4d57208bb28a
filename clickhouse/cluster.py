"""The tables on a cluster. Each is a Distributed table over a replicated one, NAME_local.

So reading and inserting name the same tables everywhere, and only changes need rewriting.
"""

import re

from clickhouse.connection import NONE, ClickHouse, Parameters, quoted
from clickhouse.workloads import WorkloadName

# By a hit's id, so that a replay meets its twin and a viral link is on all shards alike.
_BY_HIT = "cityHash64(segment, position)"
SHARD_KEYS = {
    "incoming_hits": _BY_HIT,
    "stored_hits": _BY_HIT,
    "stored_links": "cityHash64(id)",
    "stored_destinations": "cityHash64(link_id)",
    "stored_conversions": "cityHash64(link_id, id)",
    "rollup_days": "cityHash64(subject, day)",
    "rollup_indexes": "cityHash64(subject)",
    "rollup_totals": "cityHash64(link_id)",
    "stored_base": "cityHash64(url)",
    "erasures": "cityHash64(link_id)",
    "history_migrations": "version",
}

_REPLICA = "'/clickhouse/tables/{shard}/{database}/{table}', '{replica}'"
_WEIGHTS = """
SELECT any(shard_weight) FROM system.clusters WHERE cluster = {cluster:String}
GROUP BY shard_num ORDER BY shard_num
"""
_STATEMENT = re.compile(
    r"\s*(?P<verb>CREATE TABLE IF NOT EXISTS|CREATE MATERIALIZED VIEW IF NOT EXISTS"
    r"|CREATE OR REPLACE VIEW|ALTER TABLE) (?P<name>\w+)(?P<rest>\s.*)",
    re.DOTALL,
)


def local(table: str) -> str:
    return f"{table}_local"


def on_each_server(cluster: str, select: str) -> str:
    """Inside `view`, a function such as `now` is each server's own."""
    return f"SELECT * FROM clusterAllReplicas('{cluster}', view({select}))"


async def change(
    ch: ClickHouse, workload: WorkloadName, sql: str, parameters: Parameters = NONE
) -> None:
    """Creates or alters a table or view, and returns when every server has done so."""
    statements = [sql]
    if ch.cluster:
        await require_all_servers(ch, ch.cluster)
        statements = spread(sql, ch.cluster, ch.database, sum(await shard_weights(ch)))
    for statement in statements:
        await ch.execute(workload, statement, parameters)


async def shard_weights(ch: ClickHouse) -> list[int]:
    return [weight for [weight] in await ch.about_server(_WEIGHTS, {"cluster": ch.cluster})]


async def require_all_servers(ch: ClickHouse, cluster: str) -> None:
    """ON CLUSTER would wait in silence for one that is away."""
    await ch.about_server(on_each_server(cluster, "SELECT 1"))


def spread(sql: str, cluster: str, database: str, weight: int) -> list[str]:
    """What a statement for one server is on a cluster whose shards weigh this much together."""
    parts = _STATEMENT.fullmatch(re.sub(r"(?m)^\s*--.*\n", "", sql))
    if not parts:
        raise ValueError(f"This statement has no form for a cluster: {sql}")
    verb, name, rest = parts.groups()

    def statement(table: str, body: str) -> str:
        return f"{verb} {quoted(database)}.{table} ON CLUSTER '{cluster}'{body}"

    match verb.split()[1]:
        case "TABLE" if verb.startswith("CREATE"):
            # A shard that is added to the cluster while Hopcount runs must not part any twins.
            key = f"{SHARD_KEYS[name]} % {weight}"
            engine = f"Distributed('{cluster}', '{database}', '{local(name)}', {key})"
            over = f" AS {quoted(database)}.{local(name)} ENGINE = {engine}"
            return [statement(local(name), _replicated(rest)), statement(name, over)]
        case "TABLE" if re.match(r"\s+(ADD|DROP|MODIFY|RENAME) COLUMN", rest):
            return [statement(local(name), rest), statement(name, rest)]
        case "TABLE":
            return [statement(local(name), rest)]
        case "MATERIALIZED":
            # It runs on the shard, from its first table to its target. It joins whole tables.
            return [statement(name, re.sub(r"\b(TO|FROM) \w+", local(r"\g<0>"), rest, count=2))]
        case _:
            return [statement(name, rest)]


def _replicated(definition: str) -> str:
    def engine(found: re.Match[str]) -> str:
        return f"ENGINE = Replicated{found[1]}({', '.join(filter(None, (_REPLICA, found[2])))})"

    definition = re.sub(r"ENGINE = (\w*MergeTree)(?:\((\w*)\))?", engine, definition)
    # A replicated table drops an insert that it has seen before, even if its rows were deleted.
    return re.sub(r"\bSETTINGS\b", "SETTINGS replicated_deduplication_window = 0,", definition)

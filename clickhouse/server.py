"""What kind of server the URL leads to, and whether Hopcount can work with it."""

from collections.abc import Iterator
from contextlib import contextmanager
from weakref import WeakKeyDictionary

from msgspec import Struct

from clickhouse.connection import ClickHouse, Refused, quoted
from schemas.problems import Problem

OLDEST = (25, 8)

_PROCESSES = "system.processes"
_RUNNING = ("SELECT", "INSERT", "ALTER DELETE")
_ALTERING = ("ALTER ADD COLUMN", "ALTER ADD INDEX", "ALTER MATERIALIZE INDEX")
_MIGRATING = (*_RUNNING, "CREATE TABLE", "CREATE VIEW", "DROP VIEW", *_ALTERING)
# Of ClickHouse Cloud's own clusters, the first also has the services that share this one's data.
_CLOUD = """
SELECT if(countIf(cluster = 'all_groups.default') > 0, 'all_groups.default', 'default')
FROM system.clusters
"""
_PROBES = 4


class Unsuitable(Problem):
    """Waiting will not mend it."""

    code = "clickhouse_unsuitable"


class Peers(Struct, frozen=True):
    """The servers on which an insert may be running."""

    cluster: str | None = None  # None for a server that is alone.
    visible: bool = True  # Whether the user may see what runs on them.


_peers: WeakKeyDictionary[ClickHouse, Peers] = WeakKeyDictionary()


async def peers(ch: ClickHouse) -> Peers:
    if ch.is_embedded or ch.cluster:
        return Peers(ch.cluster)
    if ch not in _peers:
        if await _is_cloud(ch):
            [[cluster]] = await ch.about_server(_CLOUD)
            _peers[ch] = Peers(cluster)
        else:
            _peers[ch] = Peers(visible=await ch.is_granted(f"SELECT ON {_PROCESSES}"))
    return _peers[ch]


async def check_server(ch: ClickHouse, *, migrating: bool) -> None:
    if ch.is_embedded:
        return
    [[version, user]] = await ch.about_server("SELECT version(), currentUser()")
    if tuple(map(int, version.split(".")[:2])) < OLDEST:
        oldest = ".".join(map(str, OLDEST))
        raise Unsuitable(f"{ch.where} is version {version}. Hopcount needs {oldest} or newer.")
    is_cloud = await _is_cloud(ch)
    if is_cloud and ch.cluster:
        raise Unsuitable("ClickHouse Cloud needs no cluster. Take that option out of its URL.")
    if not is_cloud and not ch.cluster:
        await _check_alone(ch)
    if lacking := await _lacking(ch, await _needed(ch, is_cloud, migrating)):
        grants = ", ".join(lacking)
        raise Unsuitable(f"{ch.where} needs this to be run: GRANT {grants} TO {quoted(user)}")


@contextmanager
def naming_grants(ch: ClickHouse) -> Iterator[None]:
    """For those that only some servers ask for, or only a migration."""
    try:
        yield
    except Refused as error:
        if error.name != "ACCESS_DENIED":
            raise
        if "TABLE ENGINE" not in error.message:
            raise Unsuitable(error.detail) from None
        tables = "ReplicatedReplacingMergeTree, Distributed" if ch.cluster else "ReplacingMergeTree"
        raise Unsuitable(
            f"{ch.where} needs GRANT TABLE ENGINE ON each of {tables} and Null for the URL's user."
        ) from None


async def _is_cloud(ch: ClickHouse) -> bool:
    [[is_cloud]] = await ch.about_server("SELECT getSetting('cloud_mode')")
    return bool(is_cloud)


async def _check_alone(ch: ClickHouse) -> None:
    """Each server would get tables of its own, with some of the clicks."""
    answers = [await ch.about_server("SELECT hostName(), tcpPort()") for _ in range(_PROBES)]
    if any(answer != answers[0] for answer in answers):
        raise Unsuitable(f"{ch.where} is several servers. Add ?cluster=NAME to its URL.")


async def _needed(ch: ClickHouse, is_cloud: bool, migrating: bool) -> dict[str, list[str]]:
    """Privileges, by what they are on."""
    own = list(_MIGRATING if migrating else _RUNNING)
    needed = {f"{quoted(ch.database)}.*": own}
    if is_cloud or ch.cluster:
        needed |= {_PROCESSES: ["SELECT"], "system.clusters": ["SELECT"], "*.*": ["REMOTE"]}
    elif not (await peers(ch)).visible:
        own.append("TRUNCATE")
    if ch.cluster:
        needed["system.replicas"] = ["SELECT"]
        needed["*.*"].append("CLUSTER")
    return needed


async def _lacking(ch: ClickHouse, needed: dict[str, list[str]]) -> list[str]:
    lacking = []
    for target, privileges in needed.items():
        if not await ch.is_granted(f"{', '.join(privileges)} ON {target}"):
            absent = [each for each in privileges if not await ch.is_granted(f"{each} ON {target}")]
            lacking.append(f"{', '.join(absent)} ON {target}")
    return lacking

"""Starting a set of roles: check what they need, take the ports, then supervise."""

import logging
import shlex
import socket
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

from accounts.keys import Keys
from hopcount.runtime import preparation as prepare
from hopcount.runtime.backends import Backends
from hopcount.runtime.data_folder import remember
from hopcount.runtime.supervisor import Supervisor, bind
from hopcount.settings import Settings, unknown_names, usable_cores
from links.domains import Domains
from schemas.problems import Invalid

log = logging.getLogger(__name__)

Children = dict[str, socket.socket | None]

# Beside the other roles, more workers would only cost memory.
_MAX_SHARED_WORKERS = 4


def _redirectors(settings: Settings, default_count: int) -> Children:
    sockets = bind(settings.listen, "LISTEN", settings.workers or default_count)
    workers: Children = {f"redirect-{n}": each for n, each in enumerate(sockets, 1)}
    # The embedded history can be reached only from the API's process, which then ships.
    return workers | {"ship": None} if settings.clickhouse_url else workers


def _api(settings: Settings) -> Children:
    return {"api": bind(settings.api_listen, "API_LISTEN")[0]}


def _stages(settings: Settings) -> list[str]:
    if not settings.kafka_url:
        return []
    return ["enrich", "count", "store"] if settings.redis_url else ["enrich", "store"]


async def _supervise(
    settings: Settings,
    children: Children,
    secret: bytes,
    on_ready: Callable[[], None],
    held: Sequence[int] = (),
) -> int:
    for name in unknown_names():
        log.warning("%s is not a setting, and is ignored", name)
    probes = bind(settings.probe_listen, "PROBE_LISTEN")[0] if settings.probe_listen else None
    return await Supervisor(children, held, secret).run(probes, on_ready)


def _welcome(settings: Settings, new_key: str | None) -> str:
    first = [shlex.quote(str(Path(sys.argv[0]).absolute())), "shorten", "https://example.com/"]
    if settings.data_dir != Settings.data_dir:
        first.insert(0, f"HOPCOUNT_DATA_DIR={shlex.quote(str(settings.data_dir))}")
    lines = [
        "Hopcount is running.",
        f"  Short links        {settings.short_base}",
        f"  Dashboard and API  {settings.api_listen.local_url}",
        f"  Data               {settings.data_dir}",
        *(
            [f"  Admin key          {new_key}  (shown once; kept in admin.key there)"]
            if new_key
            else []
        ),
        "Shorten a first link from another terminal:",
        f"  {' '.join(first)}",
    ]
    return "\n".join(lines)


def _warn_of_unused_stores(backends: Backends) -> None:
    settings, folder = backends.settings, backends.folder
    replaced = {folder.links: settings.database_url, folder.history: settings.clickhouse_url}
    for path, url in replaced.items():
        if url and path.exists():
            log.warning(
                "%s is not used, as a server's URL is set. `hopcount backup` and "
                "`hopcount restore` move its data; delete it once that is done.",
                path,
            )


async def serve(settings: Settings) -> int:
    base_url = settings.short_base
    async with Backends(settings) as backends:
        lock = backends.folder.lock()
        children = _redirectors(settings, min(usable_cores(), _MAX_SHARED_WORKERS))
        children |= _api(settings) | {f"stream-{stage}": None for stage in _stages(settings)}
        await prepare.check_geo(backends)
        await prepare.check_redis(backends)
        await prepare.migrate_shared(backends)
        await prepare.check_replica(backends)
        _warn_of_unused_stores(backends)
        await Domains(backends.database, base_url).adopt_base()
        welcome = _welcome(settings, await prepare.local_key(backends))
        remember(backends.folder.url_file, settings.api_listen.local_url)
        secret = await backends.database.secret()
    return await _supervise(settings, children, secret, lambda: print(welcome, flush=True), [lock])


async def redirect(settings: Settings) -> int:
    """Needs only the link database to start: clicks can wait in the spool."""
    async with Backends(settings) as backends:
        backends.folder.prepare()
        children = _redirectors(settings, usable_cores())
        await prepare.check_geo(backends)
        await prepare.check_links(backends)
        secret = await backends.database.secret()
    if settings.database_url and not settings.clickhouse_url:
        log.warning("With no Kafka or ClickHouse, only an API on this data folder gets the clicks")
    return await _supervise(
        settings, children, secret, lambda: log.info("Short links on %s", settings.listen)
    )


async def api(settings: Settings) -> int:
    base_url = settings.short_base
    if not settings.api_key:
        raise Invalid("HOPCOUNT_API_KEY is required when the API runs alone.")
    async with Backends(settings) as backends:
        backends.folder.prepare()
        held = [] if settings.clickhouse_url else [backends.folder.lock()]
        children = _api(settings)
        await prepare.check_geo(backends)
        await prepare.check_links(backends)
        await prepare.check_history(backends)
        await prepare.check_redis(backends)
        await Domains(backends.database, base_url).adopt_base()
        await Keys(backends.database).set_first(settings.api_key)
        secret = await backends.database.secret()
    url = settings.api_listen.local_url
    return await _supervise(settings, children, secret, lambda: log.info("API on %s", url), held)


async def stream(settings: Settings, stage: str | None) -> int:
    if not settings.kafka_url:
        raise Invalid("The stream's agents need HOPCOUNT_KAFKA_URL.")
    if stage == "count" and not settings.redis_url:
        raise Invalid("The count agent needs HOPCOUNT_REDIS_URL.")
    stages = [stage] if stage else _stages(settings)
    needs = {
        "enrich": (prepare.check_geo, prepare.check_links),
        "count": (prepare.check_redis,),
        "store": (prepare.check_history,),
    }
    async with Backends(settings) as backends:
        for check in (prepare.check_kafka, *(check for name in stages for check in needs[name])):
            await check(backends)
    children: Children = {f"stream-{name}": None for name in stages}
    return await _supervise(settings, children, b"", lambda: log.info("Streaming: %s", stages))

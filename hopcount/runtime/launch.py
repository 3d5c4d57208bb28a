"""The plan of each server command: which roles it runs, and what it does in the stores."""

import logging
import secrets
import shlex
import sys
from collections.abc import Callable
from pathlib import Path

from accounts.keys import Keys
from database import migrate as link_schema
from hopcount.runtime import preparation as prepare
from hopcount.runtime.backends import Backends
from hopcount.runtime.data_folder import DataFolder, recall, remember
from hopcount.runtime.handover import is_handed_over
from hopcount.runtime.plan import Plan, Role, Step
from hopcount.runtime.supervisor import supervise
from hopcount.settings import Settings, usable_cores
from links.domains import Domains
from schemas.problems import Invalid
from schemas.workspace import INSTALL

log = logging.getLogger(__name__)

Roles = dict[str, Role]

# Beside the other roles, more workers would only cost memory.
_MAX_SHARED_WORKERS = 4


def _redirectors(settings: Settings, default_count: int) -> Roles:
    count = settings.workers or default_count
    workers = {f"redirect-{n}": Role("LISTEN") for n in range(1, count + 1)}
    # The embedded history can be reached only from the API's process, which then ships.
    # Sending before the topics are made could let Kafka make them, with its own retention.
    return workers | {"ship": Role(needs=["kafka"])} if settings.clickhouse_url else workers


def _api(settings: Settings) -> Roles:
    return {"api": Role("API_LISTEN", holds_history=not settings.clickhouse_url)}


def _agents(stages: list[str]) -> Roles:
    needs = {"store": ["kafka", "clickhouse"]}
    return {f"stream-{stage}": Role(needs=needs.get(stage, ["kafka"])) for stage in stages}


def _stages(settings: Settings) -> list[str]:
    if not settings.kafka_url:
        return []
    return ["enrich", "count", "store"] if settings.redis_url else ["enrich", "store"]


def _logging(text: str) -> Callable[[list[str]], None]:
    return lambda _: log.info("%s", text)  # The log has already said what waits.


async def _first_key(backends: Backends) -> list[str]:
    """Sees to it that there is one, and returns the lines that tell of a new one."""
    is_first = not await Keys(backends.database).all([INSTALL])
    new = await prepare.local_key(backends)
    lines = [f"  Admin key          {new}  (shown once; kept in admin.key there)"] if new else []
    if key := new or (is_first and backends.settings.api_key):
        link = await prepare.owners_link(backends, key)
        lines.append(f"  Sign in            {link}  (works once, within an hour)")
    return lines


def _welcome(settings: Settings, access: list[str], waiting: list[str]) -> str:
    first = [shlex.quote(str(Path(sys.argv[0]).absolute())), "shorten", "https://example.com/"]
    if settings.data_dir != Settings.data_dir:
        first.insert(0, f"HOPCOUNT_DATA_DIR={shlex.quote(str(settings.data_dir))}")
    lines = [
        "Hopcount is running.",
        f"  Short links        {settings.short_base}",
        f"  Dashboard and API  {settings.api_listen.local_url}",
        f"  Data               {settings.data_dir}",
        *access,
        *(f"  Waiting            {reason}" for reason in waiting),
        "Shorten a first link from another terminal:",
        f"  {' '.join(first)}",
    ]
    return "\n".join(lines)


def _warn_of_unused_stores(settings: Settings, folder: DataFolder) -> None:
    replaced = {folder.links: settings.database_url, folder.history: settings.clickhouse_url}
    for path, url in replaced.items():
        if url and path.exists():
            log.warning(
                "%s is not used, as a server's URL is set. `hopcount backup` and "
                "`hopcount restore` move its data; delete it once that is done.",
                path,
            )


async def serve(settings: Settings, *, reloads: bool = True) -> int:
    base_url, folder = settings.short_base, DataFolder(settings.data_dir)
    access: list[str] = []
    welcomed = is_handed_over()

    async def prepare_links(backends: Backends) -> None:
        await link_schema.migrate(backends.database)
        await Domains(backends.database, base_url).adopt_base()
        access.extend(lines := await _first_key(backends))
        if lines and welcomed:
            print(f"A new key was made for {folder.root}.", *lines, sep="\n", flush=True)

    def welcome(waiting: list[str]) -> None:
        nonlocal welcomed
        welcomed = True
        _warn_of_unused_stores(settings, folder)
        remember(folder.url_file, settings.api_listen.local_url)
        print(_welcome(settings, access, waiting), flush=True)

    if folder.edge_file.exists():  # Its waiting clicks would go into the wrong history.
        raise Invalid(f"{folder.root} is an edge's. Choose another HOPCOUNT_DATA_DIR.")
    folder.prepare()
    workers = _redirectors(settings, min(usable_cores(), _MAX_SHARED_WORKERS))
    steps: dict[str, Step] = {
        "database": prepare_links,
        "replica": prepare.check_replica,
        "redis": prepare.check_redis,
        "clickhouse": prepare.migrate_history,
        "kafka": prepare.create_topics,
    }
    roles = workers | _api(settings) | _agents(_stages(settings))
    plan = Plan(roles, welcome, steps, locks_folder=True, reloads=reloads)
    return await supervise(settings, plan)


async def redirect(settings: Settings) -> int:
    DataFolder(settings.data_dir).prepare()
    if settings.database_url and not settings.clickhouse_url:
        log.warning("With no Kafka or ClickHouse, only an API on this data folder gets the clicks")
    roles = _redirectors(settings, usable_cores())
    ready = _logging(f"Short links on {settings.listen}")
    # No step for the other stores: clicks can wait in the spool.
    return await supervise(settings, Plan(roles, ready, {"database": prepare.check_links}))


async def edge(settings: Settings) -> int:
    if settings.database_url or settings.redis_url or settings.clickhouse_url:
        raise Invalid("An edge uses no store. Unset their URLs, or run `hopcount redirect`.")
    async with Backends(settings) as backends:
        backends.origin  # noqa: B018 (it checks the two settings)
    folder = DataFolder(settings.data_dir)
    if folder.links.exists():
        raise Invalid(f"{folder.root} holds an install. Give the edge its own HOPCOUNT_DATA_DIR.")
    folder.prepare()
    if not recall(folder.edge_file):
        remember(folder.edge_file, secrets.token_hex(8))
    count = settings.workers or usable_cores()
    roles = {f"edge-{n}": Role("LISTEN") for n in range(1, count + 1)} | {"uplink": Role()}
    ready = _logging(f"Short links on {settings.listen}, as an edge")
    steps: dict[str, Step] = {"origin": lambda backends: backends.origin.ping()}
    return await supervise(settings, Plan(roles, ready, steps, locks_folder=True))


async def api(settings: Settings) -> int:
    base_url, key = settings.short_base, settings.api_key
    if not key:
        raise Invalid("HOPCOUNT_API_KEY is required when the API runs alone.")

    async def prepare_links(backends: Backends) -> None:
        await prepare.check_links(backends)
        await Domains(backends.database, base_url).adopt_base()
        await Keys(backends.database).set_first(key)

    DataFolder(settings.data_dir).prepare()
    steps: dict[str, Step] = {
        "database": prepare_links,
        "clickhouse": prepare.check_history,
        "redis": prepare.check_redis,
    }
    ready = _logging(f"API on {settings.api_listen.local_url}")
    plan = Plan(_api(settings), ready, steps, locks_folder=not settings.clickhouse_url)
    return await supervise(settings, plan)


async def stream(settings: Settings, stage: str | None) -> int:
    if not settings.kafka_url:
        raise Invalid("The stream's agents need HOPCOUNT_KAFKA_URL.")
    if stage == "count" and not settings.redis_url:
        raise Invalid("The count agent needs HOPCOUNT_REDIS_URL.")
    stages = [stage] if stage else _stages(settings)
    checks: dict[str, tuple[str, Step]] = {
        "enrich": ("database", prepare.check_links),
        "count": ("redis", prepare.check_redis),
        "store": ("clickhouse", prepare.check_history),
    }
    steps = dict([("kafka", prepare.check_kafka), *(checks[name] for name in stages)])
    ready = _logging(f"Streaming: {stages}")
    plan = Plan(_agents(stages), ready, steps, reads_places="enrich" in stages, needs_secret=False)
    return await supervise(settings, plan)

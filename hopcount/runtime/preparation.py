"""What comes before serving: migrating, or checking that it was done, and the first key."""

from accounts import tickets
from accounts.keys import FIRST_KEY, Keys
from accounts.secrets import digest_of
from database import migrate as link_schema
from hopcount.runtime.backends import Backends
from hopcount.runtime.data_folder import recall, remember
from schemas.problems import Invalid


async def migrate_history(backends: Backends) -> None:
    from clickhouse.migrate import migrate

    await migrate(backends.history)


async def migrate_shared(backends: Backends) -> None:
    """All but the embedded history, which only the process that will hold it may open."""
    settings = backends.settings
    await link_schema.migrate(backends.database)
    if settings.clickhouse_url:
        await migrate_history(backends)
    await create_topics(backends)


async def create_topics(backends: Backends) -> None:
    settings = backends.settings
    if backends.kafka:
        await backends.kafka.create_topics(settings.kafka_partitions, settings.address_days)


async def check_history(backends: Backends) -> None:
    from clickhouse.migrate import check

    if backends.settings.clickhouse_url:
        await check(backends.history)


async def check_redis(backends: Backends) -> None:
    if backends.counters:
        await backends.counters.ping()


async def check_kafka(backends: Backends) -> None:
    if backends.kafka:
        await backends.kafka.check()


async def check_links(backends: Backends) -> None:
    await link_schema.check(backends.database)


async def check_replica(backends: Backends) -> None:
    if backends.replica:
        await backends.replica.ping()


async def check_geo(backends: Backends) -> None:
    if path := backends.settings.geoip_db:
        from visitors.places import check_database

        try:
            check_database(path)
        except Invalid as problem:
            raise Invalid(f"HOPCOUNT_GEOIP_DB: {problem.detail}") from None


async def local_key(backends: Backends) -> str | None:
    """Leaves a working admin key for the local command line. Returns it if it is new."""
    keys, file = Keys(backends.database), backends.folder.key_file
    if given := backends.settings.api_key:
        await keys.set_first(given)
        remember(file, given)
    elif not await keys.find(digest_of(recall(file) or "")):
        remember(file, new := await keys.issue_local())
        return new
    return None


async def owners_link(backends: Backends, secret: str) -> str:
    """It signs the owner in with this key."""
    settings = backends.settings
    origin = settings.dashboard_url or settings.api_listen.local_url
    return (await tickets.sign_in_link(backends.database, digest_of(secret), FIRST_KEY, origin)).url

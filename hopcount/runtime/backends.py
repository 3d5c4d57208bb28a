"""Opening each back end as the settings say: embedded, or by its URL. Nothing connects yet.

Imports are local, so that a process loads only the drivers that it uses.
"""

from contextlib import AsyncExitStack
from functools import cached_property, partial
from typing import TYPE_CHECKING

from database.connection import Database
from hopcount.runtime.data_folder import DataFolder
from hopcount.sentinel_url import SentinelUrl
from hopcount.settings import Settings
from schemas.problems import Invalid
from spool.shipper import Deliver, Shipper
from visitors.addresses import Proxies
from visitors.salts import Salts

if TYPE_CHECKING:
    from clickhouse.connection import ClickHouse
    from redirect.origin import Origin
    from resilience.redis_client import RedisClient
    from resilience.shared_limits import SharedLimits
    from streams.counters import Counters
    from streams.dead_letters import DeadLetters
    from streams.enrichment import Enricher
    from streams.kafka import Kafka
    from visitors.places import Locator


class Backends(AsyncExitStack):
    """Closes what was used when its `async with` ends."""

    def __init__(self, settings: Settings, redis_seconds: float = 5) -> None:
        super().__init__()
        self.settings = settings
        self.folder = DataFolder(settings.data_dir)
        self._redis_seconds = redis_seconds

    @cached_property
    def database(self) -> Database:
        url = self.settings.database_url
        database = Database.postgres(url) if url else Database.sqlite(self.folder.links)
        self.push_async_callback(database.close)
        return database

    @cached_property
    def replica(self) -> Database | None:
        if not (url := self.settings.database_replica_url):
            return None
        replica = Database.postgres(url, replicas=True)
        self.push_async_callback(replica.close)
        return replica

    @cached_property
    def redis(self) -> "RedisClient | None":
        if not (url := self.settings.redis_url):
            return None
        from hopcount.runtime.redis_clients import open_redis

        return open_redis(url, self._redis_seconds, self)

    @cached_property
    def redis_replica(self) -> "RedisClient | None":
        """For reads that may lag. It falls back on the leader while there is no replica."""
        if not isinstance(url := self.settings.redis_url, SentinelUrl):
            return None
        from hopcount.runtime.redis_clients import open_redis

        return open_redis(url, self._redis_seconds, self, replica=True)

    @cached_property
    def shared_limits(self) -> "SharedLimits | None":
        if not self.redis:
            return None
        from resilience.shared_limits import SharedLimits

        return SharedLimits(self.redis)

    @cached_property
    def counters(self) -> "Counters | None":
        if not self.redis:
            return None
        from streams.counters import Counters

        return Counters(self.redis)

    @cached_property
    def kafka(self) -> "Kafka | None":
        if not self.settings.kafka_url:
            return None
        from streams.kafka import Kafka

        kafka = Kafka(self.settings.kafka_url)
        self.push_async_callback(kafka.close)
        return kafka

    @cached_property
    def history(self) -> "ClickHouse":
        from clickhouse.connection import ClickHouse

        url = self.settings.clickhouse_url
        history = ClickHouse.server(url) if url else ClickHouse.embedded(self.folder.history)
        self.push_async_callback(history.close)
        return history

    @cached_property
    def locator(self) -> "Locator":
        from visitors.places import Locator

        return Locator(self.settings.geo_file)

    @cached_property
    def proxies(self) -> Proxies:
        given = self.settings
        return Proxies(given.trusted_proxies, given.address_header, given.country_header)

    @cached_property
    def salts(self) -> Salts:
        return Salts(self.database, self.settings.address_days)

    @cached_property
    def enricher(self) -> "Enricher":
        from streams.enrichment import Enricher

        return Enricher(self.locator, self.salts.for_days)

    @cached_property
    def dead_letters(self) -> "DeadLetters":
        from streams.dead_letters import FolderLetters, TopicLetters

        if self.kafka:
            return TopicLetters(self.kafka)
        return FolderLetters(self.folder.dead_letters, self.folder.spool)

    @cached_property
    def deliver(self) -> Deliver:
        if self.kafka:
            from streams.kafka import HITS

            return partial(self.kafka.send, HITS)
        from streams.stages import enrich_and_store

        return partial(enrich_and_store, self.enricher, self.history, self.dead_letters)

    @cached_property
    def shipper(self) -> Shipper:
        return Shipper(self.folder.spool, self.deliver)

    @cached_property
    def origin(self) -> "Origin":
        from redirect.origin import Origin

        url, key = self.settings.api_url, self.settings.api_key
        if not (url and key):
            raise Invalid("An edge needs HOPCOUNT_API_URL, and a HOPCOUNT_API_KEY of role edge.")
        origin = Origin(url, key)
        self.push_async_callback(origin.close)
        return origin

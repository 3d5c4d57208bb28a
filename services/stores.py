"""The stores that services share. Nothing above this package is handed one."""

from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path

from clickhouse.connection import ClickHouse
from database.connection import Database
from links.domains import Domains
from resilience.outbound import Outbound
from services.conversion_copy import ConversionCopy
from services.link_copy import LinkCopy
from services.losses import Losses
from spool.shipper import Deliver
from streams.counters import Counters
from streams.enrichment import Enricher
from streams.kafka import Kafka


@dataclass(frozen=True)
class Stores:
    database: Database
    history: ClickHouse
    counters: Counters | None
    kafka: Kafka | None
    domains: Domains
    link_copy: LinkCopy
    conversion_copy: ConversionCopy
    keep_history: timedelta | None
    outbound: Outbound
    enricher: Enricher
    deliver: Deliver  # Takes segments of hits, as from a spool.
    losses: Losses
    spool: Path
    dead_letters: Path  # Where there is no Kafka.
    scratch: Path  # For temporary files: unlike the system's folder, it is never in memory.
    secret: bytes

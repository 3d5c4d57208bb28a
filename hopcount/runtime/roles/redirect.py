"""A redirect worker."""

import asyncio
import gc
import logging
from datetime import UTC, datetime
from functools import partial
from hashlib import sha256

from prometheus_client import REGISTRY

from database.connection import Database
from hopcount.runtime.backends import Backends
from hopcount.runtime.roles import Child
from links.routing.caps import Caps
from links.routing.disk_cache import DiskCache
from links.routing.follower import Follower
from links.routing.ledger import StoredLedger
from links.routing.resolver import Resolver
from links.routing.routes import StoredRoutes
from links.routing.shared_cache import SharedCache
from links.screening import abuse
from redirect.front import Front
from redirect.metrics import WorkerMetrics
from redirect.options import OptionHandler
from redirect.passwords import PasswordCheck
from redirect.preview import Preview
from redirect.recorder import Recorder
from redirect.redirector import Redirector
from redirect.visit import VisitReader
from resilience.limiter import Limiter
from resilience.retry import every
from spool.losses import LossRecorder
from spool.packs import pack_backlog
from spool.writer import SpoolWriter
from visitors import proxy_warning

log = logging.getLogger(__name__)

MIB = 1024 * 1024
_REPLICA_SECONDS = 0.5


async def _warn_of_proxies(reader: VisitReader, database: Database, public: bool) -> None:
    if reader.suspects_proxy(public=public):
        log.warning(proxy_warning.TEXT)
        await proxy_warning.raise_warning(database, datetime.now(UTC))
        await asyncio.sleep(600)


async def run(child: Child) -> None:
    settings = child.settings
    async with Backends(settings, redis_seconds=0.25) as backends, asyncio.TaskGroup() as tasks:
        database, redis = backends.database, backends.redis
        secret = child.secret
        namespace = f"hopcount:{sha256(secret).hexdigest()[:8]}"
        folder, limit = backends.folder, settings.spool_mb and settings.spool_mb * MIB
        follower = Follower(
            StoredRoutes(database),
            settings.cache_mb * MIB,
            SharedCache(redis, namespace, backends.redis_replica) if redis else None,
            # SQLite is on this disk already.
            None if database.is_sqlite else DiskCache(folder.root / "routes.db"),
        )
        replica = backends.replica
        resolver = Resolver(follower, StoredRoutes(replica, _REPLICA_SECONDS) if replica else None)
        spool = SpoolWriter(folder.spool, limit, LossRecorder(folder.losses))
        reader, recorder, limiter = (
            VisitReader(backends.proxies),
            Recorder(spool),
            Limiter(secret, redis),
        )
        options = OptionHandler(
            recorder,
            Caps(StoredLedger(database)),
            PasswordCheck(limiter),
            settings.geo_file,
            follower,
        )
        redirector = Redirector(
            resolver, recorder, options, Preview(partial(abuse.file_report, database), limiter)
        )
        REGISTRY.register(WorkerMetrics(recorder.counts, resolver, spool))

        await follower.start()
        tasks.create_task(follower.run())
        tasks.create_task(spool.watch())
        tasks.create_task(
            every(2, "packing", partial(asyncio.to_thread, pack_backlog, folder.spool))
        )
        warn = partial(_warn_of_proxies, reader, database, public=bool(settings.base_url))
        tasks.create_task(every(1, "proxy_warning", warn))
        try:
            async with Front(reader, redirector, recorder).serving(child.socket):
                gc.freeze()  # Or every full collection would walk all that was imported.
                await child.be_ready()
        finally:
            await spool.close()

"""A redirect worker."""

import asyncio
import gc
import logging
from datetime import UTC, datetime
from functools import partial
from hashlib import sha256
from typing import NamedTuple

from prometheus_client import REGISTRY

from hopcount.runtime.backends import Backends
from hopcount.runtime.roles import Child
from links import images
from links.routing.caps import Caps, Ledger
from links.routing.disk_cache import DiskCache
from links.routing.follower import Follower
from links.routing.ledger import StoredLedger
from links.routing.resolver import Resolver
from links.routing.routes import RouteSource, StoredRoutes
from links.screening import abuse
from redirect.files import FindImage, Images
from redirect.front import Front
from redirect.metrics import WorkerMetrics
from redirect.options import OptionHandler
from redirect.passwords import PasswordCheck
from redirect.preview import FileReport, Preview
from redirect.recorder import Recorder
from redirect.redirector import Redirector
from redirect.visit import VisitReader
from resilience.limiter import Limiter
from resilience.retry import Job, every
from spool.losses import LossRecorder
from spool.packs import pack_backlog
from spool.writer import SpoolWriter
from visitors import proxy_warning

log = logging.getLogger(__name__)

MIB = 1024 * 1024
_REPLICA_SECONDS = 0.5


class Upstream(NamedTuple):
    """What a worker needs of the link database or, at an edge, of the origin."""

    routes: RouteSource
    ledger: Ledger
    file_report: FileReport
    find_image: FindImage
    warn_of_proxy: Job


async def _watch_proxies(reader: VisitReader, warn: Job, public: bool) -> None:
    if reader.suspects_proxy(public=public):
        log.warning(proxy_warning.TEXT)
        await warn()
        await asyncio.sleep(600)


async def work(child: Child, backends: Backends, upstream: Upstream, *, on_disk: bool) -> None:
    settings, secret, redis = child.settings, child.secret, backends.redis
    shared = None
    if redis:
        from links.routing.shared_cache import SharedCache  # Its driver takes 7 MB.

        namespace = f"hopcount:{sha256(secret).hexdigest()[:8]}"
        shared = SharedCache(redis, namespace, backends.redis_replica)
    folder, limit = backends.folder, settings.spool_mb and settings.spool_mb * MIB
    follower = Follower(
        upstream.routes,
        settings.cache_mb * MIB,
        shared,
        DiskCache(folder.routes) if on_disk else None,
    )
    replica = backends.replica
    resolver = Resolver(follower, StoredRoutes(replica, _REPLICA_SECONDS) if replica else None)
    spool = SpoolWriter(folder.spool, limit, LossRecorder(folder.losses))
    reader, recorder = VisitReader(backends.proxies), Recorder(spool)
    limiter = Limiter(secret, backends.shared_limits)
    options = OptionHandler(
        recorder, Caps(upstream.ledger), PasswordCheck(limiter), settings.geo_file, follower
    )
    preview = Preview(upstream.file_report, limiter, options)
    redirector = Redirector(resolver, recorder, options, preview, Images(upstream.find_image))
    REGISTRY.register(WorkerMetrics(recorder.counts, resolver, spool))

    await follower.start()
    async with asyncio.TaskGroup() as tasks:
        tasks.create_task(follower.run())
        tasks.create_task(spool.watch())
        pack = partial(asyncio.to_thread, pack_backlog, folder.spool)
        tasks.create_task(every(2, "packing", pack))
        watch = partial(_watch_proxies, reader, upstream.warn_of_proxy, bool(settings.base_url))
        tasks.create_task(every(1, "proxy_warning", watch))
        try:
            async with Front(reader, redirector, recorder).serving(child.socket):
                gc.freeze()  # Or every full collection would walk all that was imported.
                await child.be_ready()
        finally:
            await spool.close()


async def run(child: Child) -> None:
    async with Backends(child.settings, redis_seconds=0.25) as backends:
        database = backends.database
        upstream = Upstream(
            StoredRoutes(database),
            StoredLedger(database),
            partial(abuse.file_report, database),
            partial(images.find, database),
            lambda: proxy_warning.raise_warning(database, datetime.now(UTC)),
        )
        # SQLite is on this disk already.
        await work(child, backends, upstream, on_disk=not database.is_sqlite)

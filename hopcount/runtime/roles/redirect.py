"""A redirect worker."""

import asyncio
import gc
import logging
from datetime import UTC, datetime
from functools import partial
from hashlib import sha256

from aiohttp import web
from prometheus_client import REGISTRY

from database.connection import Database
from hopcount.runtime.backends import Backends
from hopcount.runtime.roles import Child
from links.routing.resolver import Resolver
from links.routing.shared_cache import SharedCache
from redirect.metrics import WorkerMetrics
from redirect.options import OptionHandler
from redirect.preview import Preview
from redirect.recorder import Recorder
from redirect.server import Redirector
from resilience.limiter import Limiter
from resilience.retry import every
from spool.writer import SpoolWriter
from visitors import proxy_warning
from visitors.addresses import Proxies

log = logging.getLogger(__name__)

MIB = 1024 * 1024
# Cookies of a parent domain reach us too, and must not cost a visitor the redirect.
_MAX_HEADER = 64 * 1024


async def _warn_of_proxies(recorder: Recorder, database: Database, public: bool) -> None:
    if recorder.suspects_proxy(public=public):
        log.warning(proxy_warning.TEXT)
        await proxy_warning.raise_warning(database, datetime.now(UTC))
        await asyncio.sleep(600)


async def run(child: Child) -> None:
    settings = child.settings
    async with Backends(settings, redis_seconds=0.25) as backends, asyncio.TaskGroup() as tasks:
        database, redis = backends.database, backends.redis
        secret = child.secret
        namespace = f"hopcount:{sha256(secret).hexdigest()[:8]}"
        resolver = Resolver(
            database,
            max_bytes=settings.cache_mb * MIB,
            replica=backends.replica,
            shared=SharedCache(redis, namespace) if redis else None,
        )
        spool = SpoolWriter(backends.folder.spool, settings.spool_mb * MIB)
        recorder = Recorder(spool, Proxies(settings.trusted_proxies))
        limiter = Limiter(secret, redis)
        option_handler = OptionHandler(database, limiter, recorder, settings.geo_file)
        redirector = Redirector(
            resolver, recorder, option_handler, Preview(database, limiter, recorder)
        )
        REGISTRY.register(WorkerMetrics(redirector.answer_counts, resolver, spool))

        await resolver.poll()
        tasks.create_task(resolver.follow())
        tasks.create_task(spool.watch())
        warn = partial(_warn_of_proxies, recorder, database, public=bool(settings.base_url))
        tasks.create_task(every(1, "proxy_warning", warn))
        server = web.Server(
            redirector.handle,
            access_log=None,
            max_line_size=_MAX_HEADER,
            max_field_size=_MAX_HEADER,
        )
        runner = web.ServerRunner(server, shutdown_timeout=1)
        await runner.setup()
        await web.SockSite(runner, child.socket, backlog=4096).start()
        gc.freeze()  # Or every full collection would walk all that was imported.
        try:
            await child.be_ready()
        finally:
            await runner.cleanup()
            await spool.close()

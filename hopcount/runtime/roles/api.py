"""The API and the dashboard. With an embedded history, this process also ships the spool."""

import asyncio
import gc
from collections.abc import Sequence
from datetime import timedelta
from functools import partial

from api.app import create_app
from api.connections import serving
from dashboard.app import mount
from hopcount.runtime import screening
from hopcount.runtime.backends import Backends
from hopcount.runtime.preparation import migrate_history
from hopcount.runtime.roles import Child
from hopcount.runtime.roles.ship import ship
from links.checks import Checker
from links.domains import Domains
from resilience.connections import LEAVING_SECONDS
from resilience.limiter import Limiter
from resilience.outbound import Outbound
from resilience.retry import Job, every
from schemas.problems import Unavailable
from services import losses, upkeep
from services.application import Options, create_services
from services.backup.archive import empty_scratch
from services.cdn import CdnPurger
from services.conversion_copy import ConversionCopy
from services.health import CHECK_SECONDS, Health
from services.link_copy import LinkCopy
from services.reports import rollups
from services.stores import Stores
from services.webhooks.dispatcher import POLL_SECONDS

_HOUR = 3600
_LONGEST_LINE = 64 * 1024  # Of a request's head. A query may name 1,000 links by id.


async def _deliver(child: Child, backends: Backends, segments: Sequence[bytes]) -> None:
    # Kafka could make a missing topic itself, with its own retention.
    if ("kafka" if backends.kafka else "clickhouse") in child.processes.waiting():
        raise Unavailable("The stores for clicks are not set up yet.")
    await backends.deliver(segments)


def _stores(child: Child, backends: Backends) -> Stores:
    settings = child.settings
    outbound = Outbound(settings.outbound_networks)
    backends.push_async_callback(outbound.close)
    domains = Domains(backends.database, settings.short_base, settings.allowed_schemes)
    return Stores(
        database=backends.database,
        history=backends.history,
        counters=backends.counters if backends.kafka else None,  # Only the count agent fills them.
        kafka=backends.kafka,
        domains=domains,
        link_copy=LinkCopy(backends.database, backends.history, domains.base_url),
        conversion_copy=ConversionCopy(backends.database, backends.history),
        keep_history=settings.history_days,
        outbound=outbound,
        enricher=backends.enricher,
        deliver=partial(_deliver, child, backends),
        losses=losses.Losses(backends.database, backends.folder.losses),
        spool=backends.folder.spool,
        dead_letters=backends.folder.dead_letters,
        scratch=backends.folder.scratch,
        secret=child.secret,
    )


async def run(child: Child) -> None:
    settings = child.settings
    async with Backends(settings, redis_seconds=0.5) as backends, asyncio.TaskGroup() as tasks:
        empty_scratch(backends.folder.scratch)
        if not settings.clickhouse_url:
            await migrate_history(backends)
            tasks.create_task(ship(backends))
        screen, stores = await screening.open_screen(backends), _stores(child, backends)
        database, history = stores.database, stores.history
        purgers = [CdnPurger(database, url) for url in settings.cdn_urls]
        health = Health(stores, backends.locator, child.processes.waiting, purgers)
        limiter = Limiter(child.secret, backends.shared_limits)
        options = Options(backends.proxies, settings.create_rate, settings.api_key, settings.sso)
        services, webhooks = create_services(stores, health, screen, limiter, options)
        backends.push_async_callback(webhooks.close)
        checker = Checker(database, stores.outbound, timedelta(seconds=settings.check_seconds))
        jobs: list[tuple[float, str, Job]] = [
            (0.5, "link_copy", stores.link_copy.catch_up),
            (0.5, "conversion_copy", stores.conversion_copy.catch_up),
            (0.25, "conversion_clicks", stores.conversion_copy.match),
            (POLL_SECONDS, "webhooks", webhooks.poll),
            (POLL_SECONDS, "webhook_clicks", webhooks.poll_clicks),
            (min(60, settings.check_seconds / 24), "destination_checks", checker.run),
            (rollups.CHECK_SECONDS, "rollups", rollups.Rollups(stores).run),
            (CHECK_SECONDS, "health", health.check),
            (losses.CHECK_SECONDS, "reading_losses", stores.losses.check),
            (_HOUR, "purge", partial(upkeep.purge_links, database, settings.purge_expired_days)),
        ]
        jobs.append((_HOUR, "salt_expiry", backends.salts.forget_expired))
        jobs += [(0.5, f"cdn_{n}", purger.catch_up) for n, purger in enumerate(purgers, 1)]
        if screen.blocklists or screen.google:
            from links.screening.sweep import Sweep

            jobs.append((screening.SWEEP_SECONDS, "sweep", Sweep(database, screen).run))
        if keep := settings.history_days:
            expire = partial(upkeep.expire_history, database, history, keep)
            jobs.append((_HOUR, "retention", expire))
        for job in jobs:
            tasks.create_task(every(*job))

        app = create_app(services, child.processes.probed, settings.dashboard_url)
        mount(app)
        # With the embedded history, the next API can begin only when this one has gone.
        idle = LEAVING_SECONDS if settings.clickhouse_url else 1
        sizes = {"max_line_size": _LONGEST_LINE, "max_field_size": _LONGEST_LINE}
        async with serving(app, child.socket, idle, shutdown_timeout=1, **sizes):
            gc.freeze()
            await child.be_ready()

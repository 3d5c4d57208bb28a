"""A throwaway install. Its made-up visits take the same way through the pipeline as real ones."""

import asyncio
import logging
import os
import random
import secrets
import signal
import socket
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory

import aiohttp
import msgspec

from hopcount import settings
from hopcount.demo import sample_links
from hopcount.demo.sample_sales import conversions
from hopcount.demo.sample_team import add_team
from hopcount.demo.traffic import Crowd
from hopcount.runtime import launch, logs
from hopcount.runtime.backends import Backends
from hopcount.runtime.data_folder import DataFolder, recall
from hopcount.settings import PREFIX, Listen, Settings
from links.creation import Creator, Draft
from links.routing.routes import workers_key
from links.screening import abuse
from resilience.files import write_whole
from schemas import segment
from schemas.click import Hit
from schemas.conversion import MAX_BULK, NewConversion
from schemas.link import Created, Link
from spool.folder import new_path, segment_names

log = logging.getLogger(__name__)

SEED = 7
SEGMENT_HITS = 1000
SECONDS_BETWEEN_VISITS = 2


def _addresses(wanted: Sequence[Listen]) -> list[str]:
    """Those that are free, and any free port in place of one that is not."""
    with ExitStack() as stack:
        found = []
        for listen in wanted:
            try:
                taken = socket.create_server(listen)
            except OSError:
                taken = socket.create_server((listen.host, 0))
            found.append(str(Listen(listen.host, stack.enter_context(taken).getsockname()[1])))
        return found


def _isolate(folder: str) -> Settings:
    """The children read the environment too, and must never reach a real install's stores."""
    ours = {name: os.environ.pop(name) for name in list(os.environ) if name.startswith(PREFIX)}
    ports = (f"{PREFIX}LISTEN", f"{PREFIX}API_LISTEN")
    asked = settings.load({name: ours.get(name, "") for name in ports})
    loopback = [Listen("127.0.0.1", each.port) for each in (asked.listen, asked.api_listen)]
    os.environ.update(zip(ports, _addresses(loopback), strict=True))
    os.environ.update({f"{PREFIX}DATA_DIR": folder, f"{PREFIX}WORKERS": "1"})
    os.environ[f"{PREFIX}LOG_LEVEL"] = "warning"
    return settings.load()


async def _until_ready(http: aiohttp.ClientSession, given: Settings) -> None:
    while True:
        with suppress(aiohttp.ClientError, TimeoutError):
            async with http.get(f"{given.api_listen.local_url}/readyz") as response:
                if response.ok:
                    return
        await asyncio.sleep(0.2)


async def _add_links(given: Settings, now: datetime) -> list[Link]:
    # Not through the API, which would date them today, after their first clicks.
    async with Backends(given) as backends:
        drafts = [Draft(sample.link) for sample in sample_links.samples(now)]
        results = await Creator(backends.database).create(drafts)
        links = [result.link for result in results if isinstance(result, Created)]
        reported = next(link for link in links if link.code == sample_links.REPORTED)
        await abuse.file_report(backends.database, reported.id, "spam", sample_links.COMPLAINT)
    return links


def _spool(folder: Path, hits: Sequence[Hit]) -> None:
    for start in range(0, len(hits), SEGMENT_HITS):
        header = segment.Header("hits", segment.VERSION, secrets.randbits(64))
        records = hits[start : start + SEGMENT_HITS]
        write_whole(new_path(folder), segment.line(header) + b"".join(map(segment.line, records)))


async def _visit(http: aiohttp.ClientSession, base: str, code: str, hit: Hit) -> None:
    headers = {
        "User-Agent": hit.agent,
        "Referer": hit.referrer,
        "Accept-Language": hit.language,
        "X-Forwarded-For": hit.address,
    }
    url = f"{base}/{code}?{'qr&' if hit.qr else ''}{hit.campaign}"
    with suppress(aiohttp.ClientError, TimeoutError):
        async with http.get(url, headers=headers, allow_redirects=False):
            pass


async def _fill(given: Settings) -> None:
    folder, chance = DataFolder(given.data_dir), random.Random(SEED)
    async with aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(5)) as http:
        crowd = await asyncio.to_thread(Crowd, chance)
        await _until_ready(http, given)
        now = datetime.now(UTC)
        pairs = list(zip(await _add_links(given, now), sample_links.samples(now), strict=True))
        async with Backends(given) as backends:
            signing_key = await workers_key(backends.database)
        sales: list[NewConversion] = []
        for link, sample in pairs:
            hits = await asyncio.to_thread(crowd.history, link, sample, now)
            sales += conversions(hits, signing_key, chance)
            await asyncio.to_thread(_spool, folder.spool, hits)
        while segment_names(folder.spool):  # noqa: ASYNC110 (another process empties it)
            await asyncio.sleep(0.2)
        api, key = given.api_listen.local_url, recall(folder.key_file) or ""
        for start in range(0, len(sales), MAX_BULK):
            body = msgspec.json.encode(sales[start : start + MAX_BULK])
            headers = {"Authorization": f"Bearer {key}"}
            async with http.post(f"{api}/api/v1/conversions", data=body, headers=headers) as answer:
                answer.raise_for_status()
        addresses = {"Dashboard": api, "Key": key, **await add_team(api, key)}
        print(
            "\nThe demo is full. Its links and visits are made up, and it is removed on Ctrl-C.",
            *(f"  {name:<17}{value}" for name, value in addresses.items()),
            sep="\n",
            flush=True,
        )
        busy = [(link, sample) for link, sample in pairs if sample.live]
        while True:
            link, sample = chance.choices(busy, [sample.live for _, sample in busy])[0]
            hit = crowd.hit(link, sample, datetime.now(UTC))
            await _visit(http, given.short_base, link.code, hit)
            await asyncio.sleep(chance.expovariate(1 / SECONDS_BETWEEN_VISITS))


async def _serve(given: Settings) -> int:
    def complain(task: asyncio.Task[None]) -> None:
        if not task.cancelled():
            log.error("The sample traffic stopped", exc_info=task.exception())

    filling = asyncio.create_task(_fill(given))
    filling.add_done_callback(complain)
    try:
        return await launch.serve(given, reloads=False)  # Anew, it would be another demo.
    finally:
        filling.cancel()


def run() -> int:
    # Until the supervisor takes these over, they must still let the folder be removed.
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) == signal.SIG_DFL:
            signal.signal(number, signal.default_int_handler)
    with TemporaryDirectory(prefix="hopcount-demo-") as folder, suppress(KeyboardInterrupt):
        given = _isolate(folder)
        logs.configure("hopcount", given.log_level)
        return asyncio.run(_serve(given))
    return 0

"""One redirector in this process, behind the front on one port and aiohttp alone on another."""

import asyncio
import re
import socket
from contextlib import asynccontextmanager, suppress
from datetime import UTC, datetime
from functools import partial
from ipaddress import ip_network
from types import SimpleNamespace

from aiohttp import web
from msgspec.structs import replace

from database.connection import Database
from database.migrate import migrate
from links import images
from links.creation import Creator, Draft
from links.domains import Domains
from links.passwords import hash_password
from links.routing.caps import Caps
from links.routing.follower import Follower
from links.routing.ledger import StoredLedger
from links.routing.resolver import Resolver
from links.routing.routes import StoredRoutes
from links.screening.abuse import file_report
from redirect.files import Images
from redirect.front import Front
from redirect.handler import Handler, create_server
from redirect.options import OptionHandler
from redirect.passwords import PasswordCheck
from redirect.preview import Preview
from redirect.recorder import Recorder
from redirect.redirector import Redirector
from redirect.visit import VisitReader
from resilience.limiter import Limiter
from schemas.link import Link, Rule, Variant
from tests.logic.test_link_database import ADMIN
from visitors.addresses import Proxies

_SPLIT = Rule(split=(Variant("https://example.com/a"), Variant("https://example.com/b")))
LINKS = {
    "plain": {},
    "ü": {},
    "forward": {"forward_query": True},
    "any-method": {"redirect_status": 307},
    "ruled": {"rules": (Rule(languages=("de",), url="https://example.com/de"), _SPLIT)},
    "capped": {"max_clicks": 10**9},
    "gone": {"blocked": "spam"},
}


async def _database(folder):
    await migrate(database := Database.sqlite(folder / "links.db"))
    await Domains(database, "https://s.example").add("second.example", {}, ADMIN, shared=True)
    made = {"created_at": datetime.now(UTC), "created_by": "k", "custom": True}
    links = LINKS | {"locked": {"password_hash": await hash_password("open")}}
    drafts = [Link(code=c, long_url="https://example.com/", **o, **made) for c, o in links.items()]
    drafts.append(replace(drafts[0], domain="second.example", long_url="https://example.com/2"))
    await Creator(database).create([*map(Draft, drafts)])
    return database


@asynccontextmanager
async def pair(folder):
    database, hits = await _database(folder), []
    await (follower := Follower(StoredRoutes(database), 2**20)).start()
    recorder, limiter = Recorder(SimpleNamespace(append=hits.extend)), Limiter(b"k")
    options = OptionHandler(
        recorder, Caps(StoredLedger(database)), PasswordCheck(limiter), folder / "none", follower
    )
    preview = Preview(partial(file_report, database), limiter, options)
    pictures = Images(partial(images.find, database))
    redirector = Redirector(Resolver(follower), recorder, options, preview, pictures)
    reader = VisitReader(Proxies([ip_network("127.0.0.1")]))
    front, alone = Front(reader, redirector, recorder), create_server(Handler(reader, redirector))
    ours, theirs = (socket.create_server(("127.0.0.1", 0)) for _ in range(2))
    ports = {"front_port": ours.getsockname()[1], "aiohttp_port": theirs.getsockname()[1]}
    await (runner := web.ServerRunner(alone, shutdown_timeout=0.1)).setup()
    await web.SockSite(runner, theirs).start()
    try:
        async with front.serving(ours):
            yield SimpleNamespace(front=front, hits=hits, **ports)
    finally:
        await runner.cleanup()
        await database.close()


async def read_answer(reader, method):
    """In a form that can be compared, or None once the connection is closed."""
    with suppress(asyncio.IncompleteReadError, ConnectionError):
        start, *lines = (await reader.readuntil(b"\r\n\r\n")).decode().split("\r\n")[:-2]
        headers = dict(line.split(": ", 1) for line in lines)
        assert headers.pop("Date").endswith("GMT")
        headers.pop("Server", None)
        if " 400 " in start:  # Its text quotes whatever part of the request had arrived.
            return "400"
        length = int(headers.pop("Content-Length", 0))
        body = await reader.readexactly(0 if method == b"HEAD" else length)
        return start, headers, length, re.sub(rb'"attempt" value="[^"]+"', b"", body)
    return None


async def exchange(pair, port, requests, pieces=None):
    """The answers and the hits. Without `pieces`, each request waits for the last one's answer."""
    reader, writer = await asyncio.open_connection("127.0.0.1", port, limit=2**20)
    pair.hits.clear()

    async def send():
        with suppress(ConnectionError):
            for piece in pieces or ():
                writer.write(piece)
                await writer.drain()
                await asyncio.sleep(0.001)

    sending, answers = asyncio.create_task(send()), []
    async with asyncio.timeout(20):
        for request in requests:
            if not pieces:
                writer.write(request)
            answers.append(await read_answer(reader, request.split()[0]))
            if answers[-1] in (None, "400"):
                break
    sending.cancel()
    writer.close()
    return answers, [replace(hit, time=0) for hit in pair.hits]

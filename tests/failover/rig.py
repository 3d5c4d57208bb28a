"""An install on replicated servers, and the clients that watch it through a failover."""

import threading
import time
from contextlib import ExitStack, asynccontextmanager, contextmanager, suppress
from hashlib import sha256
from itertools import count, pairwise
from urllib.parse import urlsplit

import redis
import requests

from database.connection import Database
from hopcount.sentinel_url import SentinelUrl
from schemas.route import decode_route
from tests.faults.load import Load
from tests.faults.rig import WAIT_SECONDS, Rig
from tests.install import eventually
from tests.servers import postgres


@asynccontextmanager
async def database_at(url, ports, *, replicas=False):
    """The link database's adapter, given only these members, in this order."""
    url = urlsplit(url)
    hosts = ",".join(f"127.0.0.1:{port}" for port in ports)
    url = url._replace(netloc=f"{url.username}:{url.password}@{hosts}", query="")
    database = Database.postgres(url.geturl(), replicas=replicas)
    try:
        yield database
    finally:
        await database.close()


class ReplicatedRig(Rig):
    def __init__(self, folder, REDIS_URL, **settings):
        super().__init__(folder, **settings)
        self.settings["REDIS_URL"] = REDIS_URL
        url = SentinelUrl.parse(REDIS_URL)
        self.password = url.sentinel_password  # The test servers all have the same.
        options = {"password": self.password, "socket_timeout": 1}
        sentinel = redis.Sentinel(url.sentinels, sentinel_kwargs=options, **options)
        self.redis = sentinel.master_for(url.service)
        self.sentinel, self.service = sentinel, url.service

    def in_redis(self, link_id):
        self.redis.connection_pool.get_master_address()  # Drops connections to a deposed leader.
        return super().in_redis(link_id)

    def routes_in_redis(self):
        """Those that workers read. Earlier generations, and groups left behind, wait to expire."""
        [[secret]] = postgres(self.settings["DATABASE_URL"], "SELECT secret FROM install")
        marks = self.redis.scan_iter(f"hopcount:{sha256(secret).hexdigest()[:8]}:routes:{{*}}")
        revisions = {mark: int(self.redis.hget(mark, "revision")) for mark in marks}
        routes = []
        for mark in (mark for mark, at in revisions.items() if at == max(revisions.values())):
            generation = self.redis.hget(mark, "generation")
            entries = map(self.redis.get, self.redis.scan_iter(mark + b":*"))
            routes += [e.removeprefix(generation) for e in entries if e.startswith(generation)]
        return list(map(decode_route, routes))


class Progress(threading.Thread):
    """Repeats a step that returns a total, and notes each time that the total has risen."""

    def __init__(self, step):
        super().__init__()
        self._step, self._ended = step, threading.Event()
        self.total, self.times = 0, []

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self._ended.set()
        self.join()

    def run(self):
        while not self._ended.wait(0.2):
            with suppress(redis.RedisError, requests.RequestException):
                if (total := self._step()) > self.total:
                    self.total = total
                    self.times.append(time.monotonic())

    def goes_on(self):
        goal = len(self.times) + 5
        eventually(lambda: len(self.times) >= goal, seconds=WAIT_SECONDS)

    def longest_pause(self, since):
        return max(later - earlier for earlier, later in pairwise(self.times) if later > since)


class Traffic:
    """Visits to a cached link and a steady writer of new links, with their effect on each store."""

    def __init__(self, rig):
        self.rig, self.load = rig, Load(rig)
        self.created, self.refusals = {}, set()
        self._numbers, self._api = count(), rig.api_as("write")
        link = rig.link_id(self.load.code)
        self.progress = {
            "writes": Progress(self._create),
            "live counts": Progress(lambda: sum(rig.in_redis(link))),
            "history": Progress(self._stored_up_to),
        }

    def _create(self):
        destination = f"https://example.com/{self.load.name}/{next(self._numbers)}"
        response = self._api.post("/urls", json={"long_url": destination})
        if response.ok:
            self.created[response.json()["code"]] = destination
        else:
            self.refusals.add(response.status_code)
        return len(self.created)

    def _stored_up_to(self):
        """The first visit that the history lacks, so that one stuck partition is a pause."""
        answered = set(self.load.answered.copy())
        return min(answered - self.rig.stored(self.load).keys(), default=max(answered) + 1)

    @contextmanager
    def running(self):
        with self._api, ExitStack() as stack:
            for each in (self.load, *self.progress.values()):
                stack.enter_context(each)
            self.goes_on()
            yield self

    def goes_on(self):
        """Waits until the history has every visit so far, and all kinds of work advance."""
        last = max(self.load.answered.copy())
        eventually(lambda: self.progress["history"].total > last, seconds=WAIT_SECONDS)
        for progress in self.progress.values():
            progress.goes_on()

    def pauses(self, since):
        longest = (f"{name} {p.longest_pause(since):.1f} s" for name, p in self.progress.items())
        return f"{', '.join(longest)}, slowest visit {self.load.latencies(since)[-1]:.2f} s"

    def check(self):
        """Every visit was answered and is in each store once, and every confirmed link is kept."""
        rig = self.rig
        rig.check(self.load)
        assert self.refusals <= {503}
        kept = postgres(rig.settings["DATABASE_URL"], "SELECT code, long_url FROM links")
        assert self.created.items() <= set(map(tuple, kept))
        for code, destination in list(self.created.items())[-3:]:
            assert rig.visit(code).headers["Location"] == destination

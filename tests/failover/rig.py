"""An install on replicated servers, and the clients that watch it through a failover."""

import threading
import time
from contextlib import ExitStack, contextmanager, suppress
from itertools import count, pairwise

import redis
import requests

from hopcount.sentinel_url import SentinelUrl
from tests.faults.load import Load
from tests.faults.rig import WAIT_SECONDS, Rig
from tests.install import eventually
from tests.servers import postgres


class ReplicatedRig(Rig):
    def __init__(self, folder, REDIS_URL, **settings):
        super().__init__(folder, **settings)
        self.settings["REDIS_URL"] = REDIS_URL
        url = SentinelUrl.parse(REDIS_URL)
        self.password = url.sentinel_password  # The test servers all have the same.
        options = {"password": self.password, "socket_timeout": 1}
        sentinel = redis.Sentinel(url.sentinels, sentinel_kwargs=options, **options)
        self.redis = sentinel.master_for(url.service)


class Progress(threading.Thread):
    """Repeats a step that returns a total, and notes each time that the total has risen."""

    def __init__(self, step):
        super().__init__()
        self._step, self._ended, self.times = step, threading.Event(), []

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self._ended.set()
        self.join()

    def run(self):
        highest = 0
        while not self._ended.wait(0.2):
            with suppress(redis.RedisError, requests.RequestException):
                if (total := self._step()) > highest:
                    highest = total
                    self.times.append(time.monotonic())

    def goes_on(self):
        goal = len(self.times) + 5
        eventually(lambda: len(self.times) >= goal, seconds=WAIT_SECONDS)

    def longest_pause(self):
        return max(later - earlier for earlier, later in pairwise(self.times))


class Traffic:
    """Visits to a cached link and a steady writer of new links, with their effect on each store."""

    def __init__(self, rig):
        self.rig, self.load = rig, Load(rig)
        self.created, self.refusals = {}, set()
        self._numbers, self._api = count(), rig.api_as("write")
        link = rig.link_id(self.load.code)
        stored = f"SELECT count() FROM hits WHERE utm_campaign = '{self.load.name}'"
        self.progress = {
            "writes": Progress(self._create),
            "live counts": Progress(lambda: sum(rig.in_redis(link))),
            "history": Progress(lambda: int(rig.sql(stored)[0][0])),
        }

    def _create(self):
        destination = f"https://example.com/{self.load.name}/{next(self._numbers)}"
        response = self._api.post("/urls", json={"long_url": destination})
        if response.ok:
            self.created[response.json()["code"]] = destination
        else:
            self.refusals.add(response.status_code)
        return len(self.created)

    @contextmanager
    def running(self):
        with self._api, ExitStack() as stack:
            for each in (self.load, *self.progress.values()):
                stack.enter_context(each)
            self.goes_on()
            yield self

    def goes_on(self):
        for progress in self.progress.values():
            progress.goes_on()

    def check(self):
        """Every visit was answered and is in the reports once, and every confirmed link is kept."""
        rig, load = self.rig, self.load
        pauses = (f"{name} {each.longest_pause():.1f} s" for name, each in self.progress.items())
        print(f"Longest pauses: {', '.join(pauses)}, visit {load.latencies()[-1]:.2f} s")
        rig.settle()
        expected = rig.check_history(load)
        rig.check_reports(load.code, expected)
        assert self.refusals <= {503}
        kept = postgres(rig.settings["DATABASE_URL"], "SELECT code, long_url FROM links")
        assert self.created.items() <= set(map(tuple, kept))
        for code, destination in list(self.created.items())[-3:]:
            assert rig.visit(code).headers["Location"] == destination
        return expected

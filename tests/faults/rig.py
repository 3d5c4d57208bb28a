"""An install that can be sabotaged, with ways to read its stores behind its back."""

import asyncio
import json
import os
import signal
import sqlite3
import time
from collections import Counter
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

import redis
import requests
from prometheus_client.parser import text_string_to_metric_families

from schemas.problems import Unavailable
from schemas.route import decode_route
from streams.kafka import STAGES, Kafka
from streams.kafka_url import KafkaUrl
from tests.faults.load import CONNECTIONS, is_bot
from tests.install import Install, eventually, totals

WAIT_SECONDS = 120


class Miscount(AssertionError):
    """A store disagrees with the client."""


class Rig(Install):
    def __init__(self, folder, **settings):
        super().__init__(folder, **settings)
        self.spool = self.data / "spool"
        self.switches = self.folder / "switches"
        self.switches.mkdir()
        url = self.settings.get("REDIS_URL")
        self.redis = url and redis.Redis.from_url(url, socket_timeout=30)

    def environ(self, **changes):
        patches = str(Path(__file__).with_name("sabotage"))
        return super().environ(**changes) | {"PYTHONPATH": patches, "SABOTAGE": str(self.switches)}

    @contextmanager
    def sabotage(self, *names):
        """See sabotage/sitecustomize.py."""
        for name in names:
            (self.switches / name).touch()
        try:
            yield
        finally:
            for name in names:
                (self.switches / name).unlink(missing_ok=True)

    @contextmanager
    def restarting(self, role):
        """The body ends the role's process. The supervisor must bring it back."""
        old = self.children()[role]
        yield old
        eventually(lambda: self.children().get(role, old) != old, seconds=WAIT_SECONDS)

        def up():
            with suppress(requests.RequestException):
                return self.metric("hopcount_process_up", process=role)

        eventually(up, seconds=WAIT_SECONDS)

    def kill(self, role):
        with self.restarting(role) as pid:
            os.kill(pid, signal.SIGKILL)

    def kill_between_write_and_ack(self, role):
        """Needs traffic: the process kills itself at that point of its next batch."""
        with self.restarting(role):
            (self.switches / f"die.{role}").touch()
            eventually(lambda: not (self.switches / f"die.{role}").exists(), seconds=WAIT_SECONDS)

    @contextmanager
    def logging_none_of(self, *texts):
        """Prints what the body added to the log, which must hold no traceback either."""
        since = len(self.log)
        yield self
        log = self.log[since:]
        print(log)
        assert not [text for text in ("Traceback", *texts) if text and text in log]

    def logs(self, text, since=0):
        eventually(lambda: text in self.log[since:], seconds=WAIT_SECONDS)

    def warnings(self):
        return {warning["code"] for warning in self.api.ok("GET", "/status")["warnings"]}

    def destinations(self, code):
        """Where the link leads, or else the status, over enough connections to meet each worker."""
        answers = [self.visit(code) for _ in range(24)]
        return {answer.headers.get("Location", answer.status_code) for answer in answers}

    def edit(self, code, destination):
        self.api.ok("PATCH", f"/urls/{code}", {"long_url": destination})
        eventually(lambda: self.destinations(code), {destination})

    def segments(self):
        return sorted(self.spool.glob("*.seg"))

    def routes_on_disk(self):
        with closing(sqlite3.connect(self.data / "routes.db")) as file:
            return [decode_route(route) for [route] in file.execute("SELECT route FROM routes")]

    def sql(self, query):
        if not (url := self.settings.get("CLICKHOUSE_URL")):
            return self.api.ok("POST", "/sql", {"query": query})["rows"]
        parts = urlsplit(url)
        options = {
            "database": parts.path[1:],
            "default_format": "JSONCompactEachRow",
            "output_format_json_quote_64bit_integers": 0,
        }
        server = parts._replace(path="/", query="").geturl()
        ca = dict(parse_qsl(parts.query)).get("ca_cert", True)
        response = requests.post(server, query, params=options, timeout=60, verify=ca)
        assert response.ok, response.text
        return [json.loads(line) for line in response.text.splitlines()]

    def kafka(self, work):
        async def run():
            kafka = Kafka(KafkaUrl.parse(self.settings["KAFKA_URL"]))
            try:
                return await work(kafka)
            finally:
                await kafka.close()

        return asyncio.run(run())

    def settle(self, stages=STAGES):
        """Waits until nothing is on its way, so that a double could not arrive after a check."""

        async def behind(kafka, stage):
            try:
                return await lag(kafka, stage)
            except Unavailable as error:  # As while a broker leaves or returns.
                return error

        async def catch_up(kafka):
            deadline = time.monotonic() + WAIT_SECONDS
            for stage in stages:
                while waiting := await behind(kafka, stage):
                    assert time.monotonic() < deadline, f"{stage} lags by {waiting}\n{self.log}"
                    await asyncio.sleep(0.1)

        eventually(self.segments, [], seconds=WAIT_SECONDS)
        if "KAFKA_URL" in self.settings:
            self.kafka(catch_up)

    def stored(self, load):
        """How often the history holds each of the load's requests."""
        query = f"SELECT utm_content FROM hits WHERE utm_campaign = '{load.name}'"
        return Counter(int(number) for [number] in self.sql(query))

    def link_id(self, code):
        query = f"SELECT id FROM links WHERE code = '{code}'"
        return int(eventually(lambda: self.sql(query))[0][0])

    def in_redis(self, link_id):
        """People and bots, from the counters themselves: /live would hide an undercount."""
        keys = set(self.redis.scan_iter("hopcount:live:*", 1000))
        fields = (link_id, -link_id)
        return tuple(sum(int(self.redis.hget(k, field) or 0) for k in keys) for field in fields)

    def check_history(self, load, kills=0):
        """Returns the people and bots that the history rightly holds."""
        assert not load.other_statuses
        # A client may meet each dying worker in turn, and then a listener about to close.
        assert len(load.in_flight) <= 3 * CONNECTIONS * kills
        stored = self.stored(load)
        wrong = {
            "lost": load.answered.keys() - stored.keys(),
            "doubled": {number for number, times in stored.items() if times > 1},
            "invented": stored.keys() - load.answered.keys() - load.in_flight,
        }
        for how, numbers in wrong.items():
            if numbers:
                raise Miscount(f"ClickHouse {how} {len(numbers)}: {sorted(numbers)[:20]}")
        return people_and_bots(stored)

    def check_redis(self, link_id, expected):
        if (counted := self.in_redis(link_id)) != expected:
            how = "doubled" if sum(counted) > sum(expected) else "lost"
            raise Miscount(f"Redis {how} some: {counted}, not {expected}")

    def check(self, load, kills=0):
        self.settle()
        expected = self.check_history(load, kills)
        if self.redis:
            self.check_redis(self.link_id(load.code), expected)
        self.check_reports(load.code, expected)

    def check_reports(self, code, expected):
        assert totals(self.stats(code, by="")) == expected
        eventually(lambda: totals(self.live(code)), expected)


def scrape(url, headers=None):
    text = requests.get(f"{url}/metrics", headers=headers, timeout=30).text
    return [sample for family in text_string_to_metric_families(text) for sample in family.samples]


async def lag(kafka, stage):
    positions = await kafka.positions(stage, STAGES[stage])
    return sum(position.end - position.next for position in positions.values())


def people_and_bots(numbers):
    bots = sum(map(is_bot, numbers))
    return len(numbers) - bots, bots

"""The three agents on real Kafka, Redis and ClickHouse's engine, beside one that does nothing."""

import asyncio
import random
import statistics
import subprocess
import sys
import time
from contextlib import ExitStack
from datetime import timedelta
from itertools import count, repeat

from bench import city_file
from bench.harness import (
    SECONDS,
    check_counted,
    compared,
    cpu_seconds,
    drained,
    folder,
    install,
    one_core,
    released,
    show,
)
from bench.load import drive, visits
from resilience.files import write_whole
from schemas.click import Hit
from schemas.segment import Header, line
from spool.folder import new_path
from spool.writer import SEAL_BYTES
from streams.kafka import HITS, Kafka
from streams.kafka_url import KafkaUrl
from tests.install import HOPCOUNT, ROOT, eventually

CLICKS = 300_000
IDLE_RECORDS = 20_000
REPEATS = 3
USUAL = 0.05, 0.1  # The shares of clicks with an unseen agent, and with an unseen network.
_AGENTS = (
    "Mozilla/5.0 (Windows NT 10.0; Win64; x64) AppleWebKit/537.36 (KHTML, like Gecko) "
    "Chrome/126.0.{}.0 Safari/537.36",
    "Mozilla/5.0 (Linux; Android 14; SM-S918B Build/UP1A; wv) AppleWebKit/537.36 "
    "(KHTML, like Gecko) Version/4.0 Chrome/125.0.{}.0 Mobile Safari/537.36",
    "Mozilla/5.0 (iPhone; CPU iPhone OS 17_5 like Mac OS X) AppleWebKit/605.1.15 "
    "(KHTML, like Gecko) Mobile/15E148 Instagram 334.0.{}.32",
    "Mozilla/5.0 (compatible; ExampleBot/2.{}; +https://example.com/bot)",
)


class Traffic:
    def __init__(self):
        self._random, self._serial = random.Random(1), count()
        self._agents = [self._new_agent() for _ in range(2000)]
        self._networks = [self._new_network() for _ in range(20_000)]

    def _new_agent(self):
        serial = next(self._serial)
        return _AGENTS[serial % 4].format(serial)

    def _new_network(self):
        # An odd step through the file's 2**23 networks meets none twice.
        number = next(self._serial) * 2_654_435 % 2**23 << 1
        return ".".join(map(str, number.to_bytes(3)))

    def hit(self, unseen_agents, unseen_networks):
        chance, choice = self._random.random, self._random.choice
        network = self._new_network() if chance() < unseen_networks else choice(self._networks)
        return Hit(
            1 + int(chance() * 10_000),
            time.time_ns() // 10**6,
            f"{network}.{int(chance() * 256)}",
            self._new_agent() if chance() < unseen_agents else choice(self._agents),
            f"https://site{int(chance() * 500)}.example/page",
            "en-GB,en;q=0.9",
            "utm_source=news&utm_campaign=spring" if chance() < 0.3 else "",
        )

    def segments(self, clicks, *unseen):
        """Full ones, as a busy worker seals them. Of version 1, which a baseline can read too."""
        records = (line(self.hit(*unseen)) for _ in range(clicks))
        for first in records:
            data = bytearray(line(Header("hits", 1, self._random.getrandbits(64))) + first)
            while len(data) < SEAL_BYTES and (record := next(records, None)):
                data += record
            yield bytes(data)


async def _fill_idle_topic(url, traffic):
    kafka = Kafka(url)
    await kafka.create_topics(6, timedelta(1))
    for _ in range(IDLE_RECORDS // 2000):
        await kafka.send(HITS, [line(traffic.hit(0, 0)) for _ in range(2000)])
    await kafka.close()


class _Feed:
    """Puts segments in an install's spool, and times the processes that take them."""

    def __init__(self, hop, role, stages):
        self.hop, self.sent, self._stages, self._traffic = hop.start(), 0, stages, Traffic()
        self._pids = {name: pid for name, pid in hop.children().items() if name.startswith(role)}

    def costs(self, clicks, *unseen):
        """Each process's CPU seconds for a click."""
        segments = list(self._traffic.segments(clicks, *unseen))
        self.sent += clicks
        before = {name: cpu_seconds(pid) for name, pid in self._pids.items()}
        for data in segments:
            write_whole(new_path(self.hop.data / "spool"), data)
        done, all_sent = "hopcount_stream_clicks_total", self._stages * self.sent
        eventually(lambda: time.sleep(1) or self.hop.metric(done), all_sent, seconds=300)
        return {n: (cpu_seconds(pid) - before[n]) / clicks for n, pid in self._pids.items()}


def _rates(runs):
    return [1 / sum(costs.values()) for costs in runs]


def stream(options):
    """Enrich, count and store together, with a full-size city database: clicks per CPU second"""
    with folder() as path:
        city_file.write(path / "city.mmdb")
        show("city database", f"{(path / 'city.mmdb').stat().st_size / 1e6:.0f} MB")
        settings = {"WORKERS": 1, "GEOIP_DB": path / "city.mmdb"}
        if "cluster" in options.shapes:
            _agents(filter(None, (HOPCOUNT, released(options))), settings)
        if "embedded" in options.shapes:
            _beside_a_worker(settings)


def _agents(programs, settings):
    with one_core(), ExitStack() as stack:
        hops = [stack.enter_context(install("cluster", program=p, **settings)) for p in programs]
        feeds = [_Feed(hop, "stream", stages=3) for hop in hops]
        topics = KafkaUrl.parse(hops[0].settings["KAFKA_URL"] + "idle.")
        asyncio.run(_fill_idle_topic(topics, Traffic()))
        for feed in feeds:
            feed.costs(CLICKS // 3, 0, 0)
        # The second comes last, as it pushes what was seen out of the caches.
        for name, load in (("usual", (CLICKS, *USUAL)), ("all unseen", (CLICKS // 10, 1, 1))):
            turns = [([f.costs(*load) for f in feeds], _idle(topics)) for _ in range(REPEATS)]
            ours, *others = zip(*(costs for costs, _ in turns), strict=True)
            idle = [rate for _, rate in turns]
            show(name, compared(_rates(ours), idle, "times an idle agent's"))
            for theirs in others:
                show("", compared(_rates(ours), _rates(theirs), "times the baseline's"))
            for agent in ours[0]:
                cost = statistics.median(costs[agent] for costs in ours)
                show(f"  {agent}, a click", f"{cost * 1e6:.1f} µs")
        check_counted(hops[0], feeds[0].sent)


def _idle(url):
    arguments = [url.servers[0], url.prefix + HITS, str(IDLE_RECORDS)]
    command = [sys.executable, "-m", "bench.baselines", *arguments]
    return float(subprocess.check_output(command, cwd=ROOT))


def _beside_a_worker(settings):
    """Whether the embedded stream keeps up. Its time is the API's, and includes the engine's."""
    with install("embedded", **settings) as hop:
        feed = _Feed(hop, "api", stages=1)
        requests, worker = visits(repeat(hop.shorten()["code"])), hop.children()["redirect-1"]
        feed.costs(CLICKS // 3, 0, 0)
        api, usual, viral, redirects = hop.children()["api"], [], [], []
        for _ in range(REPEATS):
            usual += _rates([feed.costs(CLICKS, *USUAL)])
            before = cpu_seconds(worker), cpu_seconds(api)
            answered = drive(hop.settings["LISTEN"], requests, SECONDS).statuses[302]
            drained(hop)
            redirects.append(answered / (cpu_seconds(worker) - before[0]))
            viral.append(answered / (cpu_seconds(api) - before[1]))
            feed.sent += answered
        show("embedded, usual", compared(usual, redirects, "times a worker's"))
        show("embedded, that worker's own clicks", compared(viral, redirects, "times its"))
        check_counted(hop, feed.sent)


def delay(options):
    """From a redirect until both its link's report and its live count show it"""
    for shape in options.shapes:
        with install(shape) as hop:
            code = hop.start().shorten()["code"]
            # The first one also waits for the agents to join.
            waits = [_wait_for_click(hop, code, clicks) for clicks in range(1, 32)][1:]
            figures = f"{statistics.median(waits):.2f} s; {max(waits):.2f} s"
            show(f"{shape}, median; slowest of {len(waits)}", figures)
            check_counted(hop, 1 + len(waits))


def _wait_for_click(hop, code, clicks):
    time.sleep(random.random())  # So as not to fall in step with the pipeline's timers.
    hop.visit(code)
    began = time.perf_counter()
    eventually(lambda: (hop.stats(code, by="")["clicks"], hop.live(code)["clicks"]), (clicks,) * 2)
    return time.perf_counter() - began

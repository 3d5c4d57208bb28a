"""The three agents on real Kafka, Redis and ClickHouse's engine, beside one that does nothing."""

import asyncio
import random
import statistics
import subprocess
import sys
import time
from datetime import timedelta
from itertools import count

from bench import city_file
from bench.harness import check_counted, cpu_seconds, folder, install, one_core, show
from resilience.files import write_whole
from schemas.click import Hit
from schemas.segment import VERSION, Header, line
from spool.folder import new_path
from spool.writer import SEAL_BYTES
from streams.kafka import HITS, Kafka
from streams.kafka_url import KafkaUrl
from tests.install import ROOT, eventually

CLICKS = 300_000
IDLE_RECORDS = 60_000
REPEATS = 5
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
        """Full ones, as a busy worker seals them."""
        records = (line(self.hit(*unseen)) for _ in range(clicks))
        for first in records:
            data = bytearray(line(Header("hits", VERSION, self._random.getrandbits(64))) + first)
            while len(data) < SEAL_BYTES and (record := next(records, None)):
                data += record
            yield bytes(data)


async def _fill_idle_topic(url, traffic):
    kafka = Kafka(url)
    await kafka.create_topics(6, timedelta(1))
    for _ in range(IDLE_RECORDS // 2000):
        await kafka.send(HITS, [line(traffic.hit(0, 0)) for _ in range(2000)])
    await kafka.close()


def stream(options):
    """Enrich, count and store together, with a full-size city database"""
    with (
        one_core(),
        folder() as path,
        install("cluster", WORKERS=1, GEOIP_DB=path / "city.mmdb") as hop,
    ):
        city_file.write(path / "city.mmdb")
        show("city database", f"{(path / 'city.mmdb').stat().st_size / 1e6:.0f} MB")
        traffic, sent = Traffic(), 0
        agents = {n: pid for n, pid in hop.start().children().items() if n.startswith("stream")}
        idle = KafkaUrl.parse(hop.settings["KAFKA_URL"] + "idle.")
        asyncio.run(_fill_idle_topic(idle, traffic))

        def ours(clicks, *unseen):
            nonlocal sent
            segments, sent = list(traffic.segments(clicks, *unseen)), sent + clicks
            before = {name: cpu_seconds(pid) for name, pid in agents.items()}
            for data in segments:
                write_whole(new_path(hop.data / "spool"), data)
            done = "hopcount_stream_clicks_total"
            eventually(lambda: time.sleep(1) or hop.metric(done), 3 * sent, seconds=300)
            return {
                name: (cpu_seconds(pid) - before[name]) / clicks for name, pid in agents.items()
            }

        def theirs():
            arguments = [idle.servers[0], idle.prefix + HITS, str(IDLE_RECORDS)]
            command = [sys.executable, "-m", "bench.baselines", *arguments]
            return float(subprocess.check_output(command, cwd=ROOT))

        ours(CLICKS // 3, 0, 0)
        usual = [(ours(CLICKS, 0.05, 0.1), theirs()) for _ in range(REPEATS)]
        # Last, as these push what was seen out of the caches.
        cold = [(ours(CLICKS // 5, 1, 1), theirs()) for _ in range(REPEATS)]
        baseline = statistics.median(rate for _, rate in usual)
        show("an agent that does nothing, records per CPU second", f"{baseline:,.0f}")
        for name, runs in (("5% unseen agents, 10% unseen networks", usual), ("all unseen", cold)):
            rate = statistics.median(1 / sum(costs.values()) for costs, _ in runs)
            ratio = statistics.median(1 / sum(costs.values()) / other for costs, other in runs)
            show(f"{name}, clicks per CPU second", f"{rate:,.0f} ({ratio:.1f} times)")
        for name in agents:
            cost = statistics.median(costs[name] for costs, _ in usual)
            show(f"{name}, a click", f"{cost * 1e6:.1f} µs")
        check_counted(hop, sent)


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

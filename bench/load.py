"""An HTTP load generator that counts every answer, so that clicks can be checked exactly."""

import asyncio
import random
import re
import socket
import time
from collections import Counter, deque
from dataclasses import dataclass, field
from itertools import cycle, islice

import uvloop

CONNECTIONS = 64
_BIND_ADDRESS_NO_PORT = 24
_LENGTH = re.compile(rb"Content-Length: (\d+)")
_WEBKIT = "AppleWebKit/537.36 (KHTML, like Gecko)"
_ACCEPT = "Accept: text/html,application/xhtml+xml,application/xml;q=0.9,*/*;q=0.8"
_PLATFORMS = (
    "Windows NT 10.0; Win64; x64",
    "Macintosh; Intel Mac OS X 10_15_7",
    "Linux; Android 10; K",
)
_LANGUAGES = ("en-GB,en;q=0.9", "en-US,en;q=0.9", "de-DE,de;q=0.9,en;q=0.8", "ja,en-US;q=0.9")


def _chrome(chance, connection, referrer, language):
    major, platform = chance.randrange(110, 140), chance.choice(_PLATFORMS)
    version = f"{major}.0.{chance.randrange(7000)}.{chance.randrange(200)}"
    return (
        connection,
        f'sec-ch-ua: "Chromium";v="{major}", "Google Chrome";v="{major}", "Not-A.Brand";v="99"',
        "sec-ch-ua-mobile: ?0",
        'sec-ch-ua-platform: "Windows"',
        "Upgrade-Insecure-Requests: 1",
        f"User-Agent: Mozilla/5.0 ({platform}) {_WEBKIT} Chrome/{version} Safari/537.36",
        "Accept: text/html,application/xhtml+xml,application/xml;q=0.9,image/avif,image/webp,"
        "image/apng,*/*;q=0.8,application/signed-exchange;v=b3;q=0.7",
        "Sec-Fetch-Site: cross-site",
        "Sec-Fetch-Mode: navigate",
        "Sec-Fetch-User: ?1",
        "Sec-Fetch-Dest: document",
        referrer,
        "Accept-Encoding: gzip, deflate, br, zstd",
        language,
    )


def _safari(chance, connection, referrer, language):
    major, minor = chance.randrange(15, 19), chance.randrange(8)
    return (
        "Sec-Fetch-Dest: document",
        f"User-Agent: Mozilla/5.0 (iPhone; CPU iPhone OS {major}_{minor} like Mac OS X) "
        f"AppleWebKit/605.1.15 (KHTML, like Gecko) Version/{major}.{minor} Mobile/15E148 "
        "Safari/604.1",
        _ACCEPT,
        referrer,
        "Sec-Fetch-Site: cross-site",
        "Sec-Fetch-Mode: navigate",
        language,
        "Priority: u=0, i",
        "Accept-Encoding: gzip, deflate, br",
        connection,
    )


def _firefox(chance, connection, referrer, language):
    major, platform = chance.randrange(115, 140), chance.choice(_PLATFORMS[:2])
    return (
        f"User-Agent: Mozilla/5.0 ({platform}; rv:{major}.0) Gecko/20100101 Firefox/{major}.0",
        _ACCEPT,
        language,
        "Accept-Encoding: gzip, deflate, br, zstd",
        referrer,
        chance.choice(["", "Sec-GPC: 1"]),
        connection,
        "Upgrade-Insecure-Requests: 1",
        "Sec-Fetch-Dest: document",
        "Sec-Fetch-Mode: navigate",
        "Sec-Fetch-Site: cross-site",
        "Sec-Fetch-User: ?1",
        "Priority: u=0, i",
    )


def _headers(chance, connection):
    """Those that a browser sends for a click, and the one that a proxy adds."""
    browser = chance.choices((_chrome, _safari, _firefox), (7, 2, 1))[0]
    referrer = f"Referer: https://site{chance.randrange(300)}.example.org/today"
    first = chance.choice([2, 5, 24, 31, 46, 62, 73, 81, 89, 101, 133, 151, 177, 188, 201, 213])
    lines = (
        "Host: short.example",
        *browser(
            chance,
            f"Connection: {connection}",
            referrer if chance.random() < 0.75 else "",
            f"Accept-Language: {chance.choice(_LANGUAGES)}",
        ),
        "Cookie: consent=all; theme=dark" if chance.random() < 0.2 else "",
        f"X-Forwarded-For: {first}.{chance.randrange(256)}.",
    )
    return (" HTTP/1.1\r\n" + "\r\n".join(filter(None, lines))).encode()


def visits(paths, connection="keep-alive"):
    """From 4,999 browsers with 16 layouts of headers, behind a proxy, at changing addresses."""
    chance = random.Random(1)
    browsers = cycle([_headers(chance, connection) for _ in range(4999)])
    hosts = cycle([b"%d.%d\r\n\r\n" % divmod(n * 40_503 % 2**16, 256) for n in range(2**16)])
    return (
        b"GET /%b%b%b" % parts
        for parts in zip(map(str.encode, paths), browsers, hosts, strict=False)
    )


@dataclass
class Result:
    statuses: Counter = field(default_factory=Counter)
    latencies: list = field(default_factory=list)
    seconds: float = 0

    @property
    def answers(self):
        return self.statuses.total()


class _Connection(asyncio.Protocol):
    def __init__(self, on_answer, failed):
        self._on_answer, self._failed, self._buffer = on_answer, failed, b""

    def connection_made(self, transport):
        self.transport = transport

    def connection_lost(self, error):
        self._failed(ConnectionError("the server closed a connection"))

    def data_received(self, data):
        if data.endswith(b"Content-Length: 0\r\n\r\n") and not self._buffer:
            return self._on_answer(self, int(data[9:12]))
        data = self._buffer + data
        end = data.find(b"\r\n\r\n")
        if end < 0 or len(data) < end + 4 + int(_LENGTH.search(data)[1]):
            self._buffer = data
        else:
            self._buffer = b""
            self._on_answer(self, int(data[9:12]))
        return None


async def _run(listen, requests, seconds, rate):
    loop, result = asyncio.get_running_loop(), Result()
    finished, idle, due = loop.create_future(), deque(), deque()
    started = time.perf_counter()

    def send(connection):
        if rate:
            more, connection.due = bool(due), due.popleft() if due else None
        else:
            more = time.perf_counter() < started + seconds
        if more and (request := next(requests, None)):
            connection.transport.write(request)
            return
        idle.append(connection)
        if not rate and len(idle) == len(connections):
            finished.set_result(None)

    def on_answer(connection, status):
        result.statuses[status] += 1
        if rate:
            result.latencies.append(time.perf_counter() - connection.due)
        send(connection)

    def failed(error):
        if not finished.done():
            finished.set_exception(error)

    host, port = listen.split(":")
    connections = [
        (await loop.create_connection(lambda: _Connection(on_answer, failed), host, int(port)))[1]
        for _ in range(CONNECTIONS)
    ]
    for connection in connections:
        send(connection)
    started = time.perf_counter()
    if rate:
        # Latency runs from when a request was due, so a stall is charged to all that it delays.
        arrived, total = 0, int(rate * seconds)
        while result.answers < total and not finished.done():
            now = min(total, int((time.perf_counter() - started) * rate))
            due.extend(started + n / rate for n in range(arrived, now))
            arrived = now
            while due and idle:
                send(idle.popleft())
            await asyncio.sleep(0.001)
        if not finished.done():
            finished.set_result(None)
    await asyncio.wait_for(finished, seconds + 60)
    result.seconds = time.perf_counter() - started
    for connection in connections:
        connection.transport.close()
    return result


def drive(listen, requests, seconds=3600, rate=None):
    """As fast as answers come, or at `rate` a second, until the time or the requests run out."""
    return uvloop.run(_run(listen, iter(requests), seconds, rate))


def drive_reconnecting(listen, requests, seconds):
    """A connection for each request, which must ask the server to close it."""
    host, port = listen.split(":")
    result, started, sources = Result(), time.perf_counter(), cycle(range(1, 200))
    while time.perf_counter() < started + seconds:
        # From many loopback addresses, or closed connections would use up the ports.
        source, opened = (f"127.0.0.{next(sources)}", 0), []
        for request in islice(requests, CONNECTIONS):
            opened.append(connection := socket.socket())
            connection.setsockopt(socket.IPPROTO_IP, _BIND_ADDRESS_NO_PORT, 1)
            connection.bind(source)
            connection.connect((host, int(port)))
            connection.send(request)
        for connection in opened:
            with connection:
                result.statuses[int(connection.recv(4096)[9:12])] += 1
                while connection.recv(4096):
                    pass
    result.seconds = time.perf_counter() - started
    return result

"""An edge that is far from its origin."""

import statistics
import time
from http.client import HTTPConnection
from itertools import repeat

from bench.harness import REPEATS, SECONDS, check_counted, folder, install, show
from bench.load import drive, visits
from tests.edge.edges import Edge
from tests.install import CHROME, eventually
from tests.relay import Relay, certificate

ROUND_TRIP = 0.150
_RATE = 1000


def _visit(connection, code):
    began = time.perf_counter()
    connection.request("GET", f"/{code}", headers={"User-Agent": CHROME})
    response = connection.getresponse()
    response.read()
    assert response.status == 302
    return time.perf_counter() - began, response.headers["Location"]


def _show_ms(what, seconds):
    show(what, f"{statistics.median(seconds) * 1000:.1f} ms")


def _edit_takes(origin, connection, code):
    url, waiting = f"https://example.com/{time.time_ns()}", 1
    origin.api.ok("PATCH", f"/urls/{code}", {"long_url": url})
    began = time.perf_counter()
    while _visit(connection, code)[1] != url:
        waiting += 1
        time.sleep(0.005)
    return time.perf_counter() - began, waiting


def edge(options):
    """Visits at an edge, with 150 ms of round trip to its origin over HTTPS"""
    with (
        install("embedded", WORKERS=1) as origin,
        folder() as path,
        Relay(origin.api_url, ROUND_TRIP, tls := certificate(path)) as way,
        Relay(origin.url, ROUND_TRIP) as direct,
        Edge(path, origin.start(), way.url, tls, WORKERS=1) as far,
    ):
        listen = far.start().settings["LISTEN"]
        near, across = HTTPConnection(listen), HTTPConnection("127.0.0.1", direct.port)
        codes = [origin.shorten()["code"] for _ in range(15)]
        capped = origin.shorten(max_clicks=100)["code"]
        for what, connection, some in (
            ("the same visit without an edge", across, codes),
            ("a first visit", near, codes),
            ("a capped link", near, [capped] * 15),
        ):
            _show_ms(what, [_visit(connection, code)[0] for code in some])
        edits, waiting = zip(*(_edit_takes(origin, near, code) for code in codes), strict=True)
        _show_ms("until an edit is served", edits)

        runs = {listen: [], origin.settings["LISTEN"]: []}
        for _ in range(REPEATS):
            for port, results in runs.items():
                results.append(drive(port, visits(repeat(codes[0])), SECONDS, _RATE))
        for where, results in zip(("at the edge", "beside the origin"), runs.values(), strict=True):
            cuts = [statistics.quantiles(run.latencies, n=100) for run in results]
            for share in (50, 99):
                _show_ms(f"a cached visit {where}, p{share}", [cut[share - 1] for cut in cuts])
        flat_out = drive(listen, visits(repeat(codes[0])), SECONDS)
        began = time.perf_counter()
        eventually(lambda: not any((far.data / "spool").iterdir()), seconds=300)
        rate = flat_out.answers / (flat_out.seconds + time.perf_counter() - began)
        show("clicks a second from the edge into the history", f"{rate:,.0f}")
        driven = sum(run.statuses[302] for results in runs.values() for run in results)
        check_counted(origin, 45 + sum(waiting) + driven + flat_out.statuses[302])

"""Clicks on their way to a receiver."""

import statistics
import time
from itertools import repeat

from bench.harness import check_counted, cpu_seconds, install, megabytes, show
from bench.load import drive, visits
from tests.install import eventually
from tests.receiver import Receiver

_BACKLOG = 1_500_000


def _delays(hop, code):
    with Receiver() as receiver:
        hook = hop.api.ok("POST", "/webhooks", {"url": receiver.url, "events": ["link.clicked"]})
        for sent in range(1, 31):
            began = time.monotonic()
            hop.visit(code)
            receiver.wait_for(sent)
            yield receiver.requests[-1].time - began
            time.sleep(sent % 7 / 20)  # Or each would meet the polls at the same point.
        hop.api.ok("DELETE", f"/webhooks/{hook['id']}")


def _backlog(hop, code, earlier):
    counts, sizes, api = [], [], hop.children()["api"]

    def take(handler):
        counts.append(handler.body.count(b'"link.clicked"'))
        sizes.append(megabytes(api))
        handler.body = b""
        return 204

    with Receiver(take) as receiver:
        new = {"url": receiver.url, "events": ["link.clicked"], "batch_size": 5000}
        path = f"/webhooks/{hop.api.ok('POST', '/webhooks', new)['id']}"
        hop.api.ok("PATCH", path, {"paused": True})
        answered = 0
        while answered < _BACKLOG:
            answered += drive(hop.settings["LISTEN"], visits(repeat(code)), 5).statuses[302]
        check_counted(hop, earlier + answered)
        people = hop.api.ok("GET", "/stats", by="", visitors="false")["clicks"] - earlier
        began, cpu = time.monotonic(), cpu_seconds(api)
        hop.api.ok("PATCH", path, {"paused": False})
        eventually(lambda: sum(counts), people, seconds=1200)
        show("a backlog in batches, clicks a second", f"{people / (time.monotonic() - began):,.0f}")
        show("  per CPU second of the API", f"{people / (cpu_seconds(api) - cpu):,.0f}")
    fifths = (sizes[len(sizes) * n // 5 - 1] for n in range(1, 6))
    show("  the API's MB after each fifth", " ".join(f"{size:.0f}" for size in fifths))


def webhooks(options):
    """From a click to a receiver, and through a backlog"""
    for shape in options.shapes:
        with install(shape, WORKERS=1, OUTBOUND_NETWORKS="127.0.0.1") as hop:
            code = hop.start().shorten()["code"]
            delays = list(_delays(hop, code))
            figures = f"{statistics.median(delays):.2f} s, at most {max(delays):.2f} s"
            show(f"{shape}, until a click arrives", figures)
            _backlog(hop, code, len(delays))

"""Creating links."""

import json
import statistics
from itertools import count

from bench.harness import (
    REPEATS,
    SECONDS,
    install,
    show,
)
from bench.load import CONNECTIONS, drive
from bench.sample_links import sample_link, wait_for_copy


def creation(options):
    """Creating links over HTTP, each on disk before its 201"""
    for shape in options.shapes:
        with install(shape) as hop:
            hop.start()
            head = f"POST /api/v1/urls HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {hop.key}\r\n"
            bodies = (json.dumps(sample_link(n)) for n in count())
            posts = (f"{head}Content-Length: {len(b)}\r\n\r\n{b}".encode() for b in bodies)
            runs = [drive(hop.settings["API_LISTEN"], posts, SECONDS) for _ in range(REPEATS)]
            assert all(set(run.statuses) == {201} for run in runs)
            rate = statistics.median(run.answers / run.seconds for run in runs)
            show(f"{shape}, from {CONNECTIONS} clients, links a second", f"{rate:,.0f}")
            wait_for_copy(hop, sum(run.answers for run in runs))

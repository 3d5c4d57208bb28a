"""What the benchmarks share. They read /proc, so they need Linux."""

import os
import shutil
import statistics
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

from bench.load import drive
from tests.install import Install, eventually, free_port, totals
from tests.proxy import NGINX, nginx
from tests.servers import Servers

REPEATS = 5
SECONDS = 3


def cpu_seconds(*pids):
    fields = (Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split() for pid in pids)
    return sum(int(each[11]) + int(each[12]) for each in fields) / os.sysconf("SC_CLK_TCK")


def megabytes(pid, kind="Rss"):
    lines = Path(f"/proc/{pid}/smaps_rollup").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(f"{kind}:")) / 1024


def show(what, figure):
    print(f"  {what:<58} {figure}", flush=True)


def median_ms(call, repeats=9):
    times = []
    for _ in range(repeats):
        began = time.perf_counter()
        call()
        times.append((time.perf_counter() - began) * 1000)
    return statistics.median(times)


@contextmanager
def folder():
    path = Path(tempfile.mkdtemp(prefix="hopcount-bench-"))
    try:
        yield path
    finally:
        shutil.rmtree(path)


@contextmanager
def one_core():
    """For us and all that we start. Shared cores slow each other, which inflates CPU time."""
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(cores)})
    try:
        yield
    finally:
        os.sched_setaffinity(0, cores)


@contextmanager
def install(shape, **settings):
    """An install that is not started yet, with servers of its own in the cluster shape."""
    settings = {"CREATE_RATE": "100000000/minute", **settings}
    with folder() as ours, folder() as theirs:
        if shape == "embedded":
            with Install(ours, **settings) as hop:
                yield hop
        else:
            with Servers(theirs) as servers, Install(ours, **servers.settings(), **settings) as hop:
                yield hop


def released(options):
    """The `hopcount` of an earlier release to take turns with, or None."""
    return options.baseline and str(Path(options.baseline).absolute())


@contextmanager
def logging_nginx():
    """It does as we do: it answers 302, and writes a line for each visit."""
    if not NGINX:
        sys.exit("This benchmark needs nginx.")
    port = free_port()
    server = f"server {{ listen 127.0.0.1:{port} backlog=4096; return 302 https://example.com/; }}"
    configuration = (
        f"events {{}} http {{ access_log visits; keepalive_requests 100000000; {server} }}"
    )
    with folder() as path, nginx(path, configuration, port) as running:
        yield f"127.0.0.1:{port}", running.pid


def drained(hop):
    """Or the next turn would share the cores with this one's backlog."""
    eventually(lambda: not any((hop.data / "spool").iterdir()), seconds=300)


def beside_nginx(what, hop, requests, load=drive):
    """Takes turns, shows redirects per CPU second, and returns how many Hopcount answered."""
    ours, theirs, answered = [], [], 0
    with logging_nginx() as baseline:
        worker = hop.settings["LISTEN"], hop.children()["redirect-1"]
        for _ in range(REPEATS):
            for rates, (listen, pid) in ((theirs, baseline), (ours, worker)):
                before = cpu_seconds(pid)
                result = load(listen, requests, SECONDS)
                assert set(result.statuses) == {302}, result.statuses
                rates.append(result.answers / (cpu_seconds(pid) - before))
            answered += result.answers
            drained(hop)
    show(what, compared(ours, theirs, "of nginx's"))
    return answered


def compared(ours, theirs, words):
    figure = f"{statistics.median(ours):,.0f}"
    if not theirs:
        return figure
    ratio = statistics.median(a / b for a, b in zip(ours, theirs, strict=True))
    return f"{figure} ({ratio:.2f} {words} {statistics.median(theirs):,.0f})"


def check_counted(hop, answered):
    def counted():
        return sum(totals(hop.api.ok("GET", "/stats", by="", visitors="false")))

    eventually(lambda: time.sleep(1) or counted(), answered, seconds=600)
    show("clicks counted = redirects answered", f"{answered:,}")

"""The short-link port: a viral link, latency, misses, and idle memory."""

import statistics
import time
from contextlib import ExitStack
from itertools import count, repeat

from bench.harness import (
    REPEATS,
    SECONDS,
    beside_nginx,
    check_counted,
    compared,
    cpu_seconds,
    drained,
    install,
    megabytes,
    released,
    show,
)
from bench.load import drive, drive_reconnecting, visits
from bench.sample_links import add_links
from tests.install import HOPCOUNT

_FIRST_VISITS = 20_000


def viral(options):
    """One link, each click on file before its answer: redirects per CPU second"""
    arms = [{"url": f"https://example.com/{arm}"} for arm in "ab"]
    rules = [{"countries": ["DE", "AT", "CH"], "url": "https://example.com/de"}, {"split": arms}]
    with install("embedded", WORKERS=1) as hop:
        plain, ruled = hop.start().shorten()["code"], hop.shorten(rules=rules)["code"]
        forwarding = hop.shorten("https://example.com/?id=7", forward_query=True)["code"]
        tracked = hop.shorten(track_conversions=True)["code"]
        answered = 0
        for what, paths in {
            "kept alive": repeat(plain),
            "with UTM values in the query": _campaigns(plain),
            "with those, forwarded": _campaigns(forwarding),
            "a country rule and a split": repeat(ruled),
            "with a hop_id": repeat(tracked),
        }.items():
            answered += beside_nginx(what, hop, visits(paths))
        closing = visits(repeat(plain), "close")
        answered += beside_nginx("a connection for each visit", hop, closing, drive_reconnecting)
        check_counted(hop, answered)


def _campaigns(code):
    """No two are the same, as where each message has its own utm_content."""
    for n in count():
        yield f"{code}?utm_source=list{n % 7}&utm_medium=email&utm_campaign=spring&utm_content={n}"


def latency(options):
    """A fixed arrival rate at half of the embedded maximum, with the pipeline running"""
    with install("embedded", WORKERS=None) as hop:
        listen, codes = hop.settings["LISTEN"], repeat(hop.start().shorten()["code"])
        flat_out = [drive(listen, visits(codes), SECONDS) for _ in range(REPEATS)]
        most = statistics.median(run.answers / run.seconds for run in flat_out)
        show("maximum, redirects a second", f"{most:,.0f}")
        check_counted(hop, answered := sum(run.statuses[302] for run in flat_out))
        steady = [drive(listen, visits(codes), 2 * SECONDS, most / 2) for _ in range(REPEATS)]
        cuts = [statistics.quantiles(run.latencies, n=100) for run in steady]
        for share in (50, 95, 99):
            seconds = statistics.median(cut[share - 1] for cut in cuts)
            show(f"p{share} at {most / 2:,.0f} a second", f"{seconds * 1000:.1f} ms")
        check_counted(hop, answered + sum(run.statuses[302] for run in steady))


def misses(options):
    """Visits that no cache can answer, a second"""
    with ExitStack() as stack:
        programs = filter(None, (HOPCOUNT, released(options)))
        hops = [stack.enter_context(install("embedded", WORKERS=1, program=p)) for p in programs]
        codes = [add_links(hop.start(), 0, REPEATS * _FIRST_VISITS) for hop in hops]
        first, unknown, sizes = [[], []], [[], []], []
        for turn in range(REPEATS):
            for place, hop in enumerate(hops):
                listen, never = hop.settings["LISTEN"], (f"x{turn}-{n}" for n in range(100_000))
                for rates, paths, status in (
                    (first, codes[place][turn::REPEATS], 302),
                    (unknown, never, 404),
                ):
                    result = drive(listen, visits(paths))
                    assert set(result.statuses) == {status}
                    rates[place].append(result.answers / result.seconds)
                    drained(hop)
            sizes.append(f"{megabytes(hops[0].children()['redirect-1']):.0f}")
        show("first visits", compared(*first, "times the baseline's"))
        show("unknown codes", compared(*unknown, "times the baseline's"))
        show("worker's MB after each turn", " ".join(sizes))
        hop, hot = hops[0], codes[0][:1000]
        before = hop.metric("hopcount_lookups_total", tier="memory")
        drive(hop.settings["LISTEN"], visits(hot))
        cached = hop.metric("hopcount_lookups_total", tier="memory") - before
        show("links still cached", f"{cached:,.0f} of {len(hot):,}")
        check_counted(hop, len(codes[0]) + len(hot))


def memory(options):
    """The embedded install, idle after a first click and report"""
    with install("embedded", WORKERS=None) as hop:
        code = hop.start().shorten()["code"]
        hop.visit(code)
        hop.counted(code, 1)
        pids = {"supervisor": hop.server.pid, **hop.children()}
        time.sleep(5)
        before = {name: cpu_seconds(pid) for name, pid in pids.items()}
        time.sleep(30)
        for name, pid in pids.items():
            busy = (cpu_seconds(pid) - before[name]) / 30
            show(f"{name}, resident; CPU of one core", f"{megabytes(pid):.0f} MB; {busy:.1%}")
        show("all, resident", f"{sum(map(megabytes, pids.values())):.0f} MB")
        shared_once = sum(megabytes(pid, "Pss") for pid in pids.values())
        show("all, with shared pages counted once", f"{shared_once:.0f} MB")

"""Runs the benchmarks on loopback and prints medians. docs/performance.md has today's figures."""

import argparse
import platform

from bench import (
    click_files,
    edge,
    history,
    link_files,
    links,
    million,
    redirects,
    shards,
    stream,
    tenfold,
    webhooks,
)
from hopcount.settings import usable_cores

BENCHMARKS = {
    each.__name__: each
    for each in (
        *(redirects.viral, redirects.latency, redirects.misses, redirects.memory),
        *(stream.stream, stream.delay, links.creation, million.million, edge.edge),
        *(link_files.link_files, click_files.click_files, shards.shards),
        *(webhooks.webhooks, history.history, tenfold.tenfold),
    )
}


def main():
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(BENCHMARKS))
    parser.add_argument("--links", type=int, default=1_000_000, help="a multiple of 10,000")
    parser.add_argument("--clicks", type=int, default=100_000_000, help="a multiple of 100,000")
    parser.add_argument("--shape", choices=["embedded", "cluster"], help="by default both")
    parser.add_argument("--baseline", metavar="PATH", help="the hopcount of another release")
    options = parser.parse_args()
    if unknown := set(options.names) - set(BENCHMARKS):
        parser.error(f"no such benchmark: {', '.join(unknown)}")
    options.shapes = [options.shape] if options.shape else ["embedded", "cluster"]
    print(f"{usable_cores()} {platform.machine()} cores, Python {platform.python_version()}")
    for name in options.names or (name for name in BENCHMARKS if name != "tenfold"):
        print(f"\n{name}: {BENCHMARKS[name].__doc__}", flush=True)
        BENCHMARKS[name](options)


main()

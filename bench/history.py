"""Reports on a large history, over HTTP."""

import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from functools import partial
from itertools import repeat

from bench.harness import cpu_seconds, install, median_ms, megabytes, show
from bench.load import drive, visits
from bench.sample_history import DAYS, LARGE, ORDINARY, ORDINARY_HITS, expected
from bench.sample_links import add_links, sample_link
from bench.tour import ONE_DAY, tour
from tests.install import CHROME, totals
from tests.team.spaces import Space
from tests.transfer.files import jsonl, summary

USUAL = {"by": "country,referrer,browser,os,device", "interval": "day", "tz": "Asia/Kathmandu"}


def _table_bytes(hop, name):
    files = (hop.data / "history" / "data" / "hopcount" / name).rglob("*")
    return sum(file.stat().st_size for file in files if file.is_file())


def _settle(hop):
    """After a start, until the rollups are current. Returns the API's most MB."""
    api, waiting = hop.children()["api"], partial(hop.metric, "hopcount_rollup_days_waiting")
    most, before = 0, -1
    # The gauge is set only after a pass.
    while waiting() or cpu_seconds(api) - before > 1:
        most, before = max(most, megabytes(api)), cpu_seconds(api)
        time.sleep(5)
    return most


def _while_stopped(hop, module, *arguments):
    """In a process of its own, as the engine opens one folder in a process's life."""
    hop.stop()
    command = sys.executable, "-m", module, hop.data / "history", *map(str, arguments)
    subprocess.run(command, check=True)
    hop.start()


def add_hits(hop, clicks, whole_days=DAYS):
    _while_stopped(hop, "bench.sample_history", clicks, whole_days)


def wait_for_rollups(hop, clicks):
    most = _settle(hop)
    cost = cpu_seconds(hop.children()["api"]) / clicks * 1e6
    show("rolling all up: CPU a hit, and the API's most MB", f"{cost:.1f} µs, {most:.0f}")
    time.sleep(30)  # Until merged parts are gone.
    for table in ("stored_hits", "rollup_days", "rollup_totals"):
        show(f"{table}, bytes a hit", f"{_table_bytes(hop, table) / clicks:.1f}")


@contextmanager
def _traffic(hop, codes):
    arguments = hop.settings["LISTEN"], visits(code for _ in repeat(0) for code in codes), 15, 50
    sender = threading.Thread(target=drive, args=arguments)
    sender.start()
    time.sleep(2)
    yield
    sender.join()


def measure(hop, codes, clicks):
    large, ordinary = (f"/urls/{codes[place]}" for place in (LARGE, ORDINARY))
    today = datetime.now(UTC).date()
    month = {"from": today - timedelta(29), "to": today}
    wholes = {
        large: range(0, clicks, 10),
        ordinary: range(1, clicks, clicks // ORDINARY_HITS),
        "": range(clicks),
    }

    def report(what, path, repeats=9, **params):
        ask = partial(hop.api.ok, "GET", f"{path}/stats", **USUAL | params)
        show(what, f"{median_ms(ask, repeats):,.0f} ms")

    firsts = iter(codes[:: len(codes) // 20])
    show("a first live count, any link", f"{median_ms(lambda: hop.live(next(firsts)), 15):.0f} ms")
    for what, place in (("ordinary", ORDINARY), ("large", LARGE)):
        show(f"  the {what} link, once", f"{median_ms(partial(hop.live, codes[place]), 1):.0f} ms")
    for path, hits in wholes.items():
        assert totals(hop.api.ok("GET", f"{path}/stats", **USUAL)) == expected(hits)
    ranked = partial(hop.api.ok, "GET", "/urls", sort="clicks")
    assert ranked()["items"][0]["clicks"] == expected(wholes[large])[0]

    def usual():
        report("the large link", large)
        report("the workspace, 30 days", "", **month)
        report("the workspace, a year", "")
        report("an ordinary link", ordinary)
        show("links sorted by clicks", f"{median_ms(ranked):.0f} ms")

    usual()
    report("a tag that has the large link", "", tag=f"campaign-{LARGE % 500}")
    report("another tag", "", 3, tag="campaign-7")
    report("the large link, one browser", large, 3, browser="browser 1")
    report("the workspace, 30 days, one browser", "", 3, browser="browser 1", **month)
    report("the workspace, 30 days, top links", "", 3, by="link", **month)
    report("the workspace, 30 days, tags", "", 3, by="tag", visitors="false", **month)
    report("the workspace, a year, weekday by hour", "", 3, by="weekday:hour", visitors="false")
    print(" while clicks arrive")
    with _traffic(hop, [codes[LARGE], *codes[::1000]]):
        usual()


def once_merged(hop, codes):
    _while_stopped(hop, "bench.merge_history")
    _settle(hop)
    ask = partial(hop.api.ok, "GET", f"/urls/{codes[ORDINARY]}/stats", **USUAL)
    show("an ordinary link, once past months are merged", f"{median_ms(ask, 9):,.0f} ms")


def beside_a_small_workspace(hop):
    """Its 100 links have 10,000 clicks, over the last 30 days."""
    hop.api.ok("POST", "/workspaces", {"slug": "small"})
    small, now = Space(hop, "small"), datetime.now(UTC)
    made = small.api.ok("POST", "/urls/bulk", [*map(sample_link, range(100))])["results"]
    clicks = (
        {"code": made[n % 100]["link"]["code"], "time": str(now - timedelta(minutes=4 * n + 1))}
        | {"user_agent": CHROME, "ip": f"81.2.{n % 200}.{n % 251}"}
        for n in range(10_000)
    )
    assert summary(small.api, "/clicks", jsonl(*clicks))["accepted"] == 10_000
    month, sql = {"from": now.date() - timedelta(29)}, "SELECT os, count() FROM clicks GROUP BY 1"
    print(" with a second workspace")
    for what, call in {
        "the small one, 30 days": partial(small.api.ok, "GET", "/stats", **USUAL, **month),
        "the small one, all time": partial(small.api.ok, "GET", "/stats", **USUAL),
        "the small one, by clicks": partial(small.api.ok, "GET", "/urls", sort="clicks"),
        "the small one, SQL": partial(small.sql, sql),
    }.items():
        show(what, f"{median_ms(call):,.0f} ms")
    hop.stop()
    _settle(hop.start())
    ask = partial(hop.api.ok, "GET", "/stats", **USUAL, **month)
    show("the large one, 30 days", f"{median_ms(ask):,.0f} ms")
    ask = partial(hop.api.ok, "POST", "/sql", {"query": ONE_DAY})
    show("the large one, SQL on a day", f"{median_ms(ask, 1):,.0f} ms")


def history(options):
    """Reports on a year of hits, and then each feature through each interface"""
    for share in (100, 10, 1):
        clicks, links = options.clicks // share, max(options.links // share, 10_000)
        print(f" {clicks:,} hits on {links:,} links")
        with install("embedded", WORKERS=1) as hop:
            codes = add_links(hop.start(), 0, links)
            add_hits(hop, clicks)
            wait_for_rollups(hop, clicks)
            measure(hop, codes, clicks)
            tour(hop, codes)
            once_merged(hop, codes)
            beside_a_small_workspace(hop)

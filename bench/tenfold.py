"""Reports at ten times the clicks, with only the hits that they read, to spare hours and disk."""

from contextlib import ExitStack
from datetime import UTC, datetime, timedelta
from functools import partial

from bench.harness import REPEATS, compared, install, median_ms, show
from bench.history import USUAL, add_hits, wait_for_rollups
from bench.sample_history import LARGE, expected, made
from bench.sample_links import add_links
from tests.install import totals

_DAYS = 30


def prepare(hop, clicks, links):
    """Returns the path of the large link's report."""
    print(f" as if {clicks:,} hits")
    # A tag's rollups would only take time.
    large = f"/urls/{add_links(hop.start(), 0, links, tags=[])[LARGE]}/stats"
    add_hits(hop, clicks, _DAYS)
    wait_for_rollups(hop, sum(map(len, made(clicks, _DAYS))))
    assert totals(hop.api.ok("GET", large, **USUAL)) == expected(range(0, clicks, 10))
    return large


def compare(large_links):
    """Takes the path of each install's large link, the smaller first."""
    month = {"from": datetime.now(UTC).date() - timedelta(_DAYS - 1)}
    for what, paths, params in (
        ("the large link", large_links, USUAL),
        ("the workspace, 30 days", dict.fromkeys(large_links, "/stats"), USUAL | month),
    ):
        asks = [partial(hop.api.ok, "GET", path, **params) for hop, path in paths.items()]
        usual, larger = zip(*([*map(median_ms, asks)] for _ in range(REPEATS)), strict=True)
        show(f"{what}, in ms", compared(larger, usual, "times the usual"))


def tenfold(options):
    """The large link's report and the workspace's, beside those at ten times the hits"""
    with ExitStack() as stack:
        large_links = {}
        for clicks in (options.clicks, options.clicks * 10):
            hop = stack.enter_context(install("embedded", WORKERS=1))
            large_links[hop] = prepare(hop, clicks, options.links)
        compare(large_links)

"""The link database on Citus, beside plain PostgreSQL."""

import time
from contextlib import ExitStack
from http.client import HTTPConnection

from bench.harness import REPEATS, compared, drained, folder, show
from bench.links import creation_turns
from bench.load import drive, visits
from bench.sample_links import add_links
from tests.install import Install
from tests.servers import NO_CITUS, Servers

_LINKS = 20_000
_ONE_BY_ONE = 200


def _one_by_one(hop, codes):
    connection, began = HTTPConnection(hop.settings["LISTEN"]), time.perf_counter()
    for code in codes:
        connection.request("GET", f"/{code}")
        response = connection.getresponse()
        response.read()
        assert response.status == 302
    return len(codes) / (time.perf_counter() - began)


def _first_visits(hop):
    first = hop.api.ok("POST", "/sql", {"query": "SELECT count() FROM links"})["rows"][0][0]
    codes = add_links(hop, first, first + _LINKS)
    for turn in range(REPEATS):
        ours = codes[turn::REPEATS]
        alone = _one_by_one(hop, ours[:_ONE_BY_ONE])
        run = drive(hop.settings["LISTEN"], visits(ours[_ONE_BY_ONE:]))
        assert set(run.statuses) == {302}, run.statuses
        drained(hop)
        yield alone, run.answers / run.seconds


def shards(options):
    """A coordinator and two workers on this machine, with no Redis"""
    with ExitStack() as stack:
        enter, hops = stack.enter_context, []
        for sharded in (True, False):
            servers = enter(Servers(enter(folder()), only="postgres", sharded=sharded))
            if sharded and not servers.has_citus:
                return show("skipped", NO_CITUS)
            settings = {"CREATE_RATE": "100000000/minute", "WORKERS": 1, **servers.urls()}
            hops.append(hop := enter(Install(enter(folder()), **settings)))
            hop.run("migrate", *["--shard"] * sharded)
            hop.start()
        for turns, labels in (
            (creation_turns, ["links made a second"]),
            (_first_visits, ["first visits a second, one at a time", "  from many clients"]),
        ):
            rounds = list(zip(*map(turns, hops), strict=True))
            for place, label in enumerate(labels):
                ours, theirs = ([each[side][place] for each in rounds] for side in (0, 1))
                show(label, compared(ours, theirs, "of plain PostgreSQL's"))
    return None

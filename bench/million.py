"""A million links: visiting, listing and searching them."""

import random
from functools import partial

from bench.harness import (
    beside_nginx,
    check_counted,
    install,
    median_ms,
    megabytes,
    show,
)
from bench.load import drive, visits
from bench.sample_links import add_links
from tests.servers import postgres


def _listing(hop, codes):
    middle = hop.api.ok("GET", f"/urls/{codes[len(codes) // 2]}")["id"]
    questions = {
        "first page": {},
        "a page in the middle": {"cursor": middle},
        "a tag": {"tag": "campaign-7"},
        "a common word": {"q": "example"},
        "an old code": {"q": codes[5]},
        "a host and a word": {"q": "shop4321.example.com summer"},
        "no match": {"q": "giraffe"},
        "a short Chinese word, no match": {"q": "春节"},
        "two ASCII signs, no match": {"q": "^^"},
    }
    for name, query in questions.items():
        ask = partial(hop.api.ok, "GET", "/urls", **query)
        assert bool(ask()["items"]) == ("no match" not in name), name
        show(f"{len(codes):,} links, {name}", f"{median_ms(ask):.0f} ms")


def _database_bytes(hop):
    if url := hop.settings.get("DATABASE_URL"):
        return postgres(url, "SELECT pg_database_size(current_database())")[0][0]
    return (hop.data / "links.db").stat().st_size


def _skewed(codes):
    chance, hot = random.Random(1).random, len(codes) // 5
    while True:
        yield codes[int(chance() * hot) if chance() < 0.8 else hot + int(chance() * 4 * hot)]


def _tiers(hop):
    names = ("memory", "redis", "replica", "primary")
    return {name: hop.metric("hopcount_lookups_total", tier=name) for name in names}


def million(options):
    """A million links: listing, searching, and 80% of visits to 20% of them"""
    for shape in options.shapes:
        print(f" {shape}")
        with install(shape, WORKERS=1) as hop:
            listen, worker = hop.settings["LISTEN"], hop.start().children()["redirect-1"]
            codes = []
            for total in (options.links // 10, options.links):
                codes += add_links(hop, len(codes), total)
                _listing(hop, codes)
            show("link database, bytes a link", f"{_database_bytes(hop) / len(codes):,.0f}")
            warming = drive(listen, visits(codes))
            show("warm-up, each link once, a second", f"{warming.answers / warming.seconds:,.0f}")
            check_counted(hop, warming.answers)
            before = _tiers(hop)
            answered = beside_nginx("redirects per CPU second", hop, visits(_skewed(codes)))
            shares = {name: (n - before[name]) / answered for name, n in _tiers(hop).items()}
            show("hits by tier", ", ".join(f"{name} {share:.1%}" for name, share in shares.items()))
            show("worker, resident", f"{megabytes(worker):.0f} MB")
            check_counted(hop, warming.answers + answered)

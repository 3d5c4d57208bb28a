"""Made-up links, for the benchmarks that need many."""

import requests

from tests.install import eventually

WORDS = "spring summer autumn winter sale launch guide event menu news offer report".split()  # noqa: SIM905


def sample_link(n):
    word, other = WORDS[n % 12], WORDS[n // 12 % 12]
    return {
        "long_url": f"https://shop{n % 5000}.example.com/{word}/{other}/item-{n * 7919 % 10**9}",
        "title": f"The {word} {other} page {n}",
        "tags": [f"campaign-{n % 500}"],
    }


def wait_for_copy(hop, links):
    query = "SELECT count() FROM links"

    def copied():
        if not (url := hop.settings.get("CLICKHOUSE_URL")):
            return hop.api.ok("POST", "/sql", {"query": query})["rows"][0][0]
        server, _, database = url.rpartition("/")  # Release 0.1.0 has no SQL on this version.
        return int(requests.post(server, query, params={"database": database}).text)

    eventually(copied, links, seconds=600)


def add_links(hop, first, total, **changes):
    """Returns their codes, once ClickHouse's copy has them too."""
    codes = []
    for start in range(first, total, 1000):
        links = [sample_link(n) | changes for n in range(start, start + 1000)]
        made = hop.api.ok("POST", "/urls/bulk", links)
        codes += [result["link"]["code"] for result in made["results"]]
    wait_for_copy(hop, total)
    return codes

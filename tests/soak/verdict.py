"""Holding each store against the clients' record, once all is mended."""

from collections import Counter, defaultdict

from tests.faults.rig import WAIT_SECONDS, people_and_bots
from tests.install import eventually, totals
from tests.servers import postgres
from tests.soak.clients import CAMPAIGN, CAP, version_in


def check_clicks(origin, clients):
    """Returns how many visits count although their answer was cut off."""
    codes = dict(origin.sql("SELECT id, code FROM links"))
    query = f"SELECT utm_content, link_id FROM hits WHERE utm_campaign = '{CAMPAIGN}'"
    rows = [(int(number), codes[link_id]) for number, link_id in origin.sql(query)]
    stored = dict(rows)
    assert len(stored) == len(rows), f"the history doubled {len(rows) - len(stored)} visits"
    lost = clients.answered.items() - stored.items()
    assert not lost, f"the history lost {len(lost)} visits: {sorted(lost)[:20]}"
    invented = stored.items() - clients.answered.items() - clients.in_flight.items()
    assert not invented, f"the history invented {len(invented)} visits: {sorted(invented)[:20]}"
    numbers = defaultdict(list)
    for number, code in rows:
        numbers[code].append(number)
    over = [code for code in clients.capped if len(numbers[code]) > CAP]
    assert not over, f"these passed their cap: {over}"

    # The warm-up's and this check's own visits are HEADs, which count as bots.
    others = "SELECT link_id FROM hits WHERE coalesce(utm_campaign, '') = ''"
    heads = Counter(codes[link_id] for [link_id] in origin.sql(others))
    for code in [*clients.cached, *list(clients.created)[:: len(clients.created) // 200 + 1]]:
        people, bots = people_and_bots(numbers[code])
        for read in (origin.live, origin.stats):
            counts = totals(read(code))
            assert counts == (people, bots + heads[code]), f"{read.__name__} of {code}: {counts}"
    return len(stored) - len(clients.answered)


def check_links(origin, edge, clients):
    query = "SELECT code, long_url FROM links"
    kept = dict(map(tuple, postgres(origin.settings["DATABASE_URL"], query)))
    lost = clients.created.items() - kept.items()
    assert not lost, f"{len(lost)} confirmed links are lost: {sorted(lost)[:20]}"
    for code, versions in clients.confirmed.items():
        assert version_in(kept[code]) >= max(versions), f"an edit of {code} was undone"
        for install in (origin, edge):
            install.leads(code, kept[code])
    eventually(lambda: dict(origin.sql(query)).items() ^ kept.items(), set(), WAIT_SECONDS)

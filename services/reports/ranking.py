"""A list of links in the order of their clicks, which only the history knows."""

import re

from msgspec.structs import replace

from clickhouse.rollups import totals
from links import catalog
from schemas.link import Link, Listing
from schemas.problems import Invalid
from schemas.stats import StatsQuery
from services.stores import Stores

_BATCH = 5000


async def most_clicked(
    stores: Stores, workspace: str, listing: Listing
) -> tuple[list[tuple[Link, int]], str | None]:
    """A page of links with their clicks, and the cursor of the next."""
    database, wanted = stores.database, listing.limit + 1
    if not (place := re.fullmatch(r"|([0-9]{1,18})-([0-9]{1,18})", listing.cursor)):
        raise Invalid("cursor must be the `next` of an earlier page.", field="cursor")
    after = (int(place[1]), int(place[2])) if listing.cursor else None
    search = replace(listing, cursor="", limit=_BATCH)
    scope = StatsQuery(workspace=workspace, tag=listing.tag or None, domain=listing.domain)
    await stores.link_copy.reach(await catalog.last_arrival(database, workspace))
    # The history cannot search. So it ranks a few matches, or the search sifts its ranking.
    matches = await catalog.listed_ids(database, workspace, search)
    among = matches if len(matches) < _BATCH else None
    found: list[tuple[int, int]] = []
    size = 2 * wanted
    while len(found) < wanted:
        ranked = await totals.ranking(stores.history, scope, among, after, size)
        kept = {*await catalog.listed_ids(database, workspace, search, [i for _, i in ranked])}
        found += [pair for pair in ranked if pair[1] in kept]
        if len(ranked) < size:
            break
        after, size = ranked[-1], _BATCH
    shown = found[: listing.limit]
    links = await catalog.by_id(database, [link_id for _, link_id in shown])
    cursor = "{}-{}".format(*shown[-1]) if len(found) >= wanted else None
    return [(links[link_id], clicks) for clicks, link_id in shown], cursor

"""From hits to the columns of their clicks. The address ends here.

The work goes a column at a time, so that its loops run inside `map` and `zip`. What is known of
an agent, a network or a referrer is remembered, and so is worked out once.
"""

from collections.abc import Mapping, Sequence
from functools import cache, lru_cache
from hashlib import blake2b
from struct import unpack

from msgspec.structs import replace

from schemas.click import Columns, Hit
from visitors import campaigns, languages, referrers
from visitors.agents import describe_all
from visitors.places import Locator, Place

DAY = 86_400_000

_ORIGIN = (
    *("referrer", "channel"),
    *("utm_source", "utm_medium", "utm_campaign", "utm_term", "utm_content"),
)
_NOBODY = bytes(8)


def without_address(hit: Hit) -> Hit:
    """Some clients, and some redirect chains, repeat the address in other fields."""
    address = hit.address
    if not address or not (
        address in hit.agent or address in hit.referrer or address in hit.campaign
    ):
        return hit
    fields = ("agent", "referrer", "campaign")
    return replace(hit, **{f: getattr(hit, f).replace(hit.address, "x.x.x.x") for f in fields})


def label(hits: Sequence[Hit], salts: Mapping[int, bytes], locator: Locator) -> Columns:
    """Every column but those of the id. A hit's values do not depend on the other hits."""
    hits = list(map(without_address, hits))
    agents = _agents(hits)
    return {
        "link_id": [hit.link_id for hit in hits],
        "time": [hit.time for hit in hits],
        "visitor": _visitors(hits, agents["bot_kind"], salts),
        **agents,
        **_places(hits, locator),
        **_origins(hits),
        "language": _languages([hit.language for hit in hits]),
        "qr": [hit.qr for hit in hits],
        "variant": [hit.variant for hit in hits],
        "destination": [hit.destination for hit in hits],
        "token": [hit.token for hit in hits],
    }


def _agents(hits: Sequence[Hit]) -> Columns:
    texts = [hit.agent for hit in hits]
    agents = describe_all(texts)
    for place in [place for place, hit in enumerate(hits) if hit.head]:
        if not agents[place].bot_kind:
            agents[place] = replace(agents[place], bot_name="HEAD request", bot_kind="script")
    return {
        "agent": texts,
        "bot_name": [agent.bot_name for agent in agents],
        "bot_kind": [agent.bot_kind for agent in agents],
        "browser": [agent.browser for agent in agents],
        "os": [agent.os for agent in agents],
        "device": [agent.device for agent in agents],
    }


def _visitors(
    hits: Sequence[Hit], bot_kinds: Sequence[str], salts: Mapping[int, bytes]
) -> Sequence[int]:
    # To copy a hash that has taken its salt costs less than to begin one.
    salted = cache(lambda day: blake2b(salts[day], digest_size=8))
    digests = []
    for hit, bot in zip(hits, bot_kinds, strict=True):
        if hit.address and not (hit.private or bot):
            visitor = salted(hit.time // DAY).copy()
            visitor.update(f"{hit.address} {hit.agent}".encode())
            digests.append(visitor.digest())
        else:
            digests.append(_NOBODY)
    return unpack(f">{len(hits)}Q", b"".join(digests))


def _places(hits: Sequence[Hit], locator: Locator) -> Columns:
    places = [
        # A private visit keeps only its country, as does one that a proxy puts in another.
        Place(hit.country or place.country)
        if hit.private or (hit.country and hit.country != place.country)
        else place
        for hit, place in zip(hits, locator.locate_all([hit.address for hit in hits]), strict=True)
    ]
    return {
        "country": [place.country for place in places],
        "region": [place.region for place in places],
        "city": [place.city for place in places],
    }


def _languages(headers: Sequence[str]) -> list[str]:
    preferred = {header: languages.preferred(header) for header in set(headers)}
    return [preferred[header] for header in headers]


def _origins(hits: Sequence[Hit]) -> Columns:
    values: list[str] = []
    for hit in hits:
        values += _origin(hit.referrer, hit.campaign, hit.qr)
    return {name: values[place :: len(_ORIGIN)] for place, name in enumerate(_ORIGIN)}


@lru_cache(maxsize=8192)
def _origin(referrer: str, campaign: str, scan: bool) -> tuple[str, ...]:
    host, utm = referrers.source(referrer), campaigns.parse(campaign)
    return host, referrers.channel(host, utm[1], utm[0], scan), *utm

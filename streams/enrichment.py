"""From hits to clicks. The address ends here."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Collection, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from hashlib import blake2b

from msgspec import Struct
from msgspec.structs import replace

from schemas.click import Click, Hit
from schemas.problems import Unreadable
from schemas.segment import VERSION, DeadLetter, Enriched, Header, decode_hit, line, open_segment
from visitors import campaigns, languages, referrers
from visitors.agents import describe
from visitors.places import Locator

DAY = 86_400_000

SaltsForDays = Callable[[Collection[int]], Awaitable[Mapping[int, bytes]]]


class Numbered(Struct, gc=False):
    """A hit with the id that its click will have."""

    segment: int
    position: int
    hit: Hit


def without_address(hit: Hit) -> Hit:
    """Some clients, and some redirect chains, repeat the address in other fields."""
    address = hit.address
    if not address or not (
        address in hit.agent or address in hit.referrer or address in hit.campaign
    ):
        return hit
    fields = ("agent", "referrer", "campaign")
    return replace(hit, **{f: getattr(hit, f).replace(hit.address, "x.x.x.x") for f in fields})


@lru_cache(maxsize=8192)
def _origin(referrer: str, campaign: str) -> tuple[str, str, str, str, str, str, str]:
    """The referrer's host, the channel and the five UTM values."""
    host, utm = referrers.source(referrer), campaigns.parse(campaign)
    return host, referrers.channel(host, utm[1], utm[0]), *utm


def enrich(numbered: Numbered, salts: Mapping[int, bytes], locator: Locator) -> Click:
    hit, address = without_address(numbered.hit), numbered.hit.address
    agent, place = describe(hit.agent), locator.locate(address)
    bot_name, bot_kind = agent.bot_name, agent.bot_kind
    if hit.head and not bot_kind:
        bot_name, bot_kind = "HEAD request", "script"
    visitor = 0
    if address and not (hit.private or bot_kind):
        identity = f"{address} {hit.agent}".encode()
        visitor = int.from_bytes(blake2b(salts[hit.time // DAY] + identity, digest_size=8).digest())
    local = not hit.private and hit.country in ("", place.country)
    referrer, channel, source, medium, campaign, term, content = _origin(hit.referrer, hit.campaign)
    return Click(
        hit.link_id,
        hit.time,
        numbered.segment,
        numbered.position,
        visitor,
        hit.agent,
        bot_name,
        bot_kind,
        agent.browser,
        agent.os,
        agent.device,
        hit.country or place.country,
        place.region if local else "",
        place.city if local else "",
        referrer,
        channel,
        languages.preferred(hit.language),
        source,
        medium,
        campaign,
        term,
        content,
        hit.qr,
        hit.variant,
    )


def _dead_hit(segment: int, position: int, record: bytes, reason: str) -> DeadLetter:
    """A segment of one, so that the click keeps its id when it is replayed."""
    payload = line(Header("hits", VERSION, segment, position)) + record
    return DeadLetter("hits", reason, time.time(), payload)


def _read(data: bytes, dead: list[DeadLetter]) -> list[Numbered]:
    try:
        header, body = open_segment(data, "hits")
    except Unreadable as error:
        dead.append(DeadLetter("hits", error.detail, time.time(), data))
        return []
    hits = []
    for position, record in enumerate(body.split(b"\n")[:-1], header.first):
        try:
            hits.append(Numbered(header.id, position, decode_hit(record)))
        except (ValueError, RecursionError) as error:
            dead.append(_dead_hit(header.id, position, record + b"\n", f"not a hit: {error}"))
    return hits


class Enricher:
    def __init__(self, locator: Locator, salts_for: SaltsForDays) -> None:
        self._locator, self.salts_for = locator, salts_for
        # One thread: the caches are not shared, and the event loop stays free.
        self._thread = ThreadPoolExecutor(1, "enrich")

    async def segments(self, records: Sequence[bytes]) -> tuple[list[Enriched], list[DeadLetter]]:
        dead: list[DeadLetter] = []
        read = await asyncio.wrap_future(
            self._thread.submit(lambda: [_read(data, dead) for data in records])
        )
        salts = await self.salts_for({each.hit.time // DAY for hits in read for each in hits})
        groups = await self._enrich(read, salts, dead)
        return [Enriched(clicks[0].segment, clicks) for clicks in groups if clicks], dead

    async def hits(
        self, hits: Sequence[Numbered], salts: Mapping[int, bytes]
    ) -> tuple[list[Click], list[DeadLetter]]:
        dead: list[DeadLetter] = []
        [clicks] = await self._enrich([hits], salts, dead)
        return clicks, dead

    async def _enrich(
        self,
        groups: Sequence[Sequence[Numbered]],
        salts: Mapping[int, bytes],
        dead: list[DeadLetter],
    ) -> list[list[Click]]:
        def work() -> list[list[Click]]:
            self._locator.refresh()
            return [self._clicks(hits, salts, dead) for hits in groups]

        return await asyncio.wrap_future(self._thread.submit(work))

    def _clicks(
        self, hits: Sequence[Numbered], salts: Mapping[int, bytes], dead: list[DeadLetter]
    ) -> list[Click]:
        clicks = []
        for each in hits:
            try:
                clicks.append(enrich(each, salts, self._locator))
            except Exception as error:
                # The type alone, as the message may quote the address.
                reason = f"enrichment failed: {type(error).__name__}"
                dead.append(_dead_hit(each.segment, each.position, line(each.hit), reason))
        return clicks

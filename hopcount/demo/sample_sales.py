"""The demo's sign-ups, sales and refunds, made up from its clicks."""

import random
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime, timedelta

from schemas.click import Hit
from schemas.conversion import NewConversion
from schemas.hop_id import hop_id

_PRICES = (4900, 8900, 12_900)


def conversions(hits: Iterable[Hit], key: bytes, chance: random.Random) -> Iterator[NewConversion]:
    now = datetime.now(UTC)
    for hit in hits:
        appeal = (0.045 if "Video" in hit.variant else 0.03) * (2 if "email" in hit.campaign else 1)
        if not hit.token or chance.random() > appeal:
            continue
        customer = f"customer-{hit.time}-{hit.token}"
        steps: list[tuple[str, int | None]] = [("signup", None)]
        if chance.random() < 0.4:
            price = chance.choice(_PRICES)
            steps += [("sale", price), ("refund", price)][: 1 + (chance.random() < 0.06)]
        time = datetime.fromtimestamp(hit.time / 1000, UTC)
        for event, amount in steps:
            if (time := time + timedelta(hours=chance.expovariate(1 / 4))) < now:
                currency = ("USD" if hit.language == "en-US" else "EUR") if amount else None
                click_id = hop_id(key, hit.link_id, hit.time, hit.token)
                yield NewConversion(
                    f"{customer}-{event}", event, click_id, customer, amount, currency, time
                )

"""Rates such as `100/minute`, as settings and keys state them."""

from contextlib import suppress
from functools import lru_cache

from limits import RateLimitItem, parse_many

from schemas.problems import FieldName, Invalid


@lru_cache(maxsize=256)
def parse_rate(text: str, field: str = "rate") -> RateLimitItem:
    with suppress(ValueError):
        [rate] = parse_many(text)
        if 0 < rate.amount < 10**12 and rate.multiples < 1000:
            return rate
    raise Invalid(FieldName(field), " must be a rate such as 100/minute.", field=field)

"""Currencies, by ISO 4217. An amount is always a whole number of minor units."""

from decimal import Decimal
from functools import cache


@cache
def exponents() -> dict[str, int]:
    """The digits of each one's minor unit. Metals and testing codes have none, and are left out."""
    from iso4217 import Currency  # It parses a file as it loads.

    return {each.code: each.exponent for each in Currency if each.exponent is not None}


def written(amount: int, currency: str) -> str:
    return f"{Decimal(amount).scaleb(-exponents().get(currency, 2)):,} {currency}"

"""Text, numbers, truth values and lists, from a cell or from a JSON value."""

import re
from collections.abc import Sequence
from contextlib import suppress
from decimal import Decimal
from typing import Any

import msgspec

from schemas.problems import Invalid
from visitors.addresses import without_addresses

_NOTHING = frozenset({"", "null", "\\n"})  # The last two are how MySQL's tools write NULL.
_TRUTHS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
_NUMBER = re.compile(r"\d{1,19}([.,]\d{1,19})?(e\+?\d\d?)?", re.IGNORECASE)
_SEPARATOR = re.compile(r"[,|\[]")
_THOUSANDS = re.compile(r"[1-9]\d{0,2}([,.'\s\u2019])\d{3}(\1\d{3}){0,4}")


def quoted(value: object) -> str:
    """A value for a message. Messages end up in logs, so an IP address is left out."""
    return repr(without_addresses(str(value)[:200])[:80])


def is_empty(value: object) -> bool:
    return value is None or (isinstance(value, str) and value.strip().lower() in _NOTHING)


def text(value: object, field: str) -> str:
    if isinstance(value, str):
        return value.strip()
    if value is None or type(value) is int:
        return "" if value is None else str(value)
    raise Invalid(f"{field} must be text.")


def count(value: object, field: str) -> int:
    written = str(value).strip()
    if written.isdecimal() and len(written) < 16:
        return int(written)
    # A count has no fraction, so only 17.000 could be read in two ways.
    if _THOUSANDS.fullmatch(written):
        if re.fullmatch(r"\d+\.000", written):
            raise Invalid(f"{field} {quoted(value)} is ambiguous. Write it with digits only.")
        return int(re.sub(r"\D", "", written))
    if _NUMBER.fullmatch(written):
        number = Decimal(written.replace(",", "."))
        if number <= 2**53 and number == int(number):
            return int(number)
    raise Invalid(f"{field} must be a whole number, not {quoted(value)}.")


def truth(value: object, field: str) -> bool:
    if (found := _TRUTHS.get(str(value).strip().lower())) is None:
        raise Invalid(f"{field} must be true or false, not {quoted(value)}.")
    return found


def nested(value: object, field: str) -> Any:
    """A JSON value, which a cell holds as text."""
    try:
        return msgspec.json.decode(value) if isinstance(value, str) else value
    except (ValueError, RecursionError) as error:
        raise Invalid(f"{field} is not JSON: {error}.") from None


def names(value: object, field: str) -> list[str]:
    """A JSON array, or names between bars or commas."""
    if isinstance(value, str) and value.lstrip().startswith("["):
        with suppress(Invalid):
            value = nested(value, field)
    if not isinstance(value, list):
        written = text(value, field)
        value = written.split("|" if "|" in written else ",")
    return [name for item in value if (name := text(item, field))]


def names_cell(items: Sequence[str]) -> str:
    """What `names` reads back exactly."""
    joined = ", ".join(items)
    plain = not is_empty(joined) and not _SEPARATOR.search("".join(items))
    return joined if plain or not items else msgspec.json.encode(items).decode()

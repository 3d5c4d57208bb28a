"""Numbers, times and problems, as a page words them."""

import re
from collections.abc import Mapping
from datetime import date, datetime
from urllib.parse import unquote
from zlib import crc32

from schemas import money
from schemas.problems import FieldName, Problem, UsageHint
from schemas.stats import Interval

ROLES = {
    "read": "Read: see links and reports",
    "write": "Write: also make and change own links",
    "edit": "Edit: change all links",
    "manage": "Manage: also people, keys and domains",
    "admin": "Admin: everything, in all workspaces",
}

# What a page says after a form has done its work. The URL carries only the name.
DONE = {
    "created": "The link is ready.",
    "reused": "This destination already had a link. Here it is.",
    "saved": "Your changes are saved.",
    "unchanged": "Nothing was changed.",
    "delete": "The link is deleted. You can restore it for 30 days.",
    "restore": "The link is restored.",
    "block": "The link is blocked.",
    "unblock": "The block is lifted.",
    "erase": "The link's clicks are erased.",
    "release": "The code is released.",
    "forgotten": "The edge is forgotten, until it reports again.",
    "revoked": "The key is revoked.",
    "added": "The domain is added.",
    "removed": "The domain is removed.",
    "blocked": "The link is blocked, and its reports are closed.",
    "dismissed": "The report is dismissed.",
    "signed_out": "That is signed out.",
    "password": "Your password is changed, and your other sessions have ended.",
    "left": "The member is removed. Their links keep working.",
    "withdrawn": "The invitation is withdrawn.",
    "opened": "The workspace is ready. Invite its first member.",
    "closed": "The workspace is deleted.",
    "reverted": "The link leads to its earlier destination again.",
    "handed": "The link is handed over.",
    "all_handed": "The links are handed over.",
    "unhooked": "The webhook is deleted.",
    "delivered": "Your server took the delivery.",
    "undelivered": "Your server did not take the delivery. The list says why.",
    "rewound": "Everything since then will be sent again.",
    "expired": "Your changes are saved. The expiry is in the past, so the link has stopped.",
    "changed": "The links are changed.",
    "renamed": "The tag is renamed.",
    "untagged": "The tag is taken off its links.",
    "preset": "The preset is deleted.",
    "unblocked": "The block is lifted.",
    "unsaved": "The query is deleted.",
    "unshared": "The report is no longer shared.",
}

# By the last part of a field's path. Any other is called by its name.
_FIELDS = {
    "long_url": "the destination",
    "url": "the destination",
    "fallback_url": "the fallback",
    "custom_alias": "an alias",
    "code_length": "a private code",
    "expiration_date": "the expiry",
    "starts_at": "the start",
    "max_clicks": "a click limit",
    "cache_seconds": "caching",
    "track_conversions": "tracking conversions",
    "image_url": "the image's address",
    "create_rate": "the rate",
    "root_url": "the address",
    "not_found_url": "the address",
    "expires_at": "the expiry",
}
_ITEMS = {"rules": "this rule", "tags": "each tag", "add_tags": "each tag"}


def _label(path: str) -> str:
    name, is_item, _ = path.rpartition(".")[2].partition("[")
    if is_item:
        return _ITEMS.get(name, f"each of the {name}")
    return _FIELDS.get(name, f"the {name.replace('_', ' ')}")


def explain(problem: Problem) -> str:
    """A problem's text, with the form's words in place of the API's names."""
    text = "".join(
        _label(part) if isinstance(part, FieldName) else part
        for part in problem.parts
        if not isinstance(part, UsageHint)
    )
    # A host name keeps its case.
    return text if "." in text.partition(" ")[0] else text[:1].upper() + text[1:]


def number(value: int) -> str:
    return f"{value:,}"


def counted(value: int, noun: str) -> str:
    return f"{value:,} {noun}{'' if value == 1 else 's'}"


def compact(value: float) -> str:
    for size, letter in ((1e9, "B"), (1e6, "M"), (1e3, "k")):
        if value >= size:
            return f"{value / size:g}{letter}"
    return f"{value:g}"


def duration(seconds: float) -> str:
    for size, unit in ((86_400, "day"), (3600, "hour"), (60, "minute"), (1, "second")):
        if seconds >= size:
            return counted(int(seconds // size), unit)
    return "under a second"


def percent(part: int, whole: int) -> str:
    """Rounding never turns some into none, or most into all."""
    if not part or not whole:
        return "0%"
    share = 100 * part / whole
    return "<1%" if share < 1 else ">99%" if 99 < share < 100 else f"{share:.0f}%"


def rate(share: float) -> str:
    return "<0.1%" if 0 < share < 0.001 else f"{share:.1%}"


def amounts(revenue: Mapping[str, int]) -> list[str]:
    return [money.written(revenue[currency], currency) for currency in sorted(revenue)]


def change(now: int, before: int) -> str:
    share = 100 * abs(now - before) / before
    return f"{share:.1f}%" if 0 < share < 10 else f"{share:,.0f}%"


def day(moment: date) -> str:
    return f"{moment.day} {moment:%b %Y}"


def instant(moment: datetime) -> str:
    return f"{day(moment)}, {moment:%H:%M}"


def bucket(start: datetime, interval: Interval) -> str:
    match interval:
        case "month":
            return f"{start:%B %Y}"
        case "week":
            return f"Week of {day(start)}"
        case "day":
            return f"{start:%a} {day(start)}"
        case _:
            return f"{start:%a} {start.day} {start:%b, %H:%M %Z}"


def bare(url: str) -> str:
    return re.sub("^https?://", "", url)


def short(short_url: str) -> str:
    """A short link as people read it: no scheme, and its code not escaped."""
    return unquote(bare(short_url))


def site(url: str) -> str:
    return re.split("[/?#]", bare(url), maxsplit=1)[0].removeprefix("www.")


def hue(text: str) -> int:
    return crc32(text.encode(errors="replace")) % 6


def flag(country: str) -> str:
    if not re.fullmatch("[A-Z]{2}", country):
        return ""
    return "".join(chr(0x1F1E6 + ord(letter) - ord("A")) for letter in country)

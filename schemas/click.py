"""A visit as the redirector saw it, and as the history keeps it.

Both are encoded by position, so a change of fields needs a new `schemas.segment.VERSION`.
"""

import re
from datetime import datetime
from typing import Annotated, Any

from msgspec import Meta, Struct, defstruct

from schemas.dimensions import LABELS

# Decoding refuses what the history could not hold, so that one record cannot fail a batch.
Count = Annotated[int, Meta(ge=0)]
Millis = Annotated[int, Meta(ge=0, lt=2**32 * 1000)]  # Since the epoch.

# One value of a campaign, in an undecoded query or URL.
UTM_PAIR = re.compile(r"(?<![^?&])utm_(?:source|medium|campaign|term|content)=[^&#]{1,600}", re.I)


class Hit(Struct, frozen=True, array_like=True, omit_defaults=True, gc=False):
    """One answered request. It holds the address, so it is kept only for days."""

    link_id: Count
    time: Millis
    address: str
    agent: str
    referrer: str = ""
    language: str = ""  # The Accept-Language header.
    campaign: str = ""  # Undecoded utm_* pairs. The first value of a field wins.
    variant: str = ""
    head: bool = False
    qr: bool = False
    private: bool = False  # The visitor sent Sec-GPC or DNT.
    country: str = ""  # If a trusted proxy or an imported file gives it.


class Click(Struct, frozen=True, array_like=True, gc=False):
    """An enriched hit, by a person or a bot. An empty string or a zero means unknown."""

    link_id: Count
    time: Millis
    # Together, the click's id: its segment (64 bits) and its place there (32 bits).
    # For an imported click, a hash of its line and that line's occurrence.
    segment: Count
    position: Count
    visitor: Count = 0
    agent: str = ""
    bot_name: str = ""
    bot_kind: str = ""  # Empty for a person.
    browser: str = ""
    os: str = ""
    device: str = ""
    country: str = ""
    region: str = ""
    city: str = ""
    referrer: str = ""
    channel: str = ""
    language: str = ""
    utm_source: str = ""
    utm_medium: str = ""
    utm_campaign: str = ""
    utm_term: str = ""
    utm_content: str = ""
    qr: bool = False
    variant: str = ""


# A stored hit as users see it. None is unknown, or for `domain` the default one.
ClickRecord: Any = defstruct(
    "ClickRecord",
    [
        ("id", str),
        ("time", datetime),
        ("link_id", int),
        *((name, str | None) for name in ("code", "domain", "external_id")),
        *((each.name, str | None if each.kind is str else each.kind) for each in LABELS),
        ("visitor", str | None),  # Text, since JavaScript would round 64 bits.
        ("agent", str | None),
    ],
    frozen=True,
    gc=False,
)


class ClickPage(Struct, frozen=True):
    items: list[ClickRecord]
    next: str  # Where to go on from, now or later.
    more: bool  # Whether to go on now.
    notes: list[str] = []

"""A visit as the redirector saw it, and as the history keeps it.

A hit is encoded by position, so a change of its fields needs a new `schemas.segment.VERSION`.
Clicks are handled a column at a time, and their columns follow the table of dimensions.
"""

import re
from collections.abc import Sequence
from datetime import datetime
from typing import Annotated, Any

from msgspec import Meta, Struct, defstruct

from schemas.dimensions import LABELS

# Decoding refuses what the history could not hold, so that one record cannot fail a batch.
Count = Annotated[int, Meta(ge=0)]
LinkId = Annotated[int, Meta(ge=0, le=2**63 - 1)]
Word = Annotated[int, Meta(ge=0, lt=2**32)]  # Of 32 bits.
Millis = Annotated[int, Meta(ge=0, lt=2**32 * 1000)]  # Since the epoch.

# One value of a campaign, in an undecoded query or URL.
UTM_PAIR = re.compile(r"(?<![^?&])utm_(?:source|medium|campaign|term|content)=[^&#]{1,600}", re.I)


class Hit(Struct, frozen=True, array_like=True, omit_defaults=True, gc=False):
    """One answered request. It holds the address, so it is kept only for days."""

    link_id: LinkId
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
    destination: Word = 0  # The CRC-32 of the link's URL that was served, or 0 if unknown.
    token: Word = 0  # That of its hop_id, if it got one.


# In the order of the first release, whose records and backups hold clicks by position.
FIRST_COLUMNS = (
    *("link_id", "time", "segment", "position", "visitor", "agent", "bot_name", "bot_kind"),
    *("browser", "os", "device", "country", "region", "city", "referrer", "channel", "language"),
    *("utm_source", "utm_medium", "utm_campaign", "utm_term", "utm_content", "qr", "variant"),
)
# The columns of a click, each with its type and, if it may be unknown, the value that says so.
_FIELDS: dict[str, tuple[Any, ...]] = {
    "link_id": (LinkId,),
    "time": (Millis,),
    # Together, the click's id: its segment (64 bits) and its place there (32 bits).
    # For an imported click, a hash of its line and that line's occurrence.
    "segment": (Count,),
    "position": (Word,),
    "visitor": (Count, 0),
    "agent": (str, ""),
    "destination": (Word, 0),
    "token": (Word, 0),
    **{each.column: (each.kind, each.kind()) for each in LABELS},
}
COLUMNS = tuple(dict.fromkeys((*FIRST_COLUMNS, *_FIELDS)))
TYPES = {name: _FIELDS[name][0] for name in COLUMNS}
UNKNOWN = {name: field[1] for name, field in _FIELDS.items() if len(field) > 1}

# Many clicks, by people or bots: the values of each column, all of one length.
Columns = dict[str, Sequence[Any]]

# One click, as a row. A person's `bot_kind` is empty.
_ROW: list[Any] = [(name, *_FIELDS[name]) for name in COLUMNS]
Click: Any = defstruct("Click", _ROW, frozen=True, array_like=True, gc=False)


def columns_of(clicks: Sequence[Click]) -> Columns:
    return {name: [getattr(click, name) for click in clicks] for name in COLUMNS}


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

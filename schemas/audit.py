"""The audit log: who changed what, from and to."""

from datetime import datetime
from typing import Annotated, Any

from msgspec import Meta, Struct, field

from schemas.decoding import whole
from schemas.link import SearchText


class Change(Struct, frozen=True):
    old: Any = field(name="from")
    new: Any = field(name="to")


class Entry(Struct, frozen=True, kw_only=True):
    id: int
    time: datetime
    actor: str | None  # None for Hopcount itself.
    action: str
    subject: str  # A short URL, an email address, or the name of a key, domain or workspace.
    link_id: int | None = None
    changes: dict[str, Change]


class AuditPaging(Struct, frozen=True, forbid_unknown_fields=True):
    limit: Annotated[int, Meta(ge=1, le=1000)] = 50
    cursor: SearchText = ""


class AuditListing(AuditPaging, frozen=True):
    actor: SearchText = ""
    kind: Annotated[str, Meta(pattern=whole("[a-z]{0,20}"), examples=["link"])] = ""  # Of action.


class AuditPage(Struct, frozen=True):
    items: list[Entry]
    next: str | None

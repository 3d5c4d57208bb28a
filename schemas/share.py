"""A report that is shared with somebody who has no account."""

from datetime import datetime

from msgspec import Struct

from schemas.link import Instant, Name, Password, SearchText

SHARED_PATH = "/shared/"


class NewShare(Struct, frozen=True, forbid_unknown_fields=True):
    """Give `code` or `tag`."""

    code: SearchText | None = None
    domain: SearchText | None = None
    tag: Name | None = None
    expires_at: Instant | None = None
    password: Password | None = None
    revenue: bool = False  # Whether to show conversions and revenue too.


class Share(Struct, frozen=True, kw_only=True):
    id: int = 0
    token: str
    workspace: str
    link_id: int | None
    tag: str | None
    password_hash: str | None
    revenue: bool
    expires_at: datetime | None
    created_at: datetime
    created_by: str


class ShareView(Struct, frozen=True, kw_only=True):
    id: int
    url: str
    link_id: int | None
    short_url: str | None
    tag: str | None
    protected: bool
    revenue: bool
    expires_at: datetime | None
    created_at: datetime
    created_by: str

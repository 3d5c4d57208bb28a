"""What an edge sends to its origin, and how the origin lists it."""

from datetime import datetime
from typing import Annotated

from msgspec import Meta, Struct

from schemas.abuse import MAX_DETAILS, Reason
from schemas.click import LinkId
from schemas.losses import Run
from schemas.routing import MAX_CLAIMS, MAX_KEYS, Claim, News, Token, Verdict

SEGMENTS_TYPE = "application/octet-stream"  # A MessagePack list of whole segments.
REPORT_SECONDS = 2

Revision = Annotated[int, Meta(ge=0, le=2**63 - 1)]
LinkIds = Annotated[list[LinkId], Meta(max_length=MAX_CLAIMS)]
_Text = Annotated[str, Meta(pattern=r"^[^\x00]*$", max_length=MAX_DETAILS)]


class WantedRoutes(Struct, frozen=True):
    keys: Annotated[list[_Text], Meta(min_length=1, max_length=MAX_KEYS)]


class ChangesQuery(Struct, frozen=True):
    after: Revision | None = None


class Changes(Struct, frozen=True):
    news: News | None


class CappedLinks(Struct, frozen=True):
    link_ids: LinkIds


class Spending(Struct, frozen=True):
    batch: Token
    claims: Annotated[list[Claim], Meta(max_length=MAX_CLAIMS)]
    last: Token | None


class Verdicts(Struct, frozen=True):
    verdicts: list[Verdict]


class Refund(Struct, frozen=True):
    batch: Token
    link_ids: LinkIds


class VisitorReport(Struct, frozen=True):
    link_id: LinkId
    reason: Reason
    details: _Text


class ImageWanted(Struct, frozen=True):
    id: str


class LostRuns(Struct, frozen=True):
    runs: Annotated[list[Run], Meta(min_length=1, max_length=10_000)]


class EdgeReport(Struct, frozen=True):
    """What an edge says of itself."""

    id: Token
    host: _Text
    revision: Revision | None  # The last edit that it has applied, if it can tell.
    backlog_bytes: Annotated[int, Meta(ge=0, le=2**63 - 1)]
    backlog_seconds: Annotated[float, Meta(ge=0, le=1e10)]
    leaving: bool = False


class Edge(Struct, frozen=True):
    id: str
    key: str  # Its name.
    host: str
    seen_at: datetime
    silent: bool
    lag_seconds: float | None  # For how long it may have lacked an edit.
    backlog_bytes: int  # The clicks in its spool, as of `seen_at`.
    backlog_seconds: float

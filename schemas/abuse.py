"""A visitor's report of a harmful link."""

from datetime import datetime
from typing import Annotated, Literal, get_args

from msgspec import Meta, Struct

from schemas.link import LinkView

Reason = Literal["phishing", "malware", "spam", "other"]
REASONS = get_args(Reason)
MAX_DETAILS = 1000

Verdict = Literal["blocked", "dismissed"]
AbuseStatus = Literal["open", "blocked", "dismissed"]


class AbuseListing(Struct, frozen=True, forbid_unknown_fields=True):
    status: AbuseStatus = "open"
    limit: Annotated[int, Meta(ge=1, le=1000)] = 50
    cursor: str = ""


class AbuseReportView(Struct, frozen=True):
    id: int
    link: LinkView
    reason: str
    details: str
    created_at: datetime
    status: AbuseStatus


class AbuseReportPage(Struct, frozen=True):
    items: list[AbuseReportView]
    next: str | None


class Review(Struct, frozen=True, forbid_unknown_fields=True):
    status: Verdict

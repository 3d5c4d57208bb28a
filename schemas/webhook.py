"""A webhook: where a workspace's events are sent, and how that has gone."""

from datetime import datetime
from typing import Annotated, Literal

from msgspec import UNSET, Meta, Struct, UnsetType

from schemas.link import Instant, Name, SearchText

EventType = Literal[
    "link.created",
    "link.updated",
    "link.deleted",
    "link.clicked",
    "link.broken",
    "conversion.created",
]
# Each is in order, and has a cursor of its own.
Stream = Literal["links", "clicks", "conversions"]
Format = Literal["json", "slack"]

MAX_BATCH = 5000
BY_HAND = "It was paused by hand."

Address = Annotated[str, Meta(max_length=2000, examples=["https://example.com/hooks"])]
Events = Annotated[tuple[EventType, ...], Meta(min_length=1, max_length=20)]
BatchSize = Annotated[int, Meta(ge=1, le=MAX_BATCH)]


def stream_of(event: EventType) -> Stream:
    if event == "link.clicked":
        return "clicks"
    return "conversions" if event == "conversion.created" else "links"


class NewWebhook(Struct, frozen=True, forbid_unknown_fields=True):
    url: Address
    events: Events
    tag: Name | None = None
    code: SearchText | None = None
    domain: SearchText | None = None  # That of `code`.
    format: Format = "json"
    batch_size: BatchSize = 1


class WebhookPatch(Struct, frozen=True, forbid_unknown_fields=True):
    url: Address | UnsetType = UNSET
    events: Events | UnsetType = UNSET
    tag: Name | UnsetType | None = UNSET
    code: SearchText | UnsetType | None = UNSET
    domain: SearchText | None = None
    format: Format | UnsetType = UNSET
    batch_size: BatchSize | UnsetType = UNSET
    paused: bool | UnsetType = UNSET


class Replay(Struct, frozen=True, forbid_unknown_fields=True):
    """Give one of the two."""

    delivery_id: Annotated[int, Meta(ge=1, le=2**53)] | None = None
    since: Instant | None = None


class _Settings(Struct, frozen=True, kw_only=True):
    id: int
    url: str
    events: tuple[EventType, ...]
    tag: str | None
    link_id: int | None
    format: Format
    batch_size: int
    created_at: datetime
    paused: str | None = None  # The reason.


class Webhook(_Settings, frozen=True, kw_only=True):
    workspace: str
    secret: str
    old_secret: str | None = None  # It signs too, for a while after a rotation.
    rotated_at: datetime | None = None


class WebhookView(_Settings, frozen=True, kw_only=True):
    short_url: str | None
    failing_since: datetime | None


class IssuedWebhook(WebhookView, frozen=True, kw_only=True):
    """The one time that its secret is shown."""

    secret: str


class Delivery(Struct, frozen=True, kw_only=True):
    """One attempt. The receiver's own words are not kept."""

    id: int
    time: datetime
    message_id: str
    type: str
    events: int
    status: int | None
    error: str | None
    milliseconds: int

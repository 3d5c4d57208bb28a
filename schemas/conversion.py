"""A sign-up, a sale or a refund, and the click that brought it."""

from datetime import datetime
from typing import Annotated, Any

from msgspec import Meta, Struct, defstruct

from schemas.dimensions import LABELS
from schemas.hop_id import Tracked
from schemas.link import ExternalId, Instant, Name

MAX_BULK = 1000
REFUND = "refund"


class NewConversion(Struct, frozen=True, forbid_unknown_fields=True):
    id: ExternalId
    event: Name = "conversion"
    click_id: Annotated[str, Meta(max_length=255)] | None = None
    customer_id: ExternalId | None = None
    amount: Annotated[int, Meta(ge=-(10**13), le=10**13)] | None = None  # In minor units.
    currency: Annotated[str, Meta(max_length=20, examples=["EUR"])] | None = None
    time: Instant | None = None


class Conversion(Struct, frozen=True, kw_only=True):
    """As it is stored. It belongs to its link, and so to whichever workspace has that now."""

    revision: int = 0
    origin: str  # The workspace that posted it, within which `id` is unique.
    id: str
    event: str
    customer_id: str | None
    amount: int | None
    currency: str | None
    time: datetime
    link_id: int
    click_time: int
    token: int

    @property
    def click(self) -> Tracked:
        return Tracked(self.link_id, self.click_time, self.token)


class ConversionView(Struct, frozen=True, kw_only=True):
    id: str
    event: str
    click_id: str  # That of the click which gets the credit.
    customer_id: str | None
    amount: int | None
    currency: str | None
    time: datetime
    link_id: int
    short_url: str


# With what the history knows of its click. Those fields are None until that is stored.
ConversionRecord: Any = defstruct(
    "ConversionRecord",
    [
        *(("id", str), ("event", str), ("time", datetime), ("customer_id", str | None)),
        *(("amount", int | None), ("currency", str | None), ("link_id", int)),
        *(("code", str | None), ("domain", str | None), ("click_time", datetime)),
        *((each.name, each.kind | None) for each in LABELS),
    ],
    frozen=True,
)


class ConversionPage(Struct, frozen=True):
    items: list[ConversionRecord]
    next: str | None

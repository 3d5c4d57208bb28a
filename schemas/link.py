"""A link: as it is asked for, stored and shown."""

from collections.abc import Sequence
from datetime import datetime
from typing import Annotated, Any, Literal, TypeVar

from msgspec import UNSET, Meta, Struct, UnsetType, defstruct
from msgspec.structs import fields, replace

from schemas.decoding import whole
from schemas.workspace import DEFAULT_WORKSPACE, Slug, owner_id

# The default domain is stored under this name, so that its links survive a new base URL.
DEFAULT_DOMAIN = ""

YEARS = range(1971, 2200)  # Of any time on a link. Every store can hold these.
MAX_OTHER_CODES = 100
MAX_TAGS = 32
# They mean nothing to another install.
LOCAL_FIELDS = ("id", "revision", "erased_at", "workspace", "broken")

ShortName = tuple[str, str]  # A stored domain and a code.
Instant = Annotated[datetime, Meta(tz=True)]
Title = Annotated[str, Meta(max_length=500)]
Name = Annotated[str, Meta(min_length=1, max_length=64)]
Tags = Annotated[tuple[Name, ...], Meta(max_length=MAX_TAGS)]
ExternalId = Annotated[str, Meta(min_length=1, max_length=255)]
SearchText = Annotated[str, Meta(max_length=255)]
Password = Annotated[str, Meta(min_length=1, max_length=256)]
Cap = Annotated[int, Meta(ge=1, le=2**53)]
Ttl = Annotated[int, Meta(ge=1, le=100 * 366 * 86_400)]
CacheSeconds = Annotated[int, Meta(ge=1, le=366 * 86_400)]
RedirectStatus = Literal[301, 302, 307, 308]
Device = Literal["desktop", "mobile", "tablet"]
SYSTEMS = (
    *("iOS", "Android", "Windows", "macOS", "Linux", "ChromeOS", "tvOS", "webOS", "Tizen"),
    *("HarmonyOS", "KaiOS", "Roku", "FreeBSD", "OpenBSD", "Windows Phone", "BlackBerry OS"),
)
Weekday = Literal["mon", "tue", "wed", "thu", "fri", "sat", "sun"]
LinkStatus = Literal["active", "scheduled", "expired", "used_up", "blocked", "deleted"]
Moment = TypeVar("Moment", datetime, float)


class Variant(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """One arm of an A/B split."""

    url: str
    weight: Annotated[int, Meta(ge=1, le=10_000)] = 1
    name: Name | None = None


class Rule(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """Sends the visitors who meet all of its conditions to `url`, or shares them over `split`."""

    name: Name | None = None
    url: str | None = None
    split: Annotated[tuple[Variant, ...], Meta(max_length=10)] = ()
    countries: Annotated[tuple[Name, ...], Meta(max_length=250)] = ()
    devices: Annotated[tuple[Device, ...], Meta(max_length=3)] = ()
    os: Annotated[tuple[Name, ...], Meta(max_length=20)] = ()
    languages: Annotated[tuple[Name, ...], Meta(max_length=50)] = ()
    after: Instant | None = None
    before: Instant | None = None
    weekdays: Annotated[tuple[Weekday, ...], Meta(max_length=7)] = ()
    hours: Annotated[str, Meta(examples=["09:00-17:00"])] | None = None
    tz: Name = "UTC"


def for_everyone(rules: Sequence[Rule]) -> Rule | None:
    """The first without a condition. No visitor gets past it."""
    bare = {"name": None, "url": None, "split": (), "tz": "UTC"}
    return next((rule for rule in rules if replace(rule, **bare) == Rule()), None)


def leading_to(long_url: str, rules: Sequence[Rule]) -> list[str]:
    """Where a visitor goes who meets no rule's conditions."""
    rule = for_everyone(rules)
    return [arm.url for arm in rule.split] or [rule.url or ""] if rule else [long_url]


class Trial(Struct, frozen=True):
    """A made-up visitor, to try rules on."""

    country: SearchText = ""
    device: SearchText = ""
    os: SearchText = ""
    language: SearchText = ""
    time: Instant | None = None


Rules = Annotated[tuple[Rule, ...], Meta(max_length=20)]


class Card(Struct, frozen=True, forbid_unknown_fields=True):
    """What a chat app or a social network shows for the link."""

    title: Annotated[str, Meta(max_length=200)] | None = None
    description: Title | None = None
    image_url: Annotated[str, Meta(max_length=2000)] | None = None


class LinkOptions(Struct, frozen=True, kw_only=True):
    """What the owner of a link chooses."""

    long_url: Annotated[str, Meta(examples=["https://example.com/"])]
    title: Title | None = None
    tags: Tags = ()
    external_id: ExternalId | None = None
    starts_at: Instant | None = None
    expiration_date: Instant | None = None
    max_clicks: Cap | None = None
    fallback_url: str | None = None
    reveal_when_expired: bool = False
    forward_query: bool = False
    redirect_status: RedirectStatus = 302
    cache_seconds: CacheSeconds | None = None
    rules: Rules = ()
    track_conversions: bool = False
    card: Card | None = None


class NewLink(LinkOptions, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A request for a link."""

    custom_alias: str | None = None
    domain: str | None = None
    ttl: Ttl | None = None
    password: Password | None = None
    reuse: bool = False
    code_length: Annotated[int, Meta(ge=7, le=64)] | None = None


# Each option may be left out, and each that has a default may be null.
_OptionChanges: Any = defstruct(
    "_OptionChanges",
    [
        (option.name, option.type | (UnsetType if option.required else UnsetType | None), UNSET)
        for option in fields(LinkOptions)
    ],
    frozen=True,
)


class LinkPatch(_OptionChanges, frozen=True, forbid_unknown_fields=True):  # type: ignore[misc,call-arg]
    """Changes to a link. Null clears a field, and `custom_alias` renames."""

    custom_alias: str | UnsetType = UNSET
    ttl: Ttl | UnsetType | None = UNSET
    password: Password | UnsetType | None = UNSET


def status_at(
    now: Moment, starts_at: Moment | None, expires_at: Moment | None, *, used_up: bool
) -> LinkStatus:
    """Of a link that is neither deleted nor blocked, for the API and the redirector alike."""
    if expires_at and expires_at <= now:
        return "expired"
    if used_up:
        return "used_up"
    return "scheduled" if starts_at and now < starts_at else "active"


class Link(LinkOptions, frozen=True, kw_only=True):
    """A stored link. The store assigns `id`, `revision` and, if it is empty, `code`."""

    id: int = 0
    revision: int = 0
    domain: str = DEFAULT_DOMAIN
    code: str = ""
    other_codes: tuple[str, ...] = ()  # Earlier names, which still lead here.
    custom: bool = False
    password_hash: str | None = None
    created_at: datetime
    created_by: str  # Its owner: the maker, until it is handed over.
    clicks_spent: int = 0  # Counted only while the link has a cap.
    imported_clicks: int = 0
    blocked: str | None = None  # The reason.
    deleted_at: datetime | None = None
    erased_at: datetime | None = None  # Clicks up to this instant are erased.
    purged: bool = False
    workspace: str = DEFAULT_WORKSPACE
    broken: str | None = None  # Why a destination fails its checks.

    @property
    def owner_id(self) -> str:
        return owner_id(self.workspace, self.created_by)

    def short_names(self) -> list[ShortName]:
        return [(self.domain, code) for code in (self.code, *self.other_codes)]

    def destinations(self) -> list[str]:
        """Everywhere that the link can lead."""
        urls = [self.long_url, self.fallback_url]
        for rule in self.rules:
            urls += [rule.url, *(variant.url for variant in rule.split)]
        return [url for url in urls if url]

    def status(self, now: datetime) -> LinkStatus:
        if self.deleted_at:
            return "deleted"
        if self.blocked:
            return "blocked"
        used_up = self.max_clicks is not None and self.clicks_spent >= self.max_clicks
        return status_at(now, self.starts_at, self.expiration_date, used_up=used_up)


class LinkView(LinkOptions, frozen=True, kw_only=True):
    """A link as the API shows it."""

    id: int
    code: str
    short_url: str
    domain: str | None
    custom: bool
    custom_alias: str | None
    other_codes: tuple[str, ...]
    status: LinkStatus
    protected: bool
    clicks_spent: int
    imported_clicks: int
    blocked: str | None
    created_at: datetime
    created_by: str
    deleted_at: datetime | None
    workspace: str
    broken: str | None
    clicks: int | UnsetType = UNSET  # Only in a list that is sorted by them.


class Selection(Struct, frozen=True, forbid_unknown_fields=True):
    """Which links. `q` wants each of its words, in any case. `ids` has commas between them."""

    ids: Annotated[str, Meta(pattern=whole("([0-9]{1,18}(,[0-9]{1,18}){0,999})?"))] = ""
    q: SearchText = ""
    tag: SearchText = ""
    external_id: SearchText = ""
    created_by: SearchText = ""
    domain: SearchText | None = None
    state: Literal["kept", "blocked", "broken", "deleted"] = "kept"

    @property
    def filters(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in Selection.__struct_fields__}

    @property
    def is_everything(self) -> bool:
        return Selection(**self.filters) == Selection()


class Listing(Selection, frozen=True):
    sort: Literal["newest", "clicks"] = "newest"
    limit: Annotated[int, Meta(ge=1, le=1000)] = 50
    cursor: SearchText = ""


Order = Literal["id", "created_at", "long_url", "code", "title", "clicks", "random"]


class Sifting(Struct, frozen=True):
    """What other shorteners' lists can ask besides a `Selection`."""

    order: Order = "id"  # As they were stored, which alone needs no sorting.
    descending: bool = True
    tags: tuple[str, ...] = ()
    all_tags: bool = False  # Or else any of them.
    other_tags: tuple[str, ...] = ()  # Which the links lack.
    all_other_tags: bool = False
    since: datetime | None = None  # Of their making.
    until: datetime | None = None
    unspent: bool = False
    unexpired: bool = False


class LinkPage(Struct, frozen=True):
    items: list[LinkView]
    next: str | None


class Block(Struct, frozen=True, forbid_unknown_fields=True):
    reason: Annotated[str, Meta(min_length=1, max_length=500)]


class Handover(Struct, frozen=True, forbid_unknown_fields=True):
    """Which links: one by `code`, or all by `created_by`, `tag` or both. And where they go."""

    code: SearchText | None = None
    domain: SearchText | None = None
    created_by: SearchText | None = None
    tag: Name | None = None
    to_owner: SearchText | None = None
    to_workspace: Slug | None = None


class Batch(Struct, frozen=True, forbid_unknown_fields=True):
    """Changes to many links. With no filter in `links`, it takes `all`."""

    links: Selection = Selection()
    all: bool = False
    add_tags: Tags = ()
    remove_tags: Tags = ()
    expiration_date: Instant | UnsetType | None = UNSET
    deleted: bool | UnsetType = UNSET  # False restores them.
    to_owner: SearchText | None = None
    to_workspace: Slug | None = None


class TagPatch(Struct, frozen=True, forbid_unknown_fields=True):
    name: Name  # One that is in use merges the two.


class Changed(Struct, frozen=True):
    links: int


class Created(Struct, frozen=True):
    link: Link
    reused: bool = False


class Erasure(Struct, frozen=True, forbid_unknown_fields=True):
    """Which links to erase. Give one of the three."""

    customer_id: ExternalId | None = None  # This erases conversions, and no link.
    external_id: ExternalId | None = None
    link_id: Annotated[int, Meta(ge=1, le=2**62)] | None = None


class Erased(Struct, frozen=True):
    short_urls: list[str]
    conversions: int = 0  # Of that customer.

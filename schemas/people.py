"""People, their roles, their sessions, and the one-time links that let them in."""

from datetime import datetime
from typing import Annotated, Literal

from msgspec import Meta, Struct

from schemas.caller import MemberRole

MIN_PASSWORD = 10

Email = Annotated[str, Meta(min_length=3, max_length=254, examples=["name@example.com"])]
TicketKind = Literal["invitation", "reset", "sign_in"]


class Credentials(Struct, frozen=True):
    """What a person chooses for their account."""

    password: Annotated[str, Meta(min_length=MIN_PASSWORD, max_length=256)]
    name: Annotated[str, Meta(max_length=100)] = ""


class Person(Struct, frozen=True):
    email: str
    name: str
    password_hash: str | None
    subject: str | None  # The issuer and subject of their single sign-on.
    created_at: datetime


class Member(Struct, frozen=True):
    email: str
    name: str
    role: MemberRole
    single_sign_on: bool  # How they sign in.
    role_from_claim: bool


class MemberPatch(Struct, frozen=True, forbid_unknown_fields=True):
    role: MemberRole


class NewInvitation(Struct, frozen=True, forbid_unknown_fields=True):
    email: Email
    role: MemberRole = "write"


class Invitation(Struct, frozen=True):
    email: str
    role: MemberRole
    created_by: str
    expires_at: datetime


class Ticket(Struct, frozen=True, kw_only=True):
    """What a one-time link is good for."""

    kind: TicketKind
    email: str | None = None
    workspace: str | None = None
    role: MemberRole | None = None
    key_digest: str | None = None
    created_by: str
    expires_at: datetime


class OneTimeLink(Struct, frozen=True):
    url: str
    expires_at: datetime


class Session(Struct, frozen=True):
    id: str
    device: str
    created_at: datetime | None  # None for one from before these were kept.
    ends_at: datetime


class Identity(Struct, frozen=True):
    """What a provider of single sign-on vouches for."""

    subject: str
    email: str | None  # Only one that it has verified.
    name: str
    groups: tuple[str, ...]

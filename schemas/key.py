"""API keys."""

from datetime import datetime
from typing import Annotated

from msgspec import UNSET, Meta, Struct, UnsetType

from schemas.caller import Role
from schemas.link import Instant
from schemas.workspace import Slug


class NewKey(Struct, frozen=True, forbid_unknown_fields=True):
    name: Annotated[str, Meta(min_length=1, max_length=64, examples=["newsletter"])]
    role: Role = "write"
    create_rate: Annotated[str, Meta(max_length=64, examples=["100/minute"])] | None = None
    workspace: Slug | None = None
    expires_at: Instant | None = None


class Rotation(Struct, frozen=True, forbid_unknown_fields=True):
    expires_at: Instant | UnsetType | None = UNSET


class Key(Struct, frozen=True, kw_only=True):
    """A key without its secret. Links name their owner by `name`, so a name is never reused."""

    name: str
    role: Role
    workspace: str | None = None  # None for the roles that span the install.
    create_rate: str | None = None
    created_at: datetime
    expires_at: datetime | None = None
    revoked_at: datetime | None = None


class IssuedKey(Key, frozen=True, kw_only=True):
    """A new key, the one time that its secret is shown."""

    key: str

"""API keys and what each role may do."""

from datetime import datetime
from typing import Annotated, Literal

from msgspec import Meta, Struct

from schemas.problems import Forbidden

Role = Literal["read", "write", "admin", "edge"]
_RANKS: dict[Role, int] = {"read": 0, "write": 1, "admin": 2}


class NewKey(Struct, frozen=True, forbid_unknown_fields=True):
    name: Annotated[str, Meta(min_length=1, max_length=64, examples=["newsletter"])]
    role: Role = "write"
    create_rate: Annotated[str, Meta(max_length=64, examples=["100/minute"])] | None = None


class Key(Struct, frozen=True, kw_only=True):
    """A key without its secret. Links name their maker by `name`, so a name is never reused."""

    name: str
    role: Role
    create_rate: str | None = None
    created_at: datetime
    revoked_at: datetime | None = None

    def may(self, role: Role) -> bool:
        if "edge" in (self.role, role):  # It is outside the ranks, both ways.
            return self.role == role
        return _RANKS[self.role] >= _RANKS[role]

    def require(self, role: Role) -> None:
        if not self.may(role):
            raise Forbidden(f"This needs the {role} role, and this key has {self.role}.")

    def owns(self, created_by: str) -> bool:
        return self.role == "admin" or (self.role == "write" and created_by == self.name)

    def require_owner(self, created_by: str) -> None:
        self.require("write")
        if not self.owns(created_by):
            raise Forbidden("A write key can change only the links that it made.")


class IssuedKey(Key, frozen=True, kw_only=True):
    """A new key, the one time that its secret is shown."""

    key: str

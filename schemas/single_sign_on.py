"""The settings of single sign-on, and the roles that they give."""

from collections.abc import Collection
from typing import NamedTuple, cast, get_args

from msgspec import Struct

from schemas.caller import RANKS, MemberRole, home_of
from schemas.workspace import DEFAULT_WORKSPACE

EVERYBODY = "*"


class Grant(NamedTuple):
    """Whoever has this value in the claim gets this role."""

    value: str
    workspace: str
    role: MemberRole

    @classmethod
    def parse(cls, text: str) -> "Grant":
        value, _, given = map(str.strip, text.rpartition("="))
        workspace, _, name = given.rpartition(":")
        if not value or name not in get_args(MemberRole) or (workspace and name == "admin"):
            raise ValueError("must be pairs such as it=admin,marketing=edit,partners=agency:read")
        role = cast(MemberRole, name)
        return cls(value, home_of(role, workspace or DEFAULT_WORKSPACE), role)


class SingleSignOn(Struct, frozen=True):
    issuer: str
    client_id: str
    client_secret: str | None
    domains: tuple[str, ...]
    claim: str
    grants: tuple[Grant, ...]

    def allows(self, email: str) -> bool:
        return not self.domains or email.rpartition("@")[2] in self.domains

    def roles(self, values: Collection[str]) -> dict[str, MemberRole]:
        """The highest in each workspace."""
        grants = self.grants or [Grant(EVERYBODY, DEFAULT_WORKSPACE, "read")] * bool(self.domains)
        fitting = [grant for grant in grants if grant.value in (EVERYBODY, *values)]
        return {g.workspace: g.role for g in sorted(fitting, key=lambda g: RANKS[g.role])}

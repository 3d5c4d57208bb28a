"""Who is calling, and what each role may do."""

from collections.abc import Mapping
from typing import Literal, Self

from msgspec import Struct
from msgspec.structs import replace

from schemas.link import Link
from schemas.problems import Forbidden, NotFound
from schemas.share import Share
from schemas.workspace import DEFAULT_WORKSPACE, INSTALL, owner_id

MemberRole = Literal["read", "write", "edit", "manage", "admin"]
Role = Literal["read", "write", "edit", "manage", "admin", "edge"]
Rank = Role | Literal["guest"]  # A guest holds the address of a shared report.

RANKS: dict[Rank, int] = {"guest": 0, "read": 1, "write": 2, "edit": 3, "manage": 4, "admin": 5}


def home_of(role: Role, workspace: str) -> str:
    """Where a role that is given in this workspace belongs."""
    return INSTALL if role in ("admin", "edge") else workspace


def no_workspace(slug: str) -> NotFound:
    return NotFound(f"There is no workspace {slug[:64]!r}.", field="workspace")


class Caller(Struct, frozen=True, kw_only=True):
    """A key, a person or a guest, acting in one workspace."""

    name: str  # A key's name, or a person's email address.
    roles: Mapping[str, Rank]  # By workspace. That of INSTALL holds in all.
    workspace: str = DEFAULT_WORKSPACE
    create_rate: str | None = None
    key_digest: str | None = None  # None for a person or a guest.
    share: Share | None = None

    @property
    def role(self) -> Rank:
        return self.roles.get(INSTALL) or self.roles[self.workspace]

    @property
    def id(self) -> str:
        return owner_id(self.workspace, self.name)

    @property
    def is_person(self) -> bool:
        return not (self.key_digest or self.share)

    @property
    def oversees_install(self) -> bool:
        return self.may("admin") or (self.workspace == DEFAULT_WORKSPACE and self.may("read"))

    def reaches(self, workspace: str) -> bool:
        return INSTALL in self.roles or workspace in self.roles

    def within(self, workspace: str) -> Self:
        if not self.reaches(workspace):
            raise no_workspace(workspace)
        return replace(self, workspace=workspace)

    def may(self, role: Rank) -> bool:
        if "edge" in (self.role, role):  # It is outside the ranks, both ways.
            return self.role == role
        return RANKS[self.role] >= RANKS[role]

    def require(self, role: Rank) -> None:
        if not self.may(role):
            who = "this key has" if self.key_digest else "you have"
            raise Forbidden(f"This needs the {role} role, and {who} {self.role}.")

    def sees(self, link: Link) -> bool:
        return link.workspace == self.workspace

    def require_link(self, link: Link, role: Rank) -> None:
        self.require(role)
        if not self.sees(link):
            raise NotFound("There is no such link.")

    def owns(self, created_by: str) -> bool:
        return self.may("edit") or (self.role == "write" and created_by == self.name)

    def require_owner(self, link: Link) -> None:
        self.require_link(link, "write")
        if not self.owns(link.created_by):
            raise Forbidden("With the write role, one can change only one's own links.")

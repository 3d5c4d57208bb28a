"""A workspace: the links, domains, keys and members of one team."""

from datetime import datetime
from typing import Annotated

from msgspec import Meta, Struct

DEFAULT_WORKSPACE = "default"
INSTALL = ""  # In place of a workspace, for what belongs to none: admins, edges, shared domains.

Slug = Annotated[str, Meta(min_length=1, max_length=40, examples=["agency"])]
DisplayName = Annotated[str, Meta(min_length=1, max_length=100)]


def owner_id(workspace: str, name: str) -> str:
    """Unique in the install. Stored hashes hold it, so `default` keeps the bare name."""
    return name if workspace == DEFAULT_WORKSPACE else f"{workspace}\n{name}"


class NewWorkspace(Struct, frozen=True, forbid_unknown_fields=True):
    slug: Slug
    name: DisplayName | None = None


class WorkspacePatch(Struct, frozen=True, forbid_unknown_fields=True):
    name: DisplayName | None = None
    check_destinations: bool | None = None


class Workspace(Struct, frozen=True):
    slug: str
    name: str
    created_at: datetime
    check_destinations: bool = False

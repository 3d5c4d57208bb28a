"""A short domain."""

from typing import Annotated

from msgspec import UNSET, Meta, Struct, UnsetType

TARGETS = ("root_url", "not_found_url")


class Domain(Struct, frozen=True, forbid_unknown_fields=True):
    name: Annotated[str, Meta(max_length=253, examples=["go.example.com"])]
    root_url: str | None = None  # Where `/` leads.
    not_found_url: str | None = None  # Where an unknown code leads.


class DomainPatch(Struct, frozen=True, forbid_unknown_fields=True):
    root_url: str | UnsetType | None = UNSET
    not_found_url: str | UnsetType | None = UNSET


class DomainView(Domain, frozen=True, kw_only=True):
    default: bool

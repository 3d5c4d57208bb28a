"""A short domain."""

from typing import Annotated, Any

from msgspec import UNSET, Meta, Struct, UnsetType

from schemas.workspace import INSTALL

TARGETS = ("root_url", "not_found_url")
# By field, where apps' stores look for it.
APP_FILES = {
    "apple_app_site_association": ".well-known/apple-app-site-association",
    "asset_links": ".well-known/assetlinks.json",
}
MAX_APP_FILE = 128 * 1024  # Apple's own limit.


class _Addressed(Struct, frozen=True):
    name: Annotated[str, Meta(max_length=253, examples=["go.example.com"])]
    root_url: str | None = None  # Where `/` leads.
    not_found_url: str | None = None  # Where an unknown code leads.
    apple_app_site_association: dict[str, Any] | None = None
    asset_links: list[dict[str, Any]] | None = None


class Domain(_Addressed, frozen=True):
    workspace: str = INSTALL

    def serves(self, workspace: str) -> bool:
        return self.workspace in (INSTALL, workspace)


class NewDomain(_Addressed, frozen=True, forbid_unknown_fields=True):
    shared: bool = False  # Among all workspaces.


class DomainPatch(Struct, frozen=True, forbid_unknown_fields=True):
    root_url: str | UnsetType | None = UNSET
    not_found_url: str | UnsetType | None = UNSET
    apple_app_site_association: dict[str, Any] | UnsetType | None = UNSET
    asset_links: list[dict[str, Any]] | UnsetType | None = UNSET
    shared: bool | UnsetType = UNSET


class DomainView(_Addressed, frozen=True, kw_only=True):
    default: bool
    shared: bool


ECHO_PATH = ".well-known/hopcount.json"


class Echo(Struct, frozen=True):
    """What has come through the proxies of a request for ECHO_PATH."""

    host: str
    address: str

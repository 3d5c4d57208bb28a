"""SQL that a workspace keeps under a name."""

from datetime import datetime
from typing import Annotated

from msgspec import Meta, Struct

from schemas.link import Name


class NewQuery(Struct, frozen=True, forbid_unknown_fields=True):
    name: Name
    query: Annotated[str, Meta(min_length=1, max_length=32 * 1024)]


class SavedQuery(NewQuery, frozen=True):
    saved_by: str
    saved_at: datetime

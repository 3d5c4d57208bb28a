"""What a workspace keeps under a name: SQL, and sets of UTM values."""

from datetime import datetime
from typing import Annotated

from msgspec import Meta, Struct

from schemas.link import Name, SearchText


class NewQuery(Struct, frozen=True, forbid_unknown_fields=True):
    name: Name
    query: Annotated[str, Meta(min_length=1, max_length=32 * 1024)]


class SavedQuery(NewQuery, frozen=True):
    saved_by: str
    saved_at: datetime


class NewPreset(Struct, frozen=True, forbid_unknown_fields=True):
    name: Name
    utm_source: SearchText = ""
    utm_medium: SearchText = ""
    utm_campaign: SearchText = ""
    utm_term: SearchText = ""
    utm_content: SearchText = ""


class Preset(NewPreset, frozen=True, kw_only=True):
    saved_by: str
    saved_at: datetime

"""The parameters that choose clicks, as the OpenAPI document describes them."""

from collections.abc import Iterable
from typing import Any

from api.endpoints import parameter
from schemas.dimensions import FILTERS, NOT
from schemas.stats import INTERVALS
from services.downloads import MEDIA_TYPES

_TYPES = {str: "string", int: "integer", bool: "boolean"}
_SCHEMAS: dict[str, dict[str, Any]] = {
    "interval": {"enum": INTERVALS},
    "format": {"enum": ["json", *MEDIA_TYPES]},
    "of": {"enum": ["people", "bots"]},
    "limit": {"type": "integer", "minimum": 1},
    "visitors": {"type": "boolean"},
    "bots": {"type": "boolean"},
    "tz": {"examples": ["Europe/Berlin"]},
}


def described(names: Iterable[str]) -> tuple[dict[str, Any], ...]:
    """These, and every filter."""
    filters = (
        parameter(name, type=_TYPES[each.kind])
        | {"description": f"Repeat it for any of several. As `{name}{NOT}`, it leaves those out."}
        for name, each in FILTERS.items()
    )
    return *(parameter(name, **_SCHEMAS.get(name, {})) for name in names), *filters
